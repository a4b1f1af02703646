"""The device and the precision to train with."""

import ctypes
from pathlib import Path

import torch
from accelerate import Accelerator

from ami_tools.training.settings.groups import OptimiserSettings


def accelerator_for(settings: OptimiserSettings) -> Accelerator:
    _keep_freed_memory()
    return Accelerator(mixed_precision=_precision(settings), cpu=not torch.cuda.is_available())


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can take half a CPU step."""
    trim_threshold, mmap_max = -1, -4
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not torch.cuda.is_available():
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_max, 0)


def _precision(settings: OptimiserSettings) -> str:
    if not settings.mixed_precision:
        return "no"
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if "bf16" in Path("/proc/cpuinfo").read_text() else "no"  # Emulated, it is far slower.
