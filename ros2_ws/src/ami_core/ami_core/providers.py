"""Opens an ONNX graph on the provider that was asked for, or says why not.

Left to itself, ONNX Runtime falls back to the CPU with no more than a warning.
"""

import ctypes
import hashlib
import importlib
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from ami_core.errors import AmiError, UnknownName
from ami_core.files import cache_root

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
"""In the order that `auto` tries them."""
_NEEDS = {
    "tensorrt": "onnxruntime-gpu in place of onnxruntime, an NVIDIA driver, and TensorRT 10",
    "cuda": "onnxruntime-gpu in place of onnxruntime, an NVIDIA driver, CUDA and cuDNN 9",
    "cpu": "a current onnxruntime",
}
_TENSORRT_OPTIONS = {
    "trt_fp16_enable": True,
    "trt_layer_norm_fp32_fallback": True,
    "trt_engine_cache_enable": True,
    "trt_timing_cache_enable": True,
    "trt_builder_optimization_level": 3,
    "trt_max_workspace_size": 1 << 30,
}
_CUDA_OPTIONS = {"arena_extend_strategy": "kSameAsRequested"}
"""By default each process's arena doubles, and depth and the policy share one card."""
_TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}
RUNS_TO_CAPTURE = 3

Arrays = dict[str, np.ndarray]


def require_available(provider: str) -> None:
    """A quick check, before anything starts. Only a `Session` shows that a provider really loads."""
    if provider not in ("auto", *PROVIDERS):
        raise UnknownName("provider", provider, ["auto", *PROVIDERS])
    if provider != "auto" and PROVIDERS[provider] not in ort.get_available_providers():
        raise _missing(provider, "this ONNX Runtime was built without it")


class Session:
    """A graph with its inputs and outputs bound once, to buffers that never move. Run it from one thread.

    On a GPU the whole run is then replayed as one CUDA graph, if every node of it is on the card.
    """

    def __init__(self, model: Path, model_hash: str, provider: str, threads: int = 0) -> None:
        self._session, self.provider = _open(model, model_hash, provider, threads)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._binding = self._session.io_binding()
        try:
            self.inputs = self._bind(self._session.get_inputs(), self._binding.bind_ortvalue_input)
            self._outputs = self._bind(self._session.get_outputs(), self._binding.bind_ortvalue_output)
            # The capture is of blank input, so a stored check fails if a replay does not read the new one.
            for _ in range(0 if self.provider == "cpu" else RUNS_TO_CAPTURE):
                self._session.run_with_iobinding(self._binding)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise AmiError(f"{model} does not run on {self.provider}: {error}. Export it again.") from None

    def run(self, feed: Arrays) -> Arrays:
        for name, buffer in self.inputs.items():
            if list(feed[name].shape) != buffer.shape():
                raise AmiError(f"the graph's {name} is {buffer.shape()}, and it was given {list(feed[name].shape)}.")
            buffer.update_inplace(np.ascontiguousarray(feed[name], _TYPES[buffer.data_type()]))
        self._session.run_with_iobinding(self._binding)
        return {name: buffer.numpy().copy() for name, buffer in self._outputs.items()}

    def _bind(self, tensors: list[Any], bind: Callable[[str, ort.OrtValue], None]) -> dict[str, ort.OrtValue]:
        device = "cpu" if self.provider == "cpu" else "cuda"
        buffers = {
            t.name: ort.OrtValue.ortvalue_from_numpy(np.zeros(t.shape, _TYPES[t.type]), device, 0) for t in tensors
        }
        for name, buffer in buffers.items():
            bind(name, buffer)
        return buffers


def _open(model: Path, model_hash: str, provider: str, threads: int) -> tuple[ort.InferenceSession, str]:
    """The session, and the provider that it really uses."""
    require_available(provider)
    built_in = [name for name, long_name in PROVIDERS.items() if long_name in ort.get_available_providers()]
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or min(4, max(1, len(os.sched_getaffinity(0)) // 2))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    cause = ""
    for name in built_in if provider == "auto" else [provider]:
        if name != "cpu" and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        if name == "tensorrt":
            with suppress(ImportError, OSError):  # pip's TensorRT is on no library path until it is imported.
                importlib.import_module("tensorrt_libs")
        for chain in _chains(name, model_hash):
            try:
                session = ort.InferenceSession(str(model), options, chain, enable_fallback=0)
            except Exception as error:  # ONNX Runtime's errors share no base class.
                cause = " ".join(str(error).split())[:300]
                continue
            if session.get_providers()[0] == PROVIDERS[name]:
                session.disable_fallback()
                return session, name
            cause = "its libraries did not load"
    raise _missing(name, cause)


def require_check(folder: Path, provider: str, measure: Callable[[], float], tolerances: dict[str, float]) -> None:
    """`measure` runs a bundle's stored input, and says how far the output is from the stored one."""
    try:
        error = measure()
    except Exception as failure:  # ONNX Runtime's errors share no base class.
        raise AmiError(f"the stored check of {folder} does not run on {provider}: {failure}") from None
    if not error <= tolerances[provider]:
        fix = "Export it again." if provider == "cpu" else "Try the next provider down."
        raise AmiError(
            f"{folder} fails its stored check on {provider}: the output is off by "
            f"{error:.2g}, and {tolerances[provider]:g} is allowed. {fix}"
        )


def tensorrt_options(model_hash: str) -> dict[str, Any]:
    """TensorRT's own cache key ignores the weights, so each model and machine gets a folder."""
    machine = repr((_gpu_names(), ort.__version__, _tensorrt_version(), _TENSORRT_OPTIONS))
    root = cache_root() / "tensorrt" / hashlib.sha256(machine.encode()).hexdigest()[:16]
    (root / model_hash).mkdir(parents=True, exist_ok=True)
    return _TENSORRT_OPTIONS | {"trt_engine_cache_path": str(root / model_hash), "trt_timing_cache_path": str(root)}


def _chains(name: str, model_hash: str) -> list[list[Any]]:
    """With a CUDA graph, and then without: ONNX Runtime refuses one if any node falls to another provider."""
    if name == "cpu":
        return [[PROVIDERS[name]]]
    cuda = PROVIDERS["cuda"]
    if name == "cuda":
        return [[(cuda, _CUDA_OPTIONS | {"enable_cuda_graph": graph})] for graph in ("1", "0")]
    options = tensorrt_options(model_hash)
    return [
        [(PROVIDERS[name], options | {"trt_cuda_graph_enable": graph}), (cuda, _CUDA_OPTIONS)]
        for graph in (True, False)
    ]


def _missing(provider: str, cause: str) -> AmiError:
    return AmiError(f"provider '{provider}' cannot run the model: {cause}. It needs {_NEEDS[provider]}.")


def _gpu_names() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout


def _tensorrt_version() -> int:
    try:
        return int(ctypes.CDLL("libnvinfer.so.10").getInferLibVersion())
    except OSError:
        return 0
