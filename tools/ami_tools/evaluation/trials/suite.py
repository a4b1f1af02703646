"""A suite: the conditions that `ami trials run` puts every policy in, from a file or from its options."""

from typing import Annotated

from pydantic import Field, field_validator, model_validator

from ami_core.common.coercion import Listed
from ami_core.common.settings_files import LocalPath, Strict, Versioned, Words, require_known
from ami_core.episodes.task import CONDITIONS, FIRST_REPORTING_SEED, KNOWN_CONDITIONS, Factors, Level
from ami_core.episodes.trials.plan import Named
from ami_core.episodes.trials.study import MAX_CONDITIONS, MAX_EPISODES, Condition, Label
from ami_sim.perturbations import Perturbation, textures

TEXTURED = {"floor_texture", "table_texture"}
UNTEXTURED = "neither floor_texture nor table_texture is among the factors"


class Mixture(Strict):
    factors: Factors
    level: Level = "hard"
    textures: LocalPath | None = None

    def idle_keys(self) -> dict[str, str]:
        return {} if TEXTURED & set(self.factors) else {"textures": UNTEXTURED}


class Suite(Versioned):
    task: str | None = None
    factors: Words = CONDITIONS
    level: Annotated[tuple[Level, ...], Listed, Field(min_length=1)] = ("hard",)
    textures: LocalPath | None = None
    conditions: Annotated[dict[Label, Mixture], Named, Field(max_length=MAX_CONDITIONS)] = Field(default_factory=dict)
    """The user's own, beside `factors`."""
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] = 20
    seed: Annotated[int, Field(ge=0, lt=2**31)] = FIRST_REPORTING_SEED

    @field_validator("factors")
    @classmethod
    def _known_factors(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(require_known(names, KNOWN_CONDITIONS)))

    @model_validator(mode="after")
    def _has_conditions(self) -> "Suite":
        if taken := self.conditions.keys() & {*CONDITIONS, *self.factors}:
            raise ValueError(f"'{taken.pop()}' is a factor's name. Give your own condition another")
        if not (self.factors or self.conditions):
            raise ValueError(f"there is nothing to run. Give some factors: {', '.join(KNOWN_CONDITIONS)}")
        return self

    def idle_keys(self) -> dict[str, str]:
        if not self.factors:
            return dict.fromkeys(("level", "textures"), "it is for 'factors', and each of 'conditions' has its own")
        return {} if {*TEXTURED, "all"} & set(self.factors) else {"textures": UNTEXTURED}

    def perturbations(self, all_factors: tuple[str, ...] = ()) -> dict[Condition, Perturbation]:
        """The unperturbed scene comes once, however many levels there are. `all_factors` redefines "all"."""
        groups = {"all": all_factors or ("all",)}
        mixtures = [
            (name, Mixture(factors=groups.get(name, (name,)), level=level, textures=self.textures))
            for name in self.factors
            for level in (self.level[:1] if name == "none" else self.level)
        ]
        found = {}
        for name, mixture in (*mixtures, *self.conditions.items()):
            seen = textures.fingerprint(mixture.textures) if mixture.textures else None
            photos = mixture.textures if TEXTURED & set(mixture.factors) else None
            condition = Condition(
                name=name, level=mixture.level, factors=mixture.factors, textures=seen if photos else None
            )
            found[condition] = Perturbation(mixture.factors, mixture.level, photos)
        return found
