"""What a set of trials compares, and how one trial ended."""

import hashlib
from typing import Annotated, Literal

from pydantic import Field

from ami_core.common.settings_files import Strict, Versioned
from ami_core.common.yaml_text import respell_numbers
from ami_core.episodes.judge import Ending
from ami_core.episodes.task import Task
from ami_core.policy.bundle import Bundle
from ami_core.robot import Robot
from ami_core.robot.rig import Rig

MAX_POLICIES, MAX_CONDITIONS, MAX_EPISODES, MAX_PLACEMENTS = 32, 200, 10_000, 1000

Label = Annotated[str, Field(min_length=1, max_length=200)]
Light = tuple[float, float, float]
"""Brightness from 0 to 1, and red and blue as shares of green."""
OwnVerdict = Literal["success", "premature", "failure"]
"""`premature` is a success that was claimed before it was true, in a task that the claim does not stop."""


class StudiedPolicy(Strict):
    name: Label
    sha256: str
    tuned_steps: int | None = None

    @classmethod
    def of(cls, name: str, bundle: Bundle) -> "StudiedPolicy":
        return cls(name=name, sha256=bundle.manifest.model_sha256, tuned_steps=bundle.contract.provenance.tuned_steps)


class Condition(Strict):
    name: str
    level: str = ""
    """The level of the simulator's factors, or empty on a real robot."""
    factors: tuple[str, ...] = ()
    textures: str | None = None
    """The fingerprint of the user's photos."""
    setup: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        if not (self.level and self.factors and not self.setup):
            return self.name
        return f"{self.name} ({self.level}{', own photos' if self.textures else ''})"


class Study(Versioned):
    task: str
    live: bool
    """Whether a person ran and judged it, on the live graph."""
    simulated: bool
    cell: str
    """The fingerprint of everything else that the outcome depends on."""
    policies: Annotated[tuple[StudiedPolicy, ...], Field(max_length=MAX_POLICIES)]
    conditions: Annotated[tuple[Condition, ...], Field(max_length=2 * MAX_CONDITIONS)]
    """A suite has the built-in conditions besides the user's own, hence twice the limit."""
    episodes: int
    seed: int

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.episodes)

    @property
    def size(self) -> int:
        return len(self.policies) * len(self.conditions) * self.episodes

    def differences(self, other: "Study") -> list[str]:
        """The names of the fields that differ by more than the spelling of a number in a label."""
        pairs = {name: (value, getattr(other, name)) for name, value in self if value != getattr(other, name)}
        return [
            name
            for name, pair in pairs.items()
            if name not in ("policies", "conditions") or len({respell_numbers(repr(each)) for each in pair}) > 1
        ]


class Trial(Strict):
    """`policy` and `condition` are indices into the study's lists."""

    policy: int
    condition: int
    seed: int


class Result(Strict):
    trial: Trial
    ending: Literal[Ending, "begun", "void"]
    """A live trial is logged as it begins too, so that one that was abandoned and repeated shows. One that the operator
    voids has the reason as its note. Neither line counts as an outcome, so that trial runs again."""
    seconds: float = 0.0
    peak_force: Annotated[float, Field(ge=0)] | None = None
    """The highest external force at the wrist, in newtons, as `limits.force` measures it. None without a sensor."""
    note: str = ""
    light: Light | None = None
    rollout: str | None = None
    flagged_at: float | None = None
    """Seconds into the trial at which the scene monitor first warned."""
    novelty: float | None = None
    """The scene monitor's highest score in the first second."""
    score: float | None = None
    """The task's own measure of progress, if it has one, such as Push-T's best coverage."""
    verdict: OwnVerdict | None = None
    """The policy's own, if it has a judge."""
    warned_before: float | None = None
    """Seconds from the policy's warning of failure to the end, in the last attempt."""
    attempts: Annotated[int, Field(ge=1)] = 1
    rested_after: float | None = None
    """Seconds from a success until a policy that judges itself had brought the arm to rest."""

    @property
    def succeeded(self) -> bool:
        return self.ending == "success"


def cell_fingerprint(robot: Robot, task: Task, speed: float, realign: bool = False, retries: int = 0) -> str:
    """Stored studies resume only while this stays the same, so a new key counts only where a robot file sets it.

    `back_off` counts only with retries: it acts after a safety stop, when an attempt has its ending.
    """
    unset = {"home_tolerance"} - robot.limits.model_fields_set
    parts = [
        Rig.of(robot).model_dump_json(),
        robot.limits.model_dump_json(exclude={"back_off", "retry_after_force_stop", *unset}),
        robot.workspace.model_dump_json(),
        task.model_copy(update={"bundle": None}).model_dump_json(),
    ]
    if robot.compliance:
        parts.append(robot.compliance.model_dump_json(exclude={"controller"}))
    parts += [f"{name} {camera.depth_noise}" for name, camera in robot.cameras.items() if camera.depth_noise]
    if retries:
        parts.append(f"{retries} retries {robot.limits.retry_after_force_stop} {robot.limits.back_off}")
    return hashlib.sha256(f"{parts} {speed}{' realigned' * realign}".encode()).hexdigest()[:16]
