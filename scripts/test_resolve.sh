#!/bin/bash
# Checks that the dependencies resolve for the machines that CI does not have. It installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

# Arguments: a name, the processor and its glibc, the Python, and what to install.
resolve() {
    # Only these are built from source: ruckig has no wheel for aarch64, and the others hold no compiled code.
    local from_source=(--no-binary={ruckig,empy,asciitree})
    if "${UV:-uv}" pip compile --quiet --no-header --python-platform "$2" --python-version "$3" \
        --only-binary :all: "${from_source[@]}" pyproject.toml "${@:4}" >"$scratch/resolved" &&
        [ "$(grep -c '^nvidia-cudnn-cu' "$scratch/resolved")" -le 1 ]; then
        echo "$1: $(grep -E '^(numpy|onnxruntime|torch)(-gpu)?==' "$scratch/resolved" | xargs)"
    else
        echo "$1: FAILED. It does not resolve, or it mixes two builds of cuDNN."
        status=1
    fi
}

# What `make ros` allows on Ubuntu 22.04 and on 24.04.
scripts/system_constraints.sh 1.21.5 >"$scratch/22.04"
scripts/system_constraints.sh 1.26.4 >"$scratch/24.04"
# TensorRT is left out: its libraries are published as a stub that downloads gigabytes to tell its dependencies.
cuda12=$scratch/cuda12.txt cuda13=$scratch/cuda13.txt
grep -v ^tensorrt scripts/requirements/cuda12.txt >"$cuda12"
grep -v ^tensorrt scripts/requirements/cuda13.txt >"$cuda13"

resolve "JetPack 6, make test-robot" aarch64-manylinux_2_35 3.10 --extra cpu --extra test -c "$scratch/22.04"
resolve "JetPack 6, make gpu-check" aarch64-manylinux_2_35 3.10 --extra train -c "$scratch/22.04"
resolve "JetPack 7, make test-robot" aarch64-manylinux_2_39 3.12 --extra cpu --extra test -c "$scratch/24.04"
resolve "Humble, make test" x86_64-manylinux_2_35 3.10 --extra cpu --extra dev -c "$scratch/22.04"
resolve "Humble, make gpu-check" x86_64-manylinux_2_35 3.10 --extra train "$cuda12" -c "$scratch/22.04"
resolve "Jazzy, make gpu-check" x86_64-manylinux_2_39 3.12 --extra train "$cuda13" -c "$scratch/24.04"
resolve "Python 3.10, make gpu-check" x86_64-manylinux_2_35 3.10 --extra ros --extra train "$cuda12"
for python in 3.10.12 3.11.2 3.12.3; do # Ubuntu 22.04's, Debian 12's and Ubuntu 24.04's.
    resolve "Python $python, make test" x86_64-manylinux_2_35 $python --extra demo --extra dev -c constraints.txt
done
exit $status
