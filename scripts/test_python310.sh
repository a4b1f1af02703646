#!/bin/bash
# Runs `make ros` and `make test-robot` in a scratch copy, over Python 3.10 with Ubuntu 22.04's libraries.
# The ROS wheels stand in for the distribution. KEEP names a folder to work in, which makes a second run quicker.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=${KEEP:-$(mktemp -d)}
[ -n "${KEEP:-}" ] || trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/ami"

if ! python=$(python3.10 -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null); then
    if ! command -v micromamba >/dev/null; then
        echo "This check needs python3.10 with its venv module on the PATH, or micromamba to install one." >&2
        exit 2
    fi
    python=$scratch/python/bin/python
    [ -e "$python" ] || micromamba create --quiet --yes --no-pyc --prefix "$scratch/python" \
        --override-channels --channel conda-forge python=3.10 pip
fi

# Python's per-user folder plays the system's part: an environment with system packages sees it, behind its own.
system=$scratch/system
export PYTHON=$python PYTHONUSERBASE=$system PIP_COMPILE=0
if [ ! -e "$system/bin/ros2" ]; then
    mapfile -t ros < <(grep -oP '^    "\Kros-[a-z-]+' pyproject.toml)
    "$python" -m pip install --quiet --user --ignore-installed --no-warn-script-location \
        --requirement scripts/requirements/ubuntu-22.04.txt "${ros[@]}" catkin-pkg
    printf '#!%s\n' "$python" >"$system/bin/ros2" # `make ros` reads only this line of it.
    chmod +x "$system/bin/ros2"
fi
libraries=$(printf ':%s' "$system"/lib/python3.10/site-packages/ros_*.libs)
export PATH=$system/bin:$PATH LD_LIBRARY_PATH=$system/lib$libraries _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
export ROS_DISTRO=kilted SKIP_ROSDEP=1
if [ ! -e "$system/.interfaces" ]; then
    scripts/install_packages.sh compiler
    "$python" scripts/install_interfaces.py >/dev/null
    touch "$system/.interfaces"
fi

git ls-files -z --cached --others --exclude-standard |
    tar --null --files-from - --ignore-failed-read -c | tar -x -C "$scratch/ami"
touch "$scratch/ami/ros2_ws/src/ami_interfaces/COLCON_IGNORE" # It is among the interfaces that were built above.
ln -sfn "$PWD/../shared" "$scratch/shared"
make -C "$scratch/ami" --no-print-directory test-robot
