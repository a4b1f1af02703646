"""The kinds of value that a robot file holds, each with the check that catches a wrong unit."""

import re
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from ami_core.common import poses
from ami_core.common.settings_files import Strict, Vector3

MAX_SIDE = 8192
"""The largest width or height of an image, in pixels."""


def _require_metres(values: Vector3, largest: float) -> Vector3:
    if max(map(abs, values)) > largest:
        raise ValueError(f"{list(values)} reaches past {largest:g} m. Give metres, not millimetres")
    return values


def _require_unit(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if abs(np.linalg.norm(quaternion) - 1) > 1e-3:
        raise ValueError(f"its length is {np.linalg.norm(quaternion):.3f}. Give a unit quaternion, x y z w")
    return quaternion


def _at_most(value: float, largest: float, unit: str, advice: str) -> float:
    if abs(value) > largest:
        raise ValueError(f"{value:g} is past {largest:g} {unit}. {advice}")
    return value


def metres(largest: float, unit: str = "m") -> AfterValidator:
    return AfterValidator(partial(_at_most, largest=largest, unit=unit, advice="Give metres, not millimetres"))


def radians(largest: float, unit: str = "rad") -> AfterValidator:
    return AfterValidator(partial(_at_most, largest=largest, unit=unit, advice="Give radians, not degrees"))


def seconds(largest: float) -> WrapValidator:
    """A minute and a half may be typed as 1:30."""
    at_most = partial(_at_most, largest=largest, unit="s", advice="Give seconds, not milliseconds")
    return WrapValidator(lambda value, validate: at_most(validate(_to_seconds(value))))


def _to_seconds(value: Any) -> Any:
    found = re.fullmatch(r"(?:(\d{1,2}):)?(\d{1,2}):([0-5]?\d(?:\.\d*)?)", value) if isinstance(value, str) else None
    return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3]) if found else value


MinutesAndSeconds = BeforeValidator(_to_seconds)
"""For a time that may be long enough to be typed as 1:30."""
Latency = Annotated[float, Field(ge=0), seconds(1)]
Topic = Annotated[str, Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]
Side = Annotated[int, Field(ge=8, le=MAX_SIDE)]
ToolLength = Annotated[float, Field(gt=0), metres(0.5)]
Quaternion = Annotated[tuple[float, float, float, float], AfterValidator(_require_unit)]
ToolPoint = Annotated[Vector3, AfterValidator(partial(_require_metres, largest=1))]
CellPoint = Annotated[Vector3, AfterValidator(partial(_require_metres, largest=5))]


class Placement(Strict):
    """A pose in the flange's frame."""

    position: ToolPoint
    quaternion: Quaternion = (0, 0, 0, 1)

    @classmethod
    def of(cls, pose: np.ndarray) -> "Placement":
        return cls(position=pose[:3, 3].round(5).tolist(), quaternion=poses.quaternion_of(pose).round(6).tolist())

    def matrix(self) -> np.ndarray:
        return poses.from_quaternion(self.position, self.quaternion)
