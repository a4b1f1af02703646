"""The plan file of trials that a person runs: the policies, and what to set up between them."""

import math
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from ami_core.common.settings_files import LocalPath, Strict, Versioned
from ami_core.common.yaml_text import Spelled, as_label
from ami_core.episodes.task import FIRST_REPORTING_SEED, Factors, Level
from ami_core.episodes.trials.study import MAX_CONDITIONS, MAX_PLACEMENTS, MAX_POLICIES, Condition, Label


def _names_as_text(mapping: Any) -> Any:
    """YAML reads the names on, off and 500 as booleans and a number."""
    if not isinstance(mapping, dict):
        return mapping
    named = {as_label(key): value for key, value in mapping.items()}
    if len(named) < len(mapping):
        raise ValueError("a name is given twice, in two spellings. Keep one")
    return named


Named = BeforeValidator(_names_as_text)


class Setting(Strict):
    setup: Annotated[str, Field(max_length=1000)]
    """What the page tells the operator to do."""
    perturb: Factors = ()
    """What the simulator does in the operator's place."""


_Setting = Annotated[
    Setting, BeforeValidator(lambda text: {"setup": text} if isinstance(text, str | Spelled) else text)
]
_Settings = Annotated[dict[Label, _Setting], Named, Field(min_length=1)]


class TrialPlan(Versioned):
    policies: Annotated[dict[Label, LocalPath], Named, Field(min_length=1, max_length=MAX_POLICIES)]
    factors: Annotated[dict[Label, _Settings], Named, Field(min_length=1)]
    placements: Annotated[int, Field(ge=1, le=MAX_PLACEMENTS)] = 10
    level: Level = "hard"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = FIRST_REPORTING_SEED

    @model_validator(mode="after")
    def _not_too_many(self) -> "TrialPlan":
        if (count := math.prod(map(len, self.factors.values()))) > MAX_CONDITIONS:
            raise ValueError(f"the factors make {count} conditions, and the limit is {MAX_CONDITIONS}. Split the plan")
        return self

    def conditions(self) -> tuple[Condition, ...]:
        """Every combination of the factors' settings. The first factor changes least often."""
        choices = [[(factor, *item) for item in settings.items()] for factor, settings in self.factors.items()]
        return tuple(
            Condition(
                name=", ".join(f"{factor}: {name}" for factor, name, _ in chosen),
                level=self.level,
                factors=tuple(dict.fromkeys(change for *_, setting in chosen for change in setting.perturb)),
                setup=tuple(f"{factor}: {setting.setup}" for factor, _, setting in chosen),
            )
            for chosen in product(*choices)
        )
