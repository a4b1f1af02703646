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


def require_available(provider: str) -> None:
    """A quick check, before anything starts. Only `open_session` shows that a provider really loads."""
    if provider not in ("auto", *PROVIDERS):
        raise UnknownName("provider", provider, ["auto", *PROVIDERS])
    if provider != "auto" and PROVIDERS[provider] not in ort.get_available_providers():
        raise _missing(provider, "this ONNX Runtime was built without it")


def open_session(model: Path, model_hash: str, provider: str, threads: int = 0) -> tuple[ort.InferenceSession, str]:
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
        try:
            session = ort.InferenceSession(str(model), options, _chain(name, model_hash), enable_fallback=0)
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


def _chain(name: str, model_hash: str) -> list[Any]:
    if name == "tensorrt":
        return [(PROVIDERS[name], tensorrt_options(model_hash)), PROVIDERS["cuda"]]
    return [PROVIDERS[name]]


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
