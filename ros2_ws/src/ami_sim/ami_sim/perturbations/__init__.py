"""Perturbations of the scene, which the policy is never told of. Each episode draws new values."""

from dataclasses import dataclass
from pathlib import Path

from ami_core.common.settings_files import Strict, validate
from ami_core.episodes.task import Factors, Level
from ami_sim.perturbations import textures

SCENERY = ("perturb", "level", "textures")
"""The launch arguments that choose a perturbation."""


class _Typed(Strict):
    perturb: Factors
    level: Level


@dataclass(frozen=True)
class Perturbation:
    factors: tuple[str, ...] = ()
    level: str = "hard"
    photos: Path | None = None
    """A folder of images that replace the procedural textures, at either level."""

    @classmethod
    def parse(cls, perturb: str, level: str = "hard") -> "Perturbation":
        """From the text of `--perturb` and `--level`."""
        typed = validate(_Typed, {"perturb": perturb or (), "level": level or "hard"}, "the options")
        return cls(typed.perturb, typed.level)

    def __post_init__(self) -> None:
        if self.photos:
            textures.load_photos(self.photos)
