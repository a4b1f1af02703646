"""`ami train`: from recordings to a checkpoint."""

import ctypes
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from ami_core.errors import AmiError
from ami_core.files import write_yaml
from ami_tools.data.cache import SampleCache, first_episode
from ami_tools.data.dataset import Dataset, fingerprint
from ami_tools.learning.batches import Batches
from ami_tools.learning.checkpoint import EXAMPLES, RUN, Checkpoint, Run, stage_names
from ami_tools.learning.curves import Curves, Point
from ami_tools.learning.encoders import Encoder
from ami_tools.learning.methods import Method
from ami_tools.progress import say
from ami_tools.settings import Settings

EXAMPLE_COUNT = 8
"""Real observations kept with the run, on which an export is checked."""
MAX_HELD_OUT_KEYS = 1000
MAX_SKIPS_SHOWN = 10


def train(datasets: Sequence[Dataset], settings: Settings, out: Path, resume: bool) -> Point:
    """Train every stage of the method, and return the last point of its loss curve."""
    accelerator = Accelerator(mixed_precision=_precision(settings), cpu=not torch.cuda.is_available())
    _keep_freed_memory()
    dataset = fingerprint(datasets)
    if accelerator.is_main_process:
        _require_usable_folder(out, settings, dataset, resume)
    with accelerator.main_process_first():
        samples = SampleCache.of(
            datasets, settings.spaces(first_episode(datasets, settings.failures)), settings.failures
        )
    batches = Batches(samples, settings)
    _describe(samples, batches, accelerator)
    provenance = samples.provenance.model_copy(update={"held_out": tuple(batches.held_out[:MAX_HELD_OUT_KEYS])})
    run = Run(settings=settings, spaces=samples.spaces, provenance=provenance, dataset=dataset)
    checkpoint = Checkpoint(out, run)
    if not (out / RUN).exists():
        Encoder(settings, samples.spaces).load_pretrained(
            settings.pretrained
        )  # It may fail, so nothing is written yet.
    out.mkdir(parents=True, exist_ok=True)
    main = accelerator.is_main_process
    with _locked(out, main), closing(Curves(out, main)) as curves:
        if main:
            write_yaml(out / RUN, run)
            examples = samples.batch(np.linspace(0, len(samples) - 1, EXAMPLE_COUNT).astype(int))
            checkpoint.write(EXAMPLES, {name: torch.from_numpy(array) for name, array in examples.items()})
        Method(checkpoint, batches, accelerator, curves).train()
    return curves.stages[stage_names(settings)[-1]][-1]


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can take half a CPU step."""
    trim_threshold, mmap_max = -1, -4
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not torch.cuda.is_available():
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_max, 0)


def _precision(settings: Settings) -> str:
    if not settings.mixed_precision:
        return "no"
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if "bf16" in Path("/proc/cpuinfo").read_text() else "no"  # Emulated, it is far slower.


def _require_usable_folder(out: Path, settings: Settings, dataset: str, resume: bool) -> None:
    if not (out / RUN).exists():
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise AmiError(f"{out} exists and is not a training run. Choose a new or empty folder for --out.")
        return
    if not resume:
        raise AmiError(f"{out} already holds a training run. Add --resume to continue it, or choose another --out.")
    run = Checkpoint.open(out).run
    before, now = run.settings.model_dump(), settings.model_dump()
    if changed := [f"{name} was {before[name]} and is now {now[name]}" for name in now if before[name] != now[name]]:
        raise AmiError(f"{out} began with other settings: {'; '.join(changed)}. Resume with the same options.")
    if run.dataset != dataset:
        raise AmiError(f"{out} began on other recordings. Resume with the same ones, or choose another --out.")


def _describe(samples: SampleCache, batches: Batches, accelerator: Accelerator) -> None:
    if not accelerator.is_main_process:
        return
    processes = f" in {accelerator.num_processes} processes" if accelerator.num_processes > 1 else ""
    for reason in samples.skipped[:MAX_SKIPS_SHOWN]:
        say(f"Left out: {reason}")
    held_out = len(np.unique(samples.episode[batches.validation_rows]))
    say(
        f"{len(samples)} samples from {samples.provenance.episodes} episodes ({held_out} held out for validation, "
        f"{len(samples.skipped)} more left out), on {accelerator.device}{processes}, "
        f"mixed precision: {accelerator.mixed_precision}."
    )


@contextmanager
def _locked(folder: Path, wanted: bool) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        if wanted:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        raise AmiError(f"another 'ami train' is writing to {folder}. Stop it, or choose another --out.") from None
    try:
        yield
    finally:
        os.close(handle)
