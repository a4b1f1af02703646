"""The task file: what to run, on which cameras, and for how long."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ami_core.common.settings_files import LocalPath, Versioned, Words, require_known
from ami_core.robot import Name
from ami_core.robot.fields import MinutesAndSeconds, radians

FIRST_REPORTING_SEED = 10_000
"""Demonstrations and tuning use the seeds below this one; results are reported on the others."""

FACTORS = ("camera_pose", "floor_texture", "lighting", "object_appearance", "table_texture")
CONDITIONS = ("none", *FACTORS, "all")
Level = Literal["mild", "hard"]


def _factors_in(names: tuple[str, ...]) -> tuple[str, ...]:
    require_known(names, CONDITIONS)
    return tuple(factor for factor in FACTORS if factor in names or "all" in names)


Factors = Annotated[Words, AfterValidator(_factors_in)]
"""Any of `CONDITIONS`, as the factors that they stand for."""


class Task(Versioned):
    name: Name
    cameras: Annotated[tuple[Name, ...], Field(min_length=1)]
    time_limit: Annotated[float, Field(gt=0, le=3600), MinutesAndSeconds] = 20.0
    bundle: LocalPath | None = None
    home: tuple[Annotated[float, radians(6.3)], ...] | None = None
    """Where this task starts, in place of the robot file's `arm.home`."""
    scene: Name = "unplug_charger"
    """What the simulator lays out. A real robot needs none."""
