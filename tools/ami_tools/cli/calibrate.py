"""`ami calibrate`: the measured values of a robot file."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ami_core.common.errors import AmiError
from ami_tools.cli.common import AsJson, report, require_ros, require_runtime

if TYPE_CHECKING:
    from ami_core.robot import Robot
    from ami_nodes.arguments import LaunchArguments
    from ami_tools.calibration.results import Measurement

app = Typer(
    help="Measure a camera, the TCP, the table and the latencies.\n\nExample: ami calibrate show gopro.yaml",
    no_args_is_help=True,
)

Photos = Annotated[
    Path | None, Argument(help="A folder of photos, or a video. Without it, --robot's camera is used live.")
]
Saved = Annotated[Path | None, Argument(help="The folder of an earlier capture. Without it, you guide the arm now.")]
RobotFile = Annotated[str, Option("--robot", help="A shipped robot's name, or a robot file.")]
LiveRobot = Annotated[str | None, Option("--robot", help="The robot whose camera to capture from.")]
CameraName = Annotated[str | None, Option("--camera", help="By default, the robot's first.")]
Corners = Annotated[str, Option("--board", help="Inner corners, such as 10x7.")]
Square = Annotated[float, Option(help="A square's side, in metres.")]
Charuco = Annotated[str | None, Option(help="For a ChArUco board, its dictionary, such as 4x4_50.")]
Marker = Annotated[float | None, Option(help="A ChArUco marker's side. By default, 3/4 of a square's.")]
Seconds = Annotated[float, Option(min=1, max=300, help="How long to capture live for.")]
Out = Annotated[Path, Option(help="The .yaml file to write.")]
MaybeOut = Annotated[Path | None, Option("--out", help="Also keep the result in this .yaml file.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result of this kind in --out.")]


@app.command()
def fisheye(
    board: Corners,
    square: Square,
    out: Out,
    photos: Photos = None,
    charuco: Charuco = None,
    marker: Marker = None,
    robot: LiveRobot = None,
    camera: CameraName = None,
    seconds: Seconds = 40,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Fit a fisheye lens to views of a board, and plot its coverage and residuals.

    Example: ami calibrate fisheye photos/ --board 10x7 --square 0.025 --out gopro.yaml
    """
    require_runtime()
    from ami_tools.calibration import commands
    from ami_tools.calibration.board import Board
    from ami_tools.calibration.results import publishing

    target = Board.parse(board, square, charuco, marker)
    with publishing(out, overwrite, "lens") as new:
        result = commands.fisheye(photos or _live_photos("fisheye", robot, camera, seconds, out), target, out, new)
    report(*result, as_json)


