"""The task file: what to run, on which cameras, and for how long."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import LocalPath, Versioned, Words, read_yaml, require_known
from ami_core.common.share import config_file
from ami_core.robot import Name, Robot
from ami_core.robot.fields import MinutesAndSeconds, radians

FIRST_REPORTING_SEED = 10_000
"""Demonstrations and tuning use the seeds below this one; results are reported on the others."""

MAX_RETRIES = 10

FACTORS = ("camera_pose", "floor_texture", "lighting", "object_appearance", "table_texture")
EVERYDAY_FACTORS = ("socket", "object_shape", "clutter", "sensor")
KNOWN_FACTORS = (*FACTORS, *EVERYDAY_FACTORS)
"""A factor's position here seeds its random draws, so new ones go at the end."""
CONDITIONS = ("none", *FACTORS, "all")
"""The conditions that trials run by default."""
KNOWN_CONDITIONS = (*CONDITIONS, *EVERYDAY_FACTORS, "everyday")
CHARGER_SCENES, CHARGER_FACTORS = ("unplug_charger", "unplug_lifelike"), ("socket", "object_shape", "clutter")
Level = Literal["mild", "hard"]


def _factors_in(names: tuple[str, ...]) -> tuple[str, ...]:
    require_known(names, KNOWN_CONDITIONS)
    groups = {"all": FACTORS, "everyday": EVERYDAY_FACTORS}
    return tuple(factor for factor in KNOWN_FACTORS if any(factor in groups.get(name, (name,)) for name in names))


def require_applicable(factors: tuple[str, ...], scene: str) -> None:
    """Refuse a factor that this simulated scene does not have."""
    if scene not in CHARGER_SCENES and (unfit := [factor for factor in factors if factor in CHARGER_FACTORS]):
        raise AmiError(
            f"the scene {scene} has no factor '{unfit[0]}'. Only {' and '.join(CHARGER_SCENES)} have "
            f"{', '.join(CHARGER_FACTORS)} and 'everyday'. Choose from: {', '.join(CONDITIONS)}, sensor."
        )


Factors = Annotated[Words, AfterValidator(_factors_in)]
"""Any of `KNOWN_CONDITIONS`, as the factors that they stand for."""


class Task(Versioned):
    name: Name
    cameras: Annotated[tuple[Name, ...], Field(min_length=1)]
    time_limit: Annotated[float, Field(gt=0, le=3600), MinutesAndSeconds] = 20.0
    bundle: LocalPath | None = None
    home: tuple[Annotated[float, radians(6.3)], ...] | None = None
    """Where this task starts, in place of the robot file's `arm.home`."""
    scene: Name = "unplug_charger"
    """What the simulator lays out. A real robot needs none."""

    def applied_to(self, robot: Robot) -> Robot:
        """The robot with this task's `home`, if it has one."""
        if self.home is None:
            return robot
        if len(self.home) != (joints := len(robot.arm.joints)):
            raise AmiError(f"the task {self.name}: home has {len(self.home)} angles, and the arm {joints} joints.")
        return robot.model_copy(update={"arm": robot.arm.model_copy(update={"home": self.home})})

    def bundle_folder(self, chosen: Path | None = None) -> Path:
        """The chosen bundle, or else this task's own."""
        if folder := chosen or self.bundle:
            return folder
        raise AmiError(f"the task {self.name} names no bundle. Add 'bundle:' to its file, or give bundle:=FOLDER.")


def load_task(name: str | Path = "unplug_charger") -> Task:
    """A shipped task by its name, or a task file by its path."""
    return read_yaml(config_file("task", str(name)), Task)
