"""Fine-tuning: every weight of a trained policy learns on new episodes, and its normalisation stays."""

from ami_tools.training.methods.ami import MixingLoss
from ami_tools.training.methods.base import Method, StagePlan
from ami_tools.training.methods.dp import ImitationLoss


class FineTuning(Method):
    def plan(self, stage: str) -> StagePlan:
        assert self.parent is not None
        settings, network = self.settings, self.parent.policy()
        objective = MixingLoss(network, settings) if settings.mixes else ImitationLoss(network, settings.loss)
        return StagePlan(objective, self.image_batches(stage), settings.fine_tuning.tune_steps)
