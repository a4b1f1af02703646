#!/bin/sh
# Installs ami over the sourced ROS distribution, without torch, builds its workspace and loads a shipped bundle.
# ONNXRUNTIME is a pip requirement, such as onnxruntime-gpu. Without it, a runtime that is there already is kept.
set -eu
cd "$(dirname "$0")/.."
if ! ros2=$(command -v ros2); then
    echo "No ROS distribution is sourced. Run, for example: . /opt/ros/jazzy/setup.bash" >&2
    exit 2
fi
# The nodes run in the Python that `ros2` itself runs in, whatever python3 is on the PATH.
system_python=$(sed -n '1s/^#! *//p' "$ros2")
venv=$PWD/.venv-ros
python=$venv/bin/python
pip() { "$python" -m pip --quiet --disable-pip-version-check "$@"; }

rm -f "$venv/.runtime"
if [ -z "${SKIP_ROSDEP:-}" ]; then
    rosdep install --from-paths ros2_ws/src --ignore-src --default-yes
fi
PYTHON=$system_python scripts/install_packages.sh venv
$system_python -m venv --system-site-packages "$venv"
numpy=$($system_python -c 'import numpy; print(numpy.__version__)')
scripts/system_constraints.sh "$numpy" >"$venv/constraints.txt"
pip install --upgrade pip # An old one searches for hours under those constraints.

set -- --editable .
"$python" -c 'import colcon_ros' 2>/dev/null || set -- "$@" colcon-bash colcon-ros
"$python" -c 'import cv2' 2>/dev/null || set -- "$@" opencv-python-headless
if [ -n "${ONNXRUNTIME:-}" ]; then
    pip uninstall --quiet --yes onnxruntime onnxruntime-gpu # They would overwrite each other's files.
    set -- "$@" "$ONNXRUNTIME"
elif ! pip show --quiet onnxruntime-gpu; then # A Jetson's is a build of its own.
    set -- "$@" onnxruntime
fi
pip install --constraint "$venv/constraints.txt" "$@"

(cd ros2_ws && "$python" -m colcon build)

packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cat >ros2_ws/install/ami.bash <<EOF
source "$PWD/ros2_ws/install/setup.bash"
export PYTHONPATH="\$PYTHONPATH:$packages" PATH="\$PATH:$venv/bin"
EOF
"$python" scripts/check_install.py
touch "$venv/.runtime"
echo "Done. Next: source ros2_ws/install/ami.bash && ros2 launch ami_bringup unplug_charger.launch.py"
