"""The message on `ami/turn`, by which the operator page or the task server says what the other nodes run next."""

from typing import Annotated

from pydantic import Field

from ami_core.common.settings_files import Strict

SLOWEST = 0.05
"""The least share of the demonstrated speed at which a policy may run."""


class Turn(Strict):
    number: int
    """It changes with each turn. A node's state repeats it once the node has taken the turn up."""
    policy: int = 0
    """An index into the trial plan's policies, or else into the launch's tasks."""
    speed: Annotated[float, Field(ge=SLOWEST, le=1)] | None = None
    time_limit: Annotated[float, Field(gt=0, le=3600)] | None = None
    """In seconds at full speed. This and `speed` are a goal's own, in place of the launch's."""
    seed: int = 0
    """In trials, this and the next two are the scene that the simulator lays out."""
    factors: tuple[str, ...] = ()
    level: str = "hard"
