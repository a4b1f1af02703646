"""The launch arguments, grouped by what they configure. Launch files, `ami run` and node parameters share them."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from ami_core.common.coercion import Listed
from ami_core.common.errors import UnknownName
from ami_core.common.settings_files import LocalPath, Strict, Words, require_known, validate
from ami_core.episodes.task import FIRST_REPORTING_SEED, KNOWN_CONDITIONS, Factors, Level
from ami_core.episodes.turn import SLOWEST
from ami_core.robot.fields import seconds

REAL_SPEED = 0.3
MAX_SKILLS = 16
OVERRIDES = ("simulated_bundle", "other_gripper", "other_tcp", "far_start", "recorded_camera", "unrecorded")
NODES = ("executor", "policy", "camera", "depth", "recorder", "teleop", "console", "simulator")
VIDEO_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}

_NAMESPACE = r"^(/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*)?$"
_lower = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
_Self = TypeVar("_Self", bound="Arguments")


class Arguments(Strict):
    """Typed launch arguments, which travel between processes as text."""

    @classmethod
    def parse(cls: type[_Self], given: Mapping[str, Any]) -> _Self:
        """Read them as they are typed. An empty value stands for the default."""
        for name in given:
            if name not in cls.model_fields:
                raise UnknownName("launch argument", name, cls.model_fields)
        return validate(cls, {name: value for name, value in given.items() if value != ""}, "launch arguments")

    def as_text(self) -> dict[str, str]:
        """The inverse of `parse`."""
        return {name: _text(value) for name, value in self}

    @field_validator("*")
    @classmethod
    def _fits_a_parameter(cls, value: Any) -> Any:
        if re.search("[\ud800-\udfff]", text := _text(value)):
            raise ValueError(f"{text!a} has a name that is not UTF-8, which ROS cannot pass on. Rename it")
        return value


class CellArguments(Arguments):
    """The robot and the task."""

    robot: str = Field("sim", description="A shipped robot's name, or a robot file.")
    task: str = Field("unplug_charger", description="A shipped task's name, or a task file.")
    skills: Annotated[tuple[str, ...], Field(max_length=MAX_SKILLS)] = Field(
        (), description="Further tasks, with commas between them, that goals of ami/run_task may name."
    )
    allow: Annotated[Words, AfterValidator(lambda names: require_known(names, OVERRIDES))] = Field(
        (), description=f"Checks to override on a real robot: {', '.join(OVERRIDES)}."
    )
    dry_run: bool = Field(False, description="Show in RViz what the arm would do, and command nothing.")


class PolicyArguments(Arguments):
    """The policy and how it runs."""

    bundle: LocalPath | None = Field(None, description="The policy's folder. By default, the one in the task file.")
    policy: LocalPath | None = Field(None, description="In place of a bundle: the file of a policy on a server.")
    provider: Annotated[str, _lower] = Field(
        "auto", description="ONNX Runtime's execution provider: tensorrt, cuda, cpu, or auto for the first that works."
    )
    rate: float | None = Field(
        None, gt=0, description="The control rate that you expect, in Hz. A bundle with another rate is refused."
    )
    speed: float | None = Field(
        None,
        ge=SLOWEST,
        le=1,
        description="Slows the arm and the gripper together, from 0.05 to 1 times the demonstrated speed. "
        f"By default, 1 in simulation and {REAL_SPEED} on a robot.",
    )
    monitor: Annotated[Literal["warn", "hold"], _lower] = Field(
        "warn", description="What to do when the scene is out of distribution: warn, or hold the arm."
    )
    judge: Annotated[Literal["policy", "physics", "none"] | None, _lower] = Field(
        None,
        description="What ends an episode before its time limit: the policy's own verdict, the simulator's physics, "
        "or none. By default, physics in simulation and policy on a robot.",
    )
    realign: bool = Field(False, description="Estimate a bumped camera mount from the first image, and undo it.")


class RecordingArguments(Arguments):
    """Where recordings go."""

    record: LocalPath | None = Field(
        None, description="The folder for roll-outs. A real robot's go to ~/.local/share/ami/rollouts by default."
    )
    record_budget: float = Field(20, ge=0.01, description="Gigabytes of roll-outs to keep. The oldest go first.")
    out: LocalPath | None = Field(
        None,
        description="The folder for demonstrations, corrections or trials. "
        "By default, ~/.local/share/ami/TASK, or ~/.local/share/ami/trials/PLAN.",
    )


class OperatorArguments(Arguments):
    """Teleoperation, trials and the operator page."""

    input: str = Field(
        "", description="gamepad, spacemouse, keyboard, leader or an input file. Beside a policy, it can take over."
    )
    plan: LocalPath | None = Field(None, description="The plan file, which perturbation_trials needs.")
    console: bool = Field(False, description="Serve the operator page.")
    console_host: IPv4Address = Field(
        IPv4Address("127.0.0.1"), description="The page's address. Any other than loopback needs an access token."
    )
    console_port: int = Field(8750, ge=0, le=65535, description="The page's port. 0 takes a free one.")

    @property
    def has_console(self) -> bool:
        return self.console or bool(self.plan) or self.input.lower() == "keyboard"


class GraphArguments(Arguments):
    """The ROS graph."""

    nodes: Annotated[Words, AfterValidator(lambda names: require_known(names, NODES))] = Field(
        (), description=f"Start only these nodes here, and the others on another host: {', '.join(NODES)}."
    )
    namespace: str = Field("", pattern=_NAMESPACE, max_length=200, description="The namespace of ami's own topics.")
    log_level: Literal["debug", "info", "warn", "error"] = Field("info", description="debug, info, warn or error.")
    domain: int | None = Field(
        None, ge=0, le=232, description="The ROS domain. By default a free one in simulation, else ROS_DOMAIN_ID."
    )
    report: LocalPath | None = Field(None, description="A folder in which each node leaves its metrics as JSON.")
    params_file: LocalPath | None = Field(
        None, description="A ROS parameter file whose section 'ami' sets any arguments that you do not give."
    )


class SimulationArguments(Arguments):
    """The simulator. A real robot takes none of these."""

    episodes: int = Field(3, ge=0, description="Simulation: how many episodes to run. 0 runs until Ctrl-C.")
    seed: int = Field(FIRST_REPORTING_SEED, ge=0, lt=2**32, description="The first episode's seed.")
    perturb: Factors = Field((), description=f"Simulation: what to perturb, as any of {', '.join(KNOWN_CONDITIONS)}.")
    level: Level = Field("hard", description="Simulation: how strongly to perturb, mild or hard.")
    textures: LocalPath | None = Field(None, description="Simulation: a folder of photos for the texture factors.")
    delays: Annotated[tuple[Annotated[float, Field(ge=0), seconds(0.5)], ...], Listed] = Field(
        (), description="Simulation: seconds of delay to add to the camera, the arm and the gripper."
    )
    compensate: bool = Field(True, description="Simulation: add those delays to the robot file's latencies too.")
    autostart: bool | None = Field(
        None, description="Simulation: false waits for the ami/start service, as a real robot always does."
    )
    window: bool | None = Field(None, description="Simulation: show it. By default, wherever there is a display.")
    video: LocalPath | None = Field(None, description="Simulation: film it into this .mp4 or .avi file.")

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


class LaunchArguments(
    SimulationArguments, GraphArguments, OperatorArguments, RecordingArguments, PolicyArguments, CellArguments
):
    """Every group, under flat names. pydantic lists the fields of the last base first."""


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