@app.command()
def realsense(
    out: Out,
    device: Annotated[str, Option(help="A serial number, any, or a recording's absolute path.")] = "any",
    size: Annotated[tuple[int, int], Option(help="The colour frames' width and height.")] = (640, 480),
    rate: Annotated[int, Option(min=1, max=240, help="Frames a second.")] = 30,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a RealSense's factory calibration.

    Example: ami calibrate realsense --size 640 480 --out d435.yaml
    """
    require_runtime()
    from contextlib import closing

    from ami_core.sensors.intrinsics import save_lens
    from ami_core.sensors.sources.realsense import RealSense
    from ami_tools.calibration.results import describe_lens, publishing

    with publishing(out, overwrite, "lens") as new, closing(RealSense(device, size, rate)) as source:
        lens = source.lens()
        save_lens(new, lens)
    report(*describe_lens(lens, None), as_json)


@app.command()
def mask(
    out: Out,
    photos: Photos = None,
    painted: Annotated[bool, Option("--painted", help="PHOTOS is one image with the mask painted magenta.")] = False,
    robot: LiveRobot = None,
    camera: CameraName = None,
    seconds: Seconds = 20,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Mask what stays still while the camera swings about and the fingers open and close, and preview it.

    Example: ami calibrate mask swinging.mp4 --out gripper_mask.yaml
    """
    require_runtime()
    from ami_tools.calibration import commands
    from ami_tools.calibration.results import publishing

    with publishing(out, overwrite, "mask") as new:
        result = commands.mask(photos or _live_photos("mask", robot, camera, seconds, out), painted, out, new)
    report(*result, as_json)


@app.command()
def hand_eye(
    robot: RobotFile,
    board: Corners,
    square: Square,
    saved: Saved = None,
    charuco: Charuco = None,
    marker: Marker = None,
    camera: CameraName = None,
    out: MaybeOut = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find the camera's mount, from about 15 hand-guided poses that look at a fixed board.

    Example: ami calibrate hand-eye --robot my_cell.yaml --board 10x7 --square 0.025
    """
    require_runtime()
    from ami_tools.calibration import commands
    from ami_tools.calibration.board import Board

    target = Board.parse(board, square, charuco, marker)
    arguments, cell = _open_robot(robot, live=not saved)
    name = commands.camera_name(cell, camera)

    def measure() -> "Measurement":
        return commands.hand_eye(saved or commands.capture("hand_eye", arguments, out, name), cell, name, target)

    _measure(measure, out, overwrite, as_json)


@app.command()
def tcp(
    robot: RobotFile, saved: Saved = None, out: MaybeOut = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """Find the TCP, from six or more poses in which the closed fingertips touch one fixed point.

    Example: ami calibrate tcp --robot my_cell.yaml
    """
    require_runtime()
    from ami_tools.calibration import commands

    arguments, cell = _open_robot(robot, live=not saved)
    _measure(lambda: commands.tcp(saved or commands.capture("tcp", arguments, out), cell), out, overwrite, as_json)


@app.command()
def table(
    robot: RobotFile, saved: Saved = None, out: MaybeOut = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """Find the table's plane, from four or more touches with the closed fingers pointing down.

    Example: ami calibrate table --robot my_cell.yaml
    """
    require_runtime()
    from ami_tools.calibration import commands

    arguments, cell = _open_robot(robot, live=not saved)
    _measure(lambda: commands.table(saved or commands.capture("table", arguments, out), cell), out, overwrite, as_json)


@app.command()
def latency(
    robot: RobotFile,
    yes: Annotated[bool, Option("--yes", help="Move without asking.")] = False,
    delays: Annotated[str, Option(help="In simulation: delays to add, such as 0.17,0.1,0.1.")] = "",
    out: MaybeOut = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Measure the arm's, the gripper's and each camera's latency. It asks, and then moves the robot a little.

    Example: ami calibrate latency --robot my_cell.yaml
    """
    require_runtime()
    from ami_tools.calibration import commands

    arguments, _ = _open_robot(robot, live=True, delays=delays, compensate="false")

    def measure() -> "Measurement":
        if not yes:
            _ask_before_moving()
        return commands.latency(arguments)

    _measure(measure, out, overwrite, as_json)


@app.command()
def show(file: Annotated[Path, Argument(help="A lens, a mask or a measurement.")], as_json: AsJson = False) -> None:
    """Print a calibration file: ROS's camera_info, UMI's JSON, or any that ami writes.

    Example: ami calibrate show gopro.yaml
    """
    require_runtime()
    from ami_tools.calibration.results import describe_file

    report(*describe_file(file), as_json)


def _ask_before_moving() -> None:
    print(
        "The gripper will open, the last joint turn by 6° each way, and the fingers partly close, for 16 s.\n"
        "Empty the gripper, clear the arm's surroundings and hold the e-stop. Move the robot? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise AmiError("nothing was moved. Answer y, or add --yes.")


def _open_robot(robot: str, live: bool, **more: str) -> tuple["LaunchArguments", "Robot"]:
    from ami_core.robot import load_robot
    from ami_nodes.arguments import LaunchArguments

    if live:
        require_ros()
    return LaunchArguments.parse({"robot": robot} | more), load_robot(robot)


def _live_photos(kind: str, robot: str | None, camera: str | None, seconds: float, out: Path) -> Path:
    from ami_tools.calibration import commands

    if robot is None:
        raise AmiError("give a folder of photos or a video, or --robot to capture from its camera.")
    arguments, cell = _open_robot(robot, live=True)
    return commands.capture(kind, arguments, out, commands.camera_name(cell, camera), seconds)


def _measure(measure: Callable[[], "Measurement"], out: Path | None, overwrite: bool, as_json: bool) -> None:
    from ami_core.common.settings_files import write_yaml
    from ami_tools.calibration.results import publishing

    with publishing(out, overwrite, "measurement") if out else nullcontext() as new:
        measurement = measure()
        if new:
            write_yaml(new, measurement)
    report(*measurement.describe(), as_json)
