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
    $python -m pip install --quiet --editable '.[gpu,ros,train]' hypothesis pytest \
        "${ONNXRUNTIME:-onnxruntime-gpu>=1.27}" "${TENSORRT:-tensorrt-cu13<11}"
fi

AMI_GPU_CHECK=1 $python -m pytest -q -rs tests/gpu
for provider in cpu cuda tensorrt; do
    $python -m ami_tools bench policy --provider $provider
    $python -m ami_tools bench depth --provider $provider
done

# Camera to trajectory in the live graph, with a full-size policy and full-size depth sharing the card.
# DEPTH names another Depth Anything checkpoint, such as a folder on a machine that is offline.
scripts/install_packages.sh graphics
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
ami="$python -m ami_tools"
$ami demos unplug_charger --episodes 40 --out "$scratch/demos"
$ami train "$scratch/demos" --preset gpu --method dp --depth "${DEPTH:-depth-anything/Depth-Anything-V2-Small-hf}" \
    --set warm_steps=1000 --set branch_steps=200 --set cached_views=1 --out "$scratch/teacher"
$ami distill "$scratch/teacher" "$scratch/demos" --set distill_steps=300 --out "$scratch/student"
$ami export "$scratch/student" --out "$scratch/bundle" --warm
for provider in cuda tensorrt; do
    $ami bench policy "$scratch/bundle" --provider $provider
    $ami bench live "$scratch/bundle" --provider $provider --episodes 5
done
