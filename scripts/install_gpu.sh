#!/bin/sh
# Makes .venv-gpu for `make gpu-check`. The argument is cuda12, cuda13 or jetson. PYTHON names the interpreter.
set -eu
cd "$(dirname "$0")/.."
stack=$1
python=${PYTHON:-python3}
scripts/install_packages.sh venv graphics

if [ "$stack" = jetson ]; then
    # JetPack's TensorRT is the system's. ONNX Runtime is the system's too, or the wheel that ONNXRUNTIME names.
    set -- ${ONNXRUNTIME:+"$ONNXRUNTIME"}
    scripts/install_packages.sh compiler
else
    set -- --requirement "scripts/requirements/$stack.txt" opencv-python-headless
fi
if [ "$stack" = jetson ] || [ -n "${ROS_DISTRO:-}" ]; then
    $python -m venv --system-site-packages .venv-gpu
    numpy=$($python -c 'import numpy; print(numpy.__version__)')
    scripts/system_constraints.sh "$numpy" >.venv-gpu/constraints.txt
    set -- "$@" --constraint .venv-gpu/constraints.txt --editable '.[train]'
else
    $python -m venv .venv-gpu
    set -- "$@" --editable '.[ros,train]'
fi
.venv-gpu/bin/python -m pip install --quiet --upgrade pip
.venv-gpu/bin/python -m pip install --quiet "$@" 'pytest>=8.4'
