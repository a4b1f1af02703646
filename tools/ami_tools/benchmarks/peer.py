"""`ami bench policy --peer`: LeRobot's diffusion policy and ours, at one architecture, timed in turn.

The weights are untrained on both sides, which changes no time.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import Bundle, Provenance
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.spaces import Spaces
from ami_core.sensors.images import View
from ami_tools.common.progress import say
from ami_tools.common.timing import Timed, megabytes, processor, time_in_turn
from ami_tools.training.checkpoint import Run
from ami_tools.training.export.bundles import contract_of, write_bundle
from ami_tools.training.export.graph import PolicyGraph
from ami_tools.training.export.optimise import StreamingInference, float_forms, int8_forms, save_with_cpu_graphs
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.models.scene_monitor import NoveltyScorer
from ami_tools.training.settings import Settings
from ami_tools.training.settings.presets import resolve, resolve_distilling

ARCHITECTURE = ("keypoints=32", "denoising_steps=10")
"""On the `gpu` preset: ResNet-18, two frames of 224×224, and a U-Net of 256, 512 and 1024."""


def bench_peer(python: Path, provider: str, threads: int, runs: int) -> dict[str, Any]:
    plain = resolve("gpu", "dp", (*ARCHITECTURE, "prefix_steps=0"), "plain")
    student = resolve_distilling(resolve("gpu", "ami-soft", ARCHITECTURE), steps=1)
    with _lerobot(python, plain, threads) as (peer, side, pid), tempfile.TemporaryDirectory() as scratch:
        name = f"LeRobot {peer['version']}, DDIM-{plain.model.denoising_steps}"
        sides: dict[str, Callable[[], object]] = {name: side}
        sizes = {name: {"parameters": peer["parameters"]}}
        for label, bundle, parameters in _ours(plain, student, Path(scratch)):
            network = OnnxPolicy(bundle, provider, threads)
            sides[label], sizes[label] = StreamingInference(network, network.check_input()), {"parameters": parameters}
        times = time_in_turn(sides, runs)
        peer_memory = megabytes(pid)
    rows = [{"name": n, **t, "speedup": times[name]["p50"] / t["p50"], **sizes[n]} for n, t in times.items()]
    return {
        "rows": rows,
        "provider": network.provider,
        "threads": threads,
        "hardware": processor(),
        "peer_torch": peer["torch"],
        "peer_mb": peer_memory,
    }


def untrained_bundle(settings: Settings, folder: Path) -> tuple[Bundle, int]:
    """Export these settings' policy with random weights, and count its parameters."""
    spaces, rng = _spaces(settings), np.random.default_rng(0)
    network = PolicyNetwork(settings, spaces, settings.mixes)
    whole = PolicyGraph(network, nn.ModuleList(map(NoveltyScorer, spaces.cameras.values()))).eval()
    provenance = Provenance(task="", rig=None, episodes=0, start_poses=(), start_width=0)
    contract = contract_of(Run(settings=settings, spaces=spaces, provenance=provenance, dataset=""), True)
    feed = {t.name: (rng.random(t.shape) * (255 if t.camera else 1)).astype(t.dtype) for t in contract.inputs}
    return write_bundle(whole, contract, feed, folder), sum(weight.numel() for weight in network.parameters())


def _spaces(settings: Settings) -> Spaces:
    cameras = ("wrist",) if settings.data.cameras is None else settings.data.cameras
    views = dict.fromkeys(cameras, View.uncalibrated(settings.data.image_size, settings.data.image_size))
    return Spaces(cameras=views, **settings.data.model_dump(include=Spaces.model_fields.keys() - {"cameras"}))


def _ours(plain: Settings, student: Settings, scratch: Path) -> Iterator[tuple[str, Bundle, int]]:
    """Each policy as `ami export` writes it, and then in forms that `--optimise` tries."""
    policies = {f"ami, plain, DDIM-{plain.model.denoising_steps}": plain, "ami, distilled AMI": student}
    for label, settings in policies.items():
        say(f"Exporting: {label}")
        bundle, parameters = untrained_bundle(settings, Path(tempfile.mkdtemp(dir=scratch)))
        yield label, bundle, parameters
        forms = float_forms(bundle)
        if settings is student:
            forms["int8"] = int8_forms(bundle, [bundle.check_pair()])["int8"]
        for form, graphs in forms.items():
            optimised = save_with_cpu_graphs(bundle, graphs, Path(tempfile.mkdtemp(dir=scratch)))
            yield f"{label}, {form}", optimised, parameters


@contextmanager
def _lerobot(python: Path, settings: Settings, threads: int) -> Iterator[tuple[Any, Callable[[], Timed], int]]:
    spaces = _spaces(settings)
    shape = {
        "threads": threads,
        "size": settings.data.image_size,
        "history": settings.data.image_history,
        "state": spaces.state_size,
        "action": spaces.action_size,
        "horizon": settings.data.horizon,
        "down_dims": [settings.model.denoiser_width * 2**level for level in range(settings.model.denoiser_depth)],
        "spatial_softmax_num_keypoints": settings.model.keypoints,
        "num_inference_steps": settings.model.denoising_steps,
    }
    command = [str(python), "-I", str(Path(__file__).with_name("lerobot_side.py")), json.dumps(shape)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": str(threads)}
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stderr=errors, env=environment, **pipes) as child,
    ):

        def answer() -> Any:
            assert child.stdout is not None
            try:
                return json.loads(child.stdout.readline())
            except ValueError:
                child.kill()
                errors.seek(0)
                cause = "".join(errors.read().strip().splitlines()[-1:])
                raise AmiError(f"{python} did not run LeRobot: {cause}. Install 'lerobot[diffusion]' there.") from None

        def side() -> Timed:
            print(file=child.stdin)
            return Timed(answer())

        yield answer(), side, child.pid
