# ami on ROS 2, without torch. Targets: cpu, gpu (RTX cards) and jetson. docs/install.md lists the build arguments.
ARG CPU_BASE=ros:jazzy-ros-base
ARG GPU_BASE=nvidia/cuda:12.8.1-cudnn-runtime-ubuntu24.04
ARG JETSON_BASE=nvcr.io/nvidia/l4t-jetpack:r36.4.0

FROM ${CPU_BASE} AS cpu
ENV ROS_DISTRO=jazzy
COPY scripts/install_system.sh /tmp/
RUN /tmp/install_system.sh
COPY . /opt/ami
RUN /opt/ami/scripts/install_image.sh onnxruntime
ENTRYPOINT ["/opt/ami/scripts/entrypoint.sh"]
CMD ["ros2", "launch", "ami_bringup", "unplug_charger.launch.py"]

# JetPack 6 is Ubuntu 22.04, so its ROS is Humble. It has no official ONNX Runtime wheel: name your own.
FROM ${JETSON_BASE} AS jetson
ENV ROS_DISTRO=humble
COPY scripts/install_system.sh /tmp/
RUN /tmp/install_system.sh
COPY . /opt/ami
ARG ONNXRUNTIME
RUN /opt/ami/scripts/install_image.sh "${ONNXRUNTIME:?Set the build argument ONNXRUNTIME to a wheel for your JetPack.}"
ENTRYPOINT ["/opt/ami/scripts/entrypoint.sh"]
CMD ["ros2", "launch", "ami_bringup", "unplug_charger.launch.py"]

# ONNX Runtime links CUDA 12 up to 1.26, and TensorRT 10.
FROM ${GPU_BASE} AS gpu
ENV ROS_DISTRO=jazzy
COPY scripts/install_system.sh /tmp/
RUN /tmp/install_system.sh
COPY . /opt/ami
ARG ONNXRUNTIME="onnxruntime-gpu>=1.22,<1.27"
ARG TENSORRT="tensorrt-cu12>=10.9,<11"
RUN /opt/ami/scripts/install_image.sh "${ONNXRUNTIME}" "${TENSORRT}"
ENTRYPOINT ["/opt/ami/scripts/entrypoint.sh"]
CMD ["ros2", "launch", "ami_bringup", "unplug_charger.launch.py"]
