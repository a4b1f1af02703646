"""Training methods. Each says what the loop minimises in each of its stages.

warm ─┬─ normal ─────┬─ mixing      dp ends at normal, invariant at invariant,
      └─ invariant ──┘              ami-soft and ami-hard at mixing
"""

from ami_tools.training.checkpoint import DISTIL, TUNE
from ami_tools.training.methods.ami import Ami
from ami_tools.training.methods.base import Method
from ami_tools.training.methods.distillation import Distillation
from ami_tools.training.methods.dp import DiffusionPolicy
from ami_tools.training.methods.fine_tuning import FineTuning
from ami_tools.training.methods.invariant import Invariant

METHODS: dict[str, type[Method]] = {
    "normal": DiffusionPolicy,
    "invariant": Invariant,
    "mixing": Ami,
    TUNE: FineTuning,
    DISTIL: Distillation,
}
"""By the last stage of the run."""
