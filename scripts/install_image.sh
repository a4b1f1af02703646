#!/bin/bash
# The last step of every image. Arguments: the ONNX Runtime requirement, then any further ones.
set -e
cd "$(dirname "$0")/.."
if ! command -v ros2 >/dev/null; then
    # shellcheck source=/dev/null
    source "/opt/ros/$ROS_DISTRO/setup.bash"
fi
export PIP_NO_CACHE_DIR=1
SKIP_ROSDEP=1 ONNXRUNTIME=$1 scripts/install_ros.sh
shift
.venv-ros/bin/python -m pip install --quiet --constraint .venv-ros/constraints.txt --editable '.[realsense]' "$@"
