"""A training run's folder: checkpoint.yaml, and a safetensors file for each stage."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import Versioned, read_yaml, validate
from ami_core.policy.bundle import Provenance
from ami_core.policy.depth_model import DepthBundle
from ami_core.policy.outcome import JudgeCalibration
from ami_core.policy.spaces import Spaces
from ami_tools.training.loop.store import Tensors, TensorStore, snapshot_name
from ami_tools.training.models.judge import Judge
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.models.scene_monitor import NoveltyScorer
from ami_tools.training.settings import NAMES, Settings

RUN, EXAMPLES, MONITOR, JUDGE = "checkpoint.yaml", "examples", "monitor", "judge"
TUNE, DISTIL = "tune", "distilled"
STAGE_ONE = ("warm", "normal", "invariant")
"""The stages before AMI's mixing, which `--reuse` can take from another run."""


class Run(Versioned):
    """The contents of checkpoint.yaml."""

    settings: Settings
    spaces: Spaces
    provenance: Provenance
    dataset: str
    """The recordings' fingerprint."""
    content: str | None = None
    """A hash of all their bytes, of which the fingerprint reads only some. Runs of version 0.1 have none."""
    parent: str | None = None
    """The SHA-256 of the weights that it was fine-tuned or distilled from."""
    distilled: bool = False

    @property
    def stages(self) -> tuple[str, ...]:
        """The stages in the order of training. The last one's weights are the policy."""
        if self.parent:
            return (DISTIL if self.distilled else TUNE,)
        if self.settings.mixes:
            return (*STAGE_ONE, "mixing")
        return ("warm", "normal" if self.settings.stages.method == "dp" else "invariant")

    @property
    def snapshots(self) -> list[int]:
        """The steps after which fine-tuning saves its weights, from 0 to the last."""
        steps, count = self.settings.fine_tuning.tune_steps, self.settings.fine_tuning.tune_snapshots
        return sorted({0} | {max(steps >> halvings, 1) for halvings in range(count)}) if TUNE in self.stages else []

    def policy_provenance(self, snapshot: int | None = None) -> Provenance:
        """The provenance, with the number of steps that the policy or its snapshot was fine-tuned for."""
        if TUNE not in self.stages:
            return self.provenance
        steps = self.settings.fine_tuning.tune_steps if snapshot is None else snapshot
        return self.provenance.model_copy(update={"tuned_steps": steps})


@dataclass(frozen=True)
class Checkpoint(TensorStore):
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
        """The scene monitor of each camera, or none if the run saved none."""
        views = self.run.spaces.cameras.values() if self.path(MONITOR).exists() else ()
        monitors = nn.ModuleList(map(NoveltyScorer, views))
        if monitors:
            self.restore(MONITOR, monitors)
        return monitors

    def judge(self) -> tuple[Judge, JudgeCalibration] | tuple[None, None]:
        """The final policy's judge. An empty file stands for one that failed on the held-out episodes."""
        weights, notes = self.read(JUDGE) if self.path(JUDGE).exists() else ({}, None)
        if not weights:
            return None, None
        calibration = validate(JudgeCalibration, notes, str(self.path(JUDGE)))
        raw_state = self.run.spaces.state_size if self.run.spaces.raw else 0
        judge = Judge(self.run.settings.model.latent, raw_state, bool(calibration.stage_seconds))
        self.restore(JUDGE, judge)
        return judge, calibration

    def network(self, stage: str) -> PolicyNetwork:
        """The network at the end of a stage of `STAGE_ONE`."""
        network = PolicyNetwork(self.run.settings, self.run.spaces, two_encoders=False)
        self.restore(stage, network)
        return network

    def policy(self, snapshot: int | None = None) -> PolicyNetwork:
        """The trained policy, or its snapshot after that many steps of fine-tuning."""
        settings, last = self.run.settings, self.run.stages[-1]
        if not self.path(last).exists():
            raise AmiError(f"{self.folder} has not finished training. Repeat its 'ami train' with --resume.")
        network = PolicyNetwork(settings, self.run.spaces, settings.mixes)
        self.restore(last if snapshot is None else snapshot_name(last, snapshot), network)
        return network.eval()

    def reusable_stages(self, run: Run) -> dict[str, tuple[Tensors, Any]]:
        """The weights and notes of each stage that `run` would train to the same result. The warm start must be one."""
        theirs, mine = run.settings.affecting, self.run.settings.affecting
        self.require_same(dict(run), "--reuse needs the same", but=NAMES - mine("warm").keys())
        same = [stage for stage in STAGE_ONE if stage in run.stages and mine(stage) == theirs(stage)]
        return {stage: self.read(stage) for stage in same if self.path(stage).exists()}

    def require_same(self, run: dict[str, Any], advice: str, but: Container[str] = ()) -> None:
        """Refuse `run` if it differs from this one. It holds any of a `Run`'s fields, and at least the settings."""
        before, now = self.run.settings.flat(), run["settings"].flat()
        changed = [f"{n} was {before[n]} and is now {now[n]}" for n in now if before[n] != now[n] and n not in but]
        if changed:
            raise AmiError(f"{self.folder} began with other settings: {'; '.join(changed)}. {advice} options.")
        if (spaces := run.get("spaces")) and spaces.raw and (raw := self.run.spaces.raw) and not raw.columns:
            unnamed = spaces.raw.model_copy(update={"columns": {}})  # Version 0.1 kept no names.
            run = run | {"spaces": spaces.model_copy(update={"raw": unnamed})}
        parts = {"dataset": "recordings", "spaces": "cameras or depth", "parent": "weights"}
        for name, what in (parts | ({"content": "recordings"} if self.run.content else {})).items():
            if name in run and run[name] != getattr(self.run, name):
                raise AmiError(f"{self.folder} began on other {what}. {advice} ones, or choose another folder.")
