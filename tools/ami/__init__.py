"""ami's public Python API. docs/python-api.md describes it, and examples/ has whole programs.

    policy = ami.load_policy("models/unplug_charger")
    chunk = policy.predict({"wrist": frame}, {"tcp_pose": pose, "gripper_width": 0.085})
    chunk.times, chunk.poses, chunk.widths

Units are metres, radians and seconds. Poses are 4×4 matrices in the robot's base frame, and images are uint8 RGB.
Bad input raises `AmiError`. Each name is imported when it is first used: only `run_task` needs ROS, and only `learn`,
`train`, `distill` and `export` need torch. Every other module of ami is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any, NoReturn

from ami_core.common.errors import AmiError as AmiError

_EXPORTS = {
    "ami._datasets": ("read_episodes",),
    "ami_core.episodes.environment": ("Environment", "run_episode"),
    "ami_core.episodes.judge": ("OutcomeJudge", "Verdict"),
    "ami_core.episodes.runner": ("EpisodeResult", "EpisodeRunner"),
    "ami_core.policy.history": ("ObservationHistory",),
    "ami_core.policy.interface": ("ActionChunk", "Observation", "Policy", "PolicySpec"),
    "ami_core.policy.predictor": ("Prediction", "Predictor", "load_policy"),
    "ami_nodes.skills.client": ("TaskFeedback", "TaskResult", "run_task"),
    "ami_tools.data.episodes.episode": ("Episode",),
    "ami_tools.evaluation.demonstrations": ("record_demonstrations",),
    "ami_tools.evaluation.environments.environment": ("GymnasiumEnvironment",),
    "ami_tools.evaluation.environments.task": ("GymnasiumTask",),
    "ami_tools.evaluation.trials.evaluate": ("evaluate",),
    "ami_tools.learn.command": ("learn",),
    "ami_tools.training.commands": ("distill", "export", "train"),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(["AmiError", *_MODULES])


def __dir__() -> list[str]:
    return __all__


def _load(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ami' has no attribute '{name}'")
    from ami_tools.cli.common import require_learning, require_runtime

    try:
        (
            require_learning
            if _MODULES[name].startswith(("ami_tools.learn", "ami_tools.training"))
            else require_runtime
        )()
    except AmiError as error:
        return _unavailable(str(error).replace("this command", f"ami.{name}"))
    return getattr(importlib.import_module(_MODULES[name]), name)


def _unavailable(message: str) -> Any:
    """A function that raises when it is called. Raising when it is looked up would break help(ami) on a robot."""

    def unavailable(*_: Any, **__: Any) -> NoReturn:
        raise AmiError(message)

    return unavailable


if TYPE_CHECKING:
    from ami._datasets import read_episodes as read_episodes
    from ami_core.episodes.environment import Environment as Environment
    from ami_core.episodes.environment import run_episode as run_episode
    from ami_core.episodes.judge import OutcomeJudge as OutcomeJudge
    from ami_core.episodes.judge import Verdict as Verdict
    from ami_core.episodes.runner import EpisodeResult as EpisodeResult
    from ami_core.episodes.runner import EpisodeRunner as EpisodeRunner
    from ami_core.policy.history import ObservationHistory as ObservationHistory
    from ami_core.policy.interface import ActionChunk as ActionChunk
    from ami_core.policy.interface import Observation as Observation
    from ami_core.policy.interface import Policy as Policy
    from ami_core.policy.interface import PolicySpec as PolicySpec
    from ami_core.policy.predictor import Prediction as Prediction
    from ami_core.policy.predictor import Predictor as Predictor
    from ami_core.policy.predictor import load_policy as load_policy
    from ami_nodes.skills.client import TaskFeedback as TaskFeedback
    from ami_nodes.skills.client import TaskResult as TaskResult
    from ami_nodes.skills.client import run_task as run_task
    from ami_tools.data.episodes.episode import Episode as Episode
    from ami_tools.evaluation.demonstrations import record_demonstrations as record_demonstrations
    from ami_tools.evaluation.environments.environment import GymnasiumEnvironment as GymnasiumEnvironment
    from ami_tools.evaluation.environments.task import GymnasiumTask as GymnasiumTask
    from ami_tools.evaluation.trials.evaluate import evaluate as evaluate
    from ami_tools.learn.command import learn as learn
    from ami_tools.training.commands import distill as distill
    from ami_tools.training.commands import export as export
    from ami_tools.training.commands import train as train
else:
    __getattr__ = _load
