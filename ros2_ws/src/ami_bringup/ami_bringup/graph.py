"""Each node graph, described once as data. Launch files and `ami run` start the same processes from it."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ami_bringup.network import environment_for
from ami_core.common.errors import AmiError, UnknownName
from ami_core.episodes.task import require_applicable
from ami_core.policy.providers import require_available
from ami_core.policy.spaces import Spaces
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.calibration import frame_size, lens_for, load_mask
from ami_nodes.arguments import NODES, LaunchArguments
from ami_nodes.deployment import Deployment
from ami_nodes.params_file import with_params_file
from ami_nodes.skills.availability import has_interfaces, require_interfaces

GRAPHS: dict[str, dict[str, str]] = {
    "unplug_charger": {"task": "unplug_charger"},
    "open_ricecooker": {"task": "open_ricecooker"},
    "policy": {"task": ""},
    "perturbation_trials": {},
    "teleop_record": {"input": "gamepad", "seed": "0"},
}
"""Each graph's own defaults for the launch arguments."""
OPERATOR = {"operator": "true"}
"""Tells a node that no policy runs."""


@dataclass(frozen=True)
class Process:
    name: str
    module: str
    parameters: dict[str, str] = field(default_factory=dict)
    essential: bool = True
    """When an essential process ends, the whole graph does."""
    interactive: bool = False
    """It reads the terminal."""


@dataclass(frozen=True)
class Graph:
    arguments: LaunchArguments
    processes: tuple[Process, ...]
    environment: dict[str, str]

    def ros_arguments(self, process: Process) -> list[str]:
        """Every value is quoted, so that ROS reads it as the text that it is."""
        given = {name: text for name, text in self.arguments.as_text().items() if text} | process.parameters
        words = ["--log-level", f"{self._logger(process)}:={self.arguments.log_level}"]
        for name, text in given.items():
            words += ["-p", f"{name}:={json.dumps(text, ensure_ascii=False)}"]
        return words

    def command(self, process: Process) -> list[str]:
        naming = ["-r", f"__node:={process.name}", "-r", f"__ns:={self.namespace}"]
        return [sys.executable, "-m", process.module, "--ros-args", *naming, *self.ros_arguments(process)]

    @property
    def namespace(self) -> str:
        return "/" + self.arguments.namespace.lstrip("/")

    def whereabouts(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items() if name[:4] == "ROS_" and value]
        return f"To reach this graph from another terminal: export {' '.join(settings)}"

    def _logger(self, process: Process) -> str:
        return f"{self.namespace}/{process.name}".strip("/").replace("/", ".")


def defaults(name: str) -> dict[str, str]:
    """A graph's launch arguments with their default values."""
    if name not in GRAPHS:
        raise UnknownName("graph", name, GRAPHS)
    return LaunchArguments().as_text() | GRAPHS[name]


def describe(name: str, typed: Mapping[str, str]) -> Graph:
    """Check everything that can be checked before a process starts, and list the processes."""
    given, typed = defaults(name), with_params_file(typed)
    given |= {argument: text for argument, text in typed.items() if text != "" or argument not in given}
    if not given["task"]:
        raise AmiError(f"the graph '{name}' needs task:=FILE. docs/own-task.md shows such a file.")
    arguments = LaunchArguments.parse(given)
    deployment = Deployment(arguments)
    robot = deployment.robot
    if not robot.arm.urdf_topic:
        Kinematics(robot.arm)
    if robot.simulated:
        planned = deployment.plan.conditions() if deployment.plan else ()
        for factors in (arguments.perturb, *(condition.factors for condition in planned)):
            require_applicable(factors, deployment.task.scene)
    _require_plan(name, deployment)
    spaces = [] if name == "teleop_record" else _policy_spaces(deployment)
    groups = _groups(deployment, spaces)
    processes = [process for group in groups if group in (arguments.nodes or groups) for process in groups[group]]
    if not processes:
        raise AmiError(f"nodes:={','.join(arguments.nodes)} leaves nothing to start for this robot. Name others.")
    if arguments.nodes and robot.simulated and arguments.domain is None:
        raise AmiError("the parts of a split simulation must share a domain. Give each the same domain:=N.")
    if arguments.dry_run and _has_display() and arguments.window is not False and shutil.which("rviz2"):
        processes.append(Process("rviz", "ami_bringup.rviz", {"frame": robot.arm.base_frame}, essential=False))
    if not spaces:
        processes = [replace(process, parameters=process.parameters | OPERATOR) for process in processes]
    takes_whole_frames = bool(groups["teleop"] or groups["console"])
    return Graph(arguments, tuple(processes), environment_for(robot, spaces, arguments.domain, takes_whole_frames))


