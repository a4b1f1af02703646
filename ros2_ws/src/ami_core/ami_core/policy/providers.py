"""Opens an ONNX graph on the provider that was asked for, or says why not.

Left to itself, ONNX Runtime falls back to the CPU with no more than a warning.
"""

import ctypes
import hashlib
import importlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from ami_core.common.caches import discard, reserve
from ami_core.common.errors import AmiError, UnknownName
from ami_core.policy.placement import NodePlacement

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
"""By default a process's memory arena grows by doubling, but the depth model and the policy share one GPU."""
_TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}
RUNS_TO_CAPTURE = 4
"""ONNX Runtime runs a graph up to twice before it captures it, and the last of these must be a replay."""

Arrays = dict[str, np.ndarray]


def require_available(provider: str) -> None:
    """Refuse a provider that this ONNX Runtime lacks. Only a `Session` shows that its libraries really load."""
    if provider not in ("auto", *PROVIDERS):
        raise UnknownName("provider", provider, ["auto", *PROVIDERS])
    if provider != "auto" and PROVIDERS[provider] not in ort.get_available_providers():
        raise _missing(provider, "this ONNX Runtime was built without it")


class Session:
    """A graph with its inputs and outputs bound once, to buffers that never move. Run it from one thread.

    On a GPU the whole run is then replayed as one CUDA graph, if every node of it is on the card.
    """

    def __init__(
        self, model: Path, model_hash: str, provider: str, threads: int = 0, for_cpu: Path | None = None
    ) -> None:
        """`for_cpu` is another form of the same graph, which runs in its place if the provider is the CPU."""
        models = dict.fromkeys(PROVIDERS, model) | {"cpu": for_cpu or model}
        with tempfile.TemporaryDirectory(prefix="ami-profile-") as scratch:
            options = _session_options(threads, Path(scratch))
            self._session, self.provider, passed_over = _open(models, model_hash, provider, options)
            self.model = models[self.provider]
            self._binding = self._session.io_binding()
            try:
                self.inputs = self._bind(self._session.get_inputs(), self._binding.bind_ortvalue_input)
                self._outputs = self._bind(self._session.get_outputs(), self._binding.bind_ortvalue_output)
                # The capture is of blank input, so a stored check fails if a replay does not read the new one.
                for _ in range(1 if self.provider == "cpu" else RUNS_TO_CAPTURE):
                    self._session.run_with_iobinding(self._binding)
            except Exception as error:  # ONNX Runtime's errors share no base class.
                raise AmiError(f"{self.model} does not run on {self.provider}: {error}. Export it again.") from None
            finally:
                profile = Path(self._session.end_profiling())
            self.placement = NodePlacement.from_profile(profile, self.model.name, self.provider, passed_over)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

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


def _session_options(threads: int, profiles: Path) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or min(4, max(1, len(os.sched_getaffinity(0)) // 2))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = True, str(profiles / "load")
    return options


def _open(
    models: dict[str, Path], model_hash: str, provider: str, options: ort.SessionOptions
) -> tuple[ort.InferenceSession, str, dict[str, str]]:
    """The session, the provider that it really uses, and why each that was tried before it failed."""
    require_available(provider)
    built_in = [name for name, long_name in PROVIDERS.items() if long_name in ort.get_available_providers()]
    failures: dict[str, str] = {}
    for name in built_in if provider == "auto" else [provider]:
        if name != "cpu" and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        if name == "tensorrt":
            with suppress(ImportError, OSError):  # pip's TensorRT is on no library path until it is imported.
                importlib.import_module("tensorrt_libs")
        for chain in _chains(name, model_hash):
            try:
                session = ort.InferenceSession(str(models[name]), options, chain, enable_fallback=0)
            except Exception as error:  # ONNX Runtime's errors share no base class.
                cause = " ".join(str(error).split())[:300]
                continue
            if session.get_providers()[0] == PROVIDERS[name]:
                session.disable_fallback()
                return session, name, failures
            session.end_profiling()
            cause = "its libraries did not load"
        failures[name] = str(_missing(name, cause))
    raise AmiError(failures[name])


def require_check(folder: Path, provider: str, measure: Callable[[], float], tolerances: dict[str, float]) -> None:
    """Refuse a provider if `measure`, the error of its output for a bundle's stored input, is over its tolerance."""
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
    key = hashlib.sha256(machine.encode()).hexdigest()[:16]
    engines, timings = reserve("tensorrt", f"{key}-{model_hash}"), reserve("tensorrt", key)
    return _TENSORRT_OPTIONS | {"trt_engine_cache_path": str(engines), "trt_timing_cache_path": str(timings)}


def _chains(name: str, model_hash: str) -> Iterator[list[Any]]:
    """The lists of providers to try in turn: with a CUDA graph, and then without, as a split graph needs."""
    cuda = PROVIDERS["cuda"]
    if name == "cpu":
        yield [PROVIDERS[name]]
    elif name == "cuda":
        yield from ([(cuda, _CUDA_OPTIONS | {"enable_cuda_graph": graph})] for graph in ("1", "0"))
    else:

        def chain(graph: bool) -> list[Any]:
            options = tensorrt_options(model_hash) | {"trt_cuda_graph_enable": graph}
            return [(PROVIDERS[name], options), (cuda, _CUDA_OPTIONS)]

        engines = Path(tensorrt_options(model_hash)["trt_engine_cache_path"])
        was_cached = any(engines.glob("*.engine"))
        yield from map(chain, (True, False))
        if was_cached:  # ONNX Runtime writes an engine in place, so a kill or a full disk can have torn it.
            discard(engines)
            yield from map(chain, (True, False))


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
