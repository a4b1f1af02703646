#!/bin/sh
# Installs ami over the sourced ROS distribution, without torch, and builds its workspace.
# ONNXRUNTIME is the pip requirement to use where the system has none, such as onnxruntime-gpu.
set -eu
cd "$(dirname "$0")/.."
if ! ros2=$(command -v ros2); then
    echo "No ROS distribution is sourced. Run, for example: . /opt/ros/jazzy/setup.bash" >&2
    exit 2
fi
# The nodes run in the Python that `ros2` itself runs in, whatever python3 is on the PATH.
python=$(sed -n '1s/^#! *//p' "$ros2")
venv=$PWD/.venv-ros

if [ -z "${SKIP_ROSDEP:-}" ]; then
    rosdep install --from-paths ros2_ws/src --ignore-src --default-yes
fi
$python -m venv --system-site-packages "$venv"

# ROS's messages are compiled against the system's NumPy, and a Jetson's ONNX Runtime is a build of its own.
$python -c 'import numpy; print(f"numpy=={numpy.__version__}")' >"$venv/constraints.txt"
set -- --editable .
$python -c 'import colcon_ros' 2>/dev/null || set -- "$@" colcon-bash colcon-ros
$python -c 'import onnxruntime' 2>/dev/null || set -- "$@" "${ONNXRUNTIME:-onnxruntime}"
$python -c 'import cv2' 2>/dev/null || set -- "$@" opencv-python-headless
"$venv/bin/python" -m pip install --quiet --upgrade pip  # An old one searches for hours under that constraint.
"$venv/bin/python" -m pip install --quiet --constraint "$venv/constraints.txt" "$@"

(cd ros2_ws && "$venv/bin/python" -m colcon build)

packages=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cat >ros2_ws/install/ami.bash <<EOF
source "$PWD/ros2_ws/install/setup.bash"
export PYTHONPATH="\$PYTHONPATH:$packages" PATH="\$PATH:$venv/bin"
EOF
touch "$venv/.runtime"
echo "Done. Next: source ros2_ws/install/ami.bash && ros2 launch ami_bringup unplug_charger.launch.py"
