"""A training run's folder: YAML and safetensors only, each written under another name and then renamed."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing
from ami_core.common.settings_files import Versioned, read_yaml
from ami_core.policy.bundle import Provenance
from ami_core.policy.depth_model import DepthBundle
from ami_core.policy.spaces import Spaces
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.models.scene_monitor import Monitor
from ami_tools.training.settings import Settings

RUN, EXAMPLES, MONITOR = "checkpoint.yaml", "examples", "monitor"
STAGE_ONE, TUNE, DISTIL = ("warm", "normal", "invariant"), "tune", "distilled"

Tensors = dict[str, Tensor]


class Run(Versioned):
    settings: Settings
    spaces: Spaces
    provenance: Provenance
    dataset: str
    """The recordings' fingerprint."""
    content: str | None = None
    """A hash of their every byte, which the fingerprint is not. Runs of version 0.1 have none."""
    parent: str | None = None
    """The SHA-256 of the weights that it learnt on from."""
    distilled: bool = False

    @property
    def stages(self) -> tuple[str, ...]:
        """In order. The last one's weights are the policy."""
        if self.parent:
            return (DISTIL if self.distilled else TUNE,)
        if self.settings.mixes:
            return (*STAGE_ONE, "mixing")
        return ("warm", "normal" if self.settings.method == "dp" else "invariant")

    @property
    def snapshots(self) -> list[int]:
        """The steps after which a tuning run keeps its weights, from 0 to the last."""
        steps, count = self.settings.tune_steps, self.settings.tune_snapshots
        return sorted({0} | {max(steps >> halvings, 1) for halvings in range(count)}) if TUNE in self.stages else []


@dataclass(frozen=True)
class Store:
    """Named sets of tensors, each with notes."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def write(self, name: str, tensors: Tensors, notes: Any = None) -> None:
        plain = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        with replacing(self.path(name)) as temporary:
            temporary.write_bytes(save(plain, {"notes": json.dumps(notes)}))

    def read(self, name: str) -> tuple[Tensors, Any]:
        try:
            with safe_open(self.path(name), "pt") as file:
                names, notes = file.keys(), json.loads(file.metadata()["notes"])
                return {key: file.get_tensor(key) for key in names}, notes
        except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
            raise self._damaged(name) from None

    def restore(self, name: str, module: nn.Module) -> Any:
        """Load a file's weights into the module, and return its notes."""
        tensors, notes = self.read(name)
        try:
            module.load_state_dict(tensors)
        except RuntimeError:
            raise AmiError(f"{self.path(name)} does not fit the network in {RUN}. Undo any edit to it.") from None
        return notes

    def _damaged(self, name: str) -> AmiError:
        return AmiError(
            f"{self.path(name)} is missing or damaged. Copy it again, or delete it and train with --resume."
        )


@dataclass(frozen=True)
class Checkpoint(Store):
    run: Run

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        folder = folder.parent if folder.name == RUN else folder
        if not (folder / RUN).is_file():
            raise AmiError(f"{folder} is not a checkpoint: it has no {RUN}. Give the --out of 'ami train'.")
        return cls(folder, read_yaml(folder / RUN, Run))

    @property
    def depth(self) -> DepthBundle | None:
        return DepthBundle.inside(self.folder, self.run.spaces.depth)

    def monitors(self) -> nn.ModuleList:
        """One a camera, or none if the run has none."""
        monitors = nn.ModuleList(map(Monitor, self.run.spaces.cameras.values()) if self.path(MONITOR).exists() else ())
        if monitors:
            self.restore(MONITOR, monitors)
        return monitors

    def policy(self, snapshot: int | None = None) -> PolicyNetwork:
        settings, last = self.run.settings, self.run.stages[-1]
        if not self.path(last).exists():
            raise AmiError(f"{self.folder} has not finished training. Repeat its 'ami train' with --resume.")
        network = PolicyNetwork(settings, self.run.spaces, settings.mixes)
        self.restore(last if snapshot is None else snapshot_name(last, snapshot), network)
        return network.eval()


def snapshot_name(stage: str, step: int) -> str:
    return f"{stage}.{step}"
