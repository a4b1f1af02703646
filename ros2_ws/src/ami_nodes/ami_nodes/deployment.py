"""What the launch arguments stand for: the files that they name, each read once, and the folders for output."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ami_core.common.errors import AmiError, warn
from ami_core.common.settings_files import read_yaml
from ami_core.common.share import config_file
from ami_core.control.teleop.controls import Controls
from ami_core.episodes.task import Task, load_task
from ami_core.episodes.trials.live import open_log
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.plan import TrialPlan
from ami_core.episodes.turn import Turn
from ami_core.policy.bundle import Bundle
from ami_core.policy.compatibility import require_compatible
from ami_core.policy.monitor.baseline import SceneBaseline
from ami_core.policy.sources import open_bundle
from ami_core.robot import Robot, load_robot
from ami_nodes.arguments import REAL_SPEED, LaunchArguments


@dataclass(frozen=True)
class Deployment:
    arguments: LaunchArguments

    @cached_property
    def task(self) -> Task:
        return load_task(self.arguments.task)

    @cached_property
    def tasks(self) -> list[Task]:
        """The task of each of `bundles`: the launch's own, and then its skills."""
        if self.plan:
            return [self.task] * len(self.plan.policies)
        tasks = [self.task, *map(load_task, self.arguments.skills)]
        for name, count in Counter(task.name for task in tasks).items():
            if count > 1:
                raise AmiError(f"two tasks are named {name}. List in skills only others than task, and each once.")
        return tasks

    @cached_property
    def robot(self) -> Robot:
        """The robot file, with the task's home pose and any simulated delays."""
        arguments, robot = self.arguments, load_robot(self.arguments.robot)
        if not robot.simulated:
            _refuse_simulation(arguments)
        robot = self.task.applied_to(robot)
        return robot.with_delays(*arguments.delays) if arguments.delays and arguments.compensate else robot

    @cached_property
    def plan(self) -> TrialPlan | None:
        return read_yaml(self.arguments.plan, TrialPlan) if self.arguments.plan else None

    @cached_property
    def bundles(self) -> list[Bundle]:
        """Every policy of the trial plan, or else that of each task."""
        arguments = self.arguments
        if arguments.bundle and arguments.policy:
            raise AmiError("bundle and policy both name the task's policy. Leave one out.")
        if self.plan:
            return [open_bundle(folder, self.robot) for folder in self.plan.policies.values()]
        folders = [self.task.bundle_folder(arguments.bundle or arguments.policy)]
        return [open_bundle(each, self.robot) for each in (*folders, *map(Task.bundle_folder, self.tasks[1:]))]

    @cached_property
    def homes(self) -> list[tuple[float, ...]]:
        """Each task's home pose: its own, or else the robot file's."""
        robot = load_robot(self.arguments.robot)
        return [task.applied_to(robot).arm.home for task in self.tasks]

    @property
    def judge(self) -> str:
        return self.arguments.judge or ("physics" if self.robot.simulated else "policy")

    @cached_property
    def controls(self) -> list[Controls]:
        """The teleoperation inputs. The page's keys work beside any other, and in trials nobody steers."""
        names = () if self.arguments.plan else (self.arguments.input, "keyboard" * self.arguments.has_console)
        paths = dict.fromkeys(config_file("input", name) for name in names if name)
        controls = [read_yaml(path, Controls) for path in paths]
        if controls and self.arguments.input:
            controls[0].require_suits(self.robot)
        return controls

    @property
    def speed(self) -> float:
        return self.arguments.speed or (1.0 if self.robot.simulated else REAL_SPEED)

    @property
    def time_limit(self) -> float:
        """Seconds that an episode may last at this speed."""
        return self.time_limit_in(Turn(number=0))

    def speed_in(self, turn: Turn) -> float:
        return turn.speed or self.speed

    def time_limit_in(self, turn: Turn) -> float:
        return (turn.time_limit or self.tasks[turn.policy].time_limit) / self.speed_in(turn)

    @property
    def out_folder(self) -> Path:
        plan = self.arguments.plan
        return self.arguments.out or _data_home() / (Path("trials", plan.stem) if plan else self.task.name)

    @property
    def rollout_folder(self) -> Path | None:
        """None if roll-outs are not recorded."""
        arguments = self.arguments
        if arguments.plan:
            return arguments.record or self.out_folder / "rollouts"
        if arguments.record or self.robot.simulated or arguments.dry_run or "unrecorded" in arguments.allow:
            return arguments.record
        return _data_home() / "rollouts"

    def open_trial_log(self) -> Log:
        assert self.plan is not None
        return open_log(self.out_folder, self.plan, self.robot, self.task, self.speed)

    def require_compatible_bundles(self) -> None:
        """Refuse a bundle that does not suit the robot or the arguments."""
        arguments = self.arguments
        for bundle, _ in zip(self.bundles, self.homes, strict=True):
            require_compatible(bundle, self.robot, arguments.allow)
            if arguments.rate not in (None, bundle.spaces.rate):
                raise AmiError(
                    f"rate is {arguments.rate:g} Hz, and {bundle.folder} was trained at {bundle.spaces.rate:g} Hz. "
                    "Leave rate out. To move more slowly, set speed."
                )
            if arguments.realign or arguments.monitor == "hold":
                SceneBaseline.of(bundle, bundle.spaces.lead_camera)


def _refuse_simulation(arguments: LaunchArguments) -> None:
    for name in ("autostart", "delays", "perturb", "textures", "video", "window"):
        if getattr(arguments, name):
            raise AmiError(
                f"'{name}' is for simulation, and {arguments.robot} is a real robot, which moves only after its "
                "start service is called. Leave the argument out."
            )
    if arguments.judge == "physics":
        raise AmiError(f"judge:=physics is for simulation, and {arguments.robot} is a real robot. Leave it out.")
    for name in ("compensate", "episodes", "level"):
        if getattr(arguments, name) != LaunchArguments.model_fields[name].default:
            warn(f"'{name}' has no effect, because it is for simulation, and {arguments.robot} is a real robot.")


def _data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "ami"
