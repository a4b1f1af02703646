#!/bin/sh
# Provider parity, the engine cache and the benchmarks, on this machine's NVIDIA GPU.
# It uses the Python that PYTHON names if that has a GPU runtime and ami's dev extra, as on a Jetson.
set -eu
cd "$(dirname "$0")/.."
if ! nvidia-smi --list-gpus 2>/dev/null && [ ! -e /etc/nv_tegra_release ]; then
    echo "This machine has no NVIDIA GPU, so nothing was checked: CUDA and TensorRT remain untested here."
    exit 0
fi

python=${PYTHON:-python3}
if ! $python -c 'import ami_tools, onnxruntime as o, pytest, torch; assert "CUDAExecutionProvider" in o.get_available_providers()' 2>/dev/null; then
    $python -m venv .venv-gpu
    python=.venv-gpu/bin/python
    # ONNX Runtime links CUDA 13 from 1.27 on, as torch's own wheels do, and TensorRT 10.
    $python -m pip install --quiet --editable '.[gpu,train]' hypothesis pytest \
        "${ONNXRUNTIME:-onnxruntime-gpu>=1.27}" "${TENSORRT:-tensorrt-cu13<11}"
fi

AMI_GPU_CHECK=1 $python -m pytest -q -rs tests/gpu
for provider in cpu cuda tensorrt; do
    $python -m ami_tools bench policy --provider $provider
    $python -m ami_tools bench depth --provider $provider
done
