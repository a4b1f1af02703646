#!/bin/sh
# Prints pip's constraints for an environment over a system's packages. The argument is its NumPy's version.
set -eu
# ROS's messages, SciPy and OpenCV are compiled against the system's NumPy, so only its patch level may rise.
# It must be free to: Ubuntu 22.04 has 1.21.5, and every ONNX Runtime that loads a bundle needs 1.21.6.
echo "numpy~=$1"
# Without these floors pip would settle a conflict with a runtime that is too old.
grep -oE '(onnxruntime(-gpu)?|opencv-python-headless)>=[0-9.]+' "$(dirname "$0")/../pyproject.toml" | sort -u