def failure(name: str, status: int) -> str | None:
    """What to tell the user when an essential process has ended. Only the simulator ends a run as planned."""
    if (name, status) == ("simulator", 0):
        return None
    how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
    return f"the {name} node {how}, so the run was stopped."


def _require_plan(name: str, deployment: Deployment) -> None:
    arguments = deployment.arguments
    if (name == "perturbation_trials") != bool(arguments.plan):
        raise AmiError("perturbation_trials needs plan:=FILE, and no other graph takes one. See docs/trials.md.")
    if arguments.plan:
        decided = ("bundle", "policy", "skills", "judge", "perturb", "input", "dry_run", "realign")
        if given := [word for word in decided if getattr(arguments, word)]:
            raise AmiError(f"'{given[0]}' has no place in trials: the plan decides what runs. Leave it out.")
        log = deployment.open_trial_log()
        if "console" in (arguments.nodes or NODES):
            log.create()  # Before the recorder puts its own folder there.


def _policy_spaces(deployment: Deployment) -> list[Spaces]:
    deployment.require_compatible_bundles()
    if {"policy", "depth"} & set(deployment.arguments.nodes or NODES):
        require_available(deployment.arguments.provider)
    return [bundle.spaces for bundle in deployment.bundles]


def _groups(deployment: Deployment, spaces: list[Spaces]) -> dict[str, list[Process]]:
    """The processes, by the names that the `nodes` argument takes."""

    def node(name: str, wanted: object = True, module: str = "") -> list[Process]:
        return [Process(name, f"ami_nodes.{module or name}")] if wanted else []

    arguments, robot = deployment.arguments, deployment.robot
    if arguments.dry_run and not spaces:
        raise AmiError("dry_run shows a policy's plan, and this graph has no policy. Leave it out.")
    steered = bool(deployment.controls) and not arguments.dry_run
    seen = [name for each in spaces for name in each.cameras]
    cameras = dict.fromkeys([*seen, *(deployment.task.cameras if steered else ())])
    for name in cameras:
        camera = robot.camera(name)
        lens_for(camera, *frame_size(camera))
        load_mask(camera)
    estimated = dict.fromkeys(c for each in spaces if each.depth and each.depth.sha256 for c in each.depth.cameras)
    return {
        "executor": node("preview" if arguments.dry_run else "executor")
        + node("task_server", _serves_goals(deployment, spaces), "skills.server"),
        "policy": node("policy", spaces),
        "camera": [Process(f"camera_{name}", "ami_nodes.camera", {"camera": name}) for name in cameras],
        "depth": [Process(f"depth_{name}", "ami_nodes.depth", {"camera": name}) for name in estimated],
        "recorder": node("recorder", spaces and deployment.rollout_folder, "rollout_recorder")
        + node("scribe", steered, "demonstration_recorder"),
        "teleop": node("teleop", steered),
        "console": [Process("console", "ami_nodes.console.node")] if arguments.has_console else [],
        "simulator": _simulation(arguments, robot),
    }


def _serves_goals(deployment: Deployment, spaces: list[Spaces]) -> bool:
    """Goals need a policy and an arm that nothing else starts."""
    arguments = deployment.arguments
    starts_itself = deployment.robot.simulated and arguments.autostart is not False
    is_free = bool(spaces) and not (arguments.plan or arguments.dry_run or starts_itself)
    if arguments.skills:
        if not is_free:
            raise AmiError(
                "skills are run by goals of ami/run_task, which this launch does not serve. It takes a policy, "
                "no dry_run and, in simulation, autostart:=false."
            )
        require_interfaces()
    return is_free and has_interfaces()


def describe_probe(arguments: LaunchArguments, probe: Process, moves: bool = False) -> Graph:
    """A tool that looks at the robot with no policy, and moves it, if at all, through an executor."""
    robot, processes = Deployment(arguments).robot, [probe]
    if moves:
        processes.append(Process("executor", "ami_nodes.executor", OPERATOR))
    if robot.simulated:
        processes.append(Process("simulator", "ami_nodes.simulator.node", OPERATOR))
    return Graph(arguments, tuple(processes), environment_for(robot, [], arguments.domain))


def _has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _simulation(arguments: LaunchArguments, robot: Robot) -> list[Process]:
    if not robot.simulated:
        return []
    processes = [Process("simulator", "ami_nodes.simulator.node")]
    if arguments.video:
        processes.append(Process("video", "ami_nodes.simulator.film"))
    display = _has_display()
    if arguments.window and not display:
        raise AmiError("window is true, and there is no display. Leave it out, and film the run with video:=FILE.mp4")
    if display and arguments.window is not False:
        processes.append(Process("window", "ami_nodes.simulator.window", essential=False))
    return processes
