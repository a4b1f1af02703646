"""The only place where these tests reach past the public surface. Change it when a module moves, and nothing else."""

from ami_bringup.network import claim_domain, release_domains
from ami_core.common.settings_files import read_yaml
from ami_core.control.teleop.controls import Controls
from ami_core.episodes.task import Task
from ami_core.episodes.trials.plan import TrialPlan
from ami_core.robot import Robot
from ami_tools.data.mapping import DataMap
from ami_tools.evaluation.trials.suite import Suite

__all__ = ["claim_domain", "read_settings", "release_domains"]

KINDS = {"robot": Robot, "task": Task, "input": Controls, "map": DataMap, "suite": Suite, "plan": TrialPlan}


def read_settings(kind, path):
    """What ami understood of a settings file, as plain data under the file's own keys."""
    return read_yaml(path, KINDS[kind]).model_dump(mode="json", by_alias=True)
