"""The launch arguments. Launch files, `ami run` and the nodes' parameters all read them through here."""

import os
import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from ami_core.common.coercion import Listed
from ami_core.common.errors import AmiError, UnknownName, warn
from ami_core.common.settings_files import LocalPath, Strict, Words, read_yaml, require_known, validate
from ami_core.common.share import config_file
from ami_core.control.teleop.controls import Controls
from ami_core.episodes.task import FACTORS, FIRST_REPORTING_SEED, Factors, Level, Task
from ami_core.episodes.trials.plan import TrialPlan
from ami_core.policy.bundle import Bundle
from ami_core.robot import Robot
from ami_core.robot.fields import seconds

REAL_SPEED = 0.3
OVERRIDES = ("simulated_bundle", "other_gripper", "other_tcp", "far_start", "recorded_camera", "unrecorded")
NODES = ("executor", "policy", "camera", "depth", "recorder", "teleop", "console", "simulator")
VIDEO_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}

_NAMESPACE = r"^(/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*)?$"
_lower = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


class Options(Strict):
    robot: str = Field("sim", description="A shipped robot's name, or a robot file.")
    task: str = Field("unplug_charger", description="A shipped task's name, or a task file.")
    bundle: LocalPath | None = Field(None, description="The policy's folder. By default, the task's.")
    provider: Annotated[str, _lower] = Field("auto", description="tensorrt, cuda, cpu, or the first that works.")
    rate: float | None = Field(None, gt=0, description="The control rate you expect. Another bundle is refused.")
    speed: float | None = Field(
        None, ge=0.05, le=1, description=f"Stretches the policy's time: 1 in simulation, {REAL_SPEED} on a robot."
    )
    allow: Words = Field((), description=f"Checks to override on a real robot: {', '.join(OVERRIDES)}.")
    monitor: Annotated[Literal["warn", "hold"], _lower] = Field(
        "warn", description="When the scene is unlike the demonstrations: warn, or hold the arm."
    )
    realign: bool = Field(False, description="Estimate a bumped camera mount from the first image, and undo it.")
    dry_run: bool = Field(False, description="Show what the arm would do, in RViz, and command nothing.")
    nodes: Words = Field((), description=f"Start only these here, and the others on another host: {', '.join(NODES)}.")
    record: LocalPath | None = Field(
        None, description="The folder for roll-outs. A real robot's go to ~/.local/share/ami/rollouts by default."
    )
    record_budget: float = Field(20, ge=0.01, description="Gigabytes of roll-outs to keep. The oldest go first.")
    input: str = Field("", description="gamepad, spacemouse, keyboard or an input file. With a policy, it takes over.")
    out: LocalPath | None = Field(
        None, description="The folder for demonstrations, corrections or trials. By default, in ~/.local/share/ami."
    )
    plan: LocalPath | None = Field(None, description="The plan file of perturbation trials.")
    console: bool = Field(False, description="Serve the operator page.")
    console_host: IPv4Address = Field(IPv4Address("127.0.0.1"), description="Any other address needs the token.")
    console_port: int = Field(8750, ge=0, le=65535, description="0 takes a free one.")
    namespace: str = Field("", pattern=_NAMESPACE, max_length=200, description="For ami's own topics.")
    log_level: Literal["debug", "info", "warn", "error"] = Field("info", description="debug, info, warn or error.")
    domain: int | None = Field(
        None, ge=0, le=232, description="The ROS domain. By default a free one in simulation, else ROS_DOMAIN_ID."
    )
    report: LocalPath | None = Field(None, description="A folder in which each node leaves its figures as JSON.")

    episodes: int = Field(3, ge=0, description="Simulation: how many episodes to run. 0 runs until Ctrl-C.")
    seed: int = Field(FIRST_REPORTING_SEED, ge=0, lt=2**32, description="The first episode's seed.")
    perturb: Factors = Field((), description=f"Simulation: none, all, or any of {', '.join(FACTORS)}.")
    level: Level = Field("hard", description="Simulation: mild or hard.")
    textures: LocalPath | None = Field(None, description="Simulation: a folder of photos for the texture factors.")
    delays: Annotated[tuple[Annotated[float, Field(ge=0), seconds(0.5)], ...], Listed] = Field(
        (), description="Simulation: seconds of delay to add to the camera, the arm and the gripper."
    )
    compensate: bool = Field(True, description="Simulation: add those delays to the robot file's latencies too.")
    autostart: bool | None = Field(None, description="Simulation: false waits for the start service.")
    window: bool | None = Field(None, description="Simulation: show it. By default, wherever there is a display.")
    video: LocalPath | None = Field(None, description="Simulation: film it into this .mp4 or .avi file.")

    @field_validator("allow")
    @classmethod
    def _known_overrides(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return require_known(names, OVERRIDES)

    @field_validator("nodes")
    @classmethod
    def _known_nodes(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return require_known(names, NODES)

    @field_validator("delays")
    @classmethod
    def _three_delays(cls, delays: tuple[float, ...]) -> tuple[float, ...]:
        if len(delays) not in (0, 3):
            raise ValueError("give three, for the camera, the arm and the gripper, such as 0.17,0.1,0.1")
        return delays

    @field_validator("video")
    @classmethod
    def _known_container(cls, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in VIDEO_CODECS:
            raise ValueError(f"'{path.name}' must end in {' or '.join(VIDEO_CODECS)}")
        return path

    @field_validator("*")
    @classmethod
    def _fits_a_parameter(cls, value: Any) -> Any:
        if re.search("[\ud800-\udfff]", text := _text(value)):
            raise ValueError(f"{text!a} has a name that is not UTF-8, which ROS cannot pass on. Rename it")
        return value

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Options":
        """From text, as it is typed. An empty value stands for the default."""
        for name in given:
            if name not in cls.model_fields:
                raise UnknownName("launch argument", name, cls.model_fields)
        return validate(cls, {name: value for name, value in given.items() if value != ""}, "launch arguments")

    def as_text(self) -> dict[str, str]:
        """The inverse of `parse`."""
        return {name: _text(getattr(self, name)) for name in type(self).model_fields}

    def load_robot(self) -> Robot:
        robot = read_yaml(config_file("robot", self.robot), Robot)
        for name in () if robot.simulated else ("autostart", "delays", "perturb", "textures", "video", "window"):
            if getattr(self, name):
                raise AmiError(
                    f"'{name}' is for simulation, and {self.robot} is a real robot, which moves only after its "
                    "start service is called. Leave the argument out."
                )
        for name in () if robot.simulated else ("compensate", "episodes", "level"):
            if getattr(self, name) != type(self).model_fields[name].default:
                warn(f"'{name}' has no effect, because it is for simulation, and {self.robot} is a real robot.")
        if (home := self.load_task().home) is not None:
            if len(home) != len(robot.arm.joints):
                raise AmiError(f"{self.task}: home has {len(home)} angles, and the arm {len(robot.arm.joints)} joints.")
            robot = robot.model_copy(update={"arm": robot.arm.model_copy(update={"home": home})})
        return robot.with_delays(*self.delays) if self.delays and self.compensate else robot

    def record_folder(self, robot: Robot) -> Path | None:
        if self.plan:
            return self.record or self.out_folder() / "rollouts"
        if self.record or robot.simulated or self.dry_run or "unrecorded" in self.allow:
            return self.record
        return _data_home() / "rollouts"

    def out_folder(self) -> Path:
        return self.out or _data_home() / (Path("trials", self.plan.stem) if self.plan else self.load_task().name)

    @property
    def has_console(self) -> bool:
        return self.console or bool(self.plan) or self.input.lower() == "keyboard"

    def load_controls(self) -> list[Controls]:
        """The page's keys work beside any other input. In trials nobody steers."""
        if self.plan:
            return []
        names = dict.fromkeys(filter(None, (self.input, "keyboard" * self.has_console)))
        return [read_yaml(path, Controls) for path in dict.fromkeys(config_file("input", name) for name in names)]

    def load_task(self) -> Task:
        return read_yaml(config_file("task", self.task), Task)

    def load_plan(self) -> TrialPlan | None:
        return read_yaml(self.plan, TrialPlan) if self.plan else None

    def open_bundles(self) -> list[Bundle]:
        """Every policy of a plan, or else the one."""
        plan = self.load_plan()
        return [Bundle.open(folder) for folder in (plan.policies.values() if plan else [self.bundle_folder()])]

    def bundle_folder(self) -> Path:
        if folder := self.bundle or self.load_task().bundle:
            return folder
        raise AmiError(f"{self.task} names no bundle. Add 'bundle:' to it, or give bundle:=FOLDER.")

    def speed_on(self, robot: Robot) -> float:
        return self.speed or (1.0 if robot.simulated else REAL_SPEED)


def _data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "ami"


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
