"""Each calibration from its input, saved or live, to what is reported and written."""

from pathlib import Path
from typing import Any

import numpy as np

from ami_bringup.graph import Process
from ami_core.common.errors import AmiError, warn
from ami_core.common.outputs import replacing
from ami_core.common.settings_files import read_yaml, write_yaml
from ami_core.robot import Robot
from ami_core.robot.captures import POSES, CapturedPoses
from ami_core.robot.fields import Placement
from ami_core.sensors.calibration import lens_for
from ami_core.sensors.images import to_png
from ami_core.sensors.intrinsics import save_lens
from ami_core.sensors.sources.playback import read_frames, read_image
from ami_nodes.arguments import LaunchArguments
from ami_nodes.deployment import Deployment
from ami_tools.calibration.board import Board
from ami_tools.calibration.fisheye import calibrate_fisheye
from ami_tools.calibration.hand_eye import calibrate_hand_eye
from ami_tools.calibration.latency import fit_latencies
from ami_tools.calibration.mask import find_mask, painted_mask, preview
from ami_tools.calibration.plots import plot_fisheye
from ami_tools.calibration.results import Measurement, describe_lens, describe_mask, image_beside, new_capture_folder
from ami_tools.calibration.touches import calibrate_table, calibrate_tcp
from ami_tools.common.progress import say
from ami_tools.live.run import run_probe

VIDEO_RATE = 3

Report = tuple[dict[str, Any], str]


def capture(kind: str, arguments: LaunchArguments, out: Path | None, camera: str = "", seconds: float = 0) -> Path:
    """Collect from the live robot into a new folder: images for `seconds`, or a pose at each Enter."""
    folder = new_capture_folder(kind, out)
    say(f"Capturing into {folder}" + (f" for {seconds:g} s." if seconds else "."))
    parameters = {"folder": str(folder), "camera": camera, "seconds": str(seconds)}
    try:
        run_probe(arguments, Process("capture", "ami_nodes.probes.capture", parameters, interactive=True))
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
    if not folder.exists():
        raise AmiError("nothing was captured. Press Enter at each pose before Ctrl-D.")
    return folder


def camera_name(robot: Robot, name: str | None) -> str:
    name = name or next(iter(robot.cameras), "wrist")
    robot.camera(name)
    return name


def fisheye(photos: Path, board: Board, out: Path, new: Path) -> Report:
    """Write the lens to `new`, which is to become `out`."""
    say(f"Looking for the board in {photos}")
    fit = calibrate_fisheye(read_frames(photos, VIDEO_RATE, warn), board)
    plot = image_beside(out, "fit", photos)
    plot_fisheye(fit, plot)
    save_lens(new, fit.lens, fit.rms)
    result, text = describe_lens(fit.lens, fit.rms)
    degrees = np.degrees(fit.widest_angle)
    reach = f"{len(fit.sightings)} views reach {degrees:.0f}° from the axis; beyond, it is a guess."
    return result | {"views": len(fit.sightings)}, f"{text}\n{reach}\nWrote {out} and {plot}."


def mask(photos: Path, painted: bool, out: Path, new: Path) -> Report:
    """Write the mask to `new`, which is to become `out`."""
    first = next(read_frames(photos, VIDEO_RATE, warn))
    found = painted_mask(first) if painted else find_mask(read_frames(photos, VIDEO_RATE, warn))
    shown = image_beside(out, "preview", photos)
    with replacing(shown) as temporary:
        temporary.write_bytes(to_png(preview(found, first)))
    write_yaml(new, found)
    result, text = describe_mask(found)
    return result, f"{text}\nWrote {out}. Look at {shown}, then list the mask under the camera's 'masks'."


def hand_eye(folder: Path, robot: Robot, camera: str, board: Board) -> Measurement:
    stops = _stops(folder)
    images = [read_image(stop.picture) for stop in stops.stops if stop.picture]
    if not images or len(images) != len(stops.stops) or len({image.shape for image in images}) > 1:
        raise AmiError(f"{folder} lacks an image of one size for each pose. Capture it with 'ami calibrate hand-eye'.")
    lens = lens_for(robot.camera(camera), images[0].shape[1], images[0].shape[0])
    mount, rms, views = calibrate_hand_eye(stops.flanges(), images, board, lens)
    lines = {"cameras": {camera: {"mount": Placement.of(mount).model_dump(mode="json")}}}
    return Measurement(kind="hand-eye", robot_file=lines, quality={"rms_px": rms, "views": views})


def tcp(folder: Path, robot: Robot) -> Measurement:
    position, miss = calibrate_tcp(_stops(folder).flanges(), robot)
    lines = {"arm": {"tcp": {"position": position.round(5).tolist()}}}
    return Measurement(kind="tcp", robot_file=lines, quality={"worst_miss_mm": 1000 * miss})


def table(folder: Path, robot: Robot) -> Measurement:
    height, slope, miss = calibrate_table(_stops(folder).flanges(), robot)
    lines = {"workspace": {"table_height": round(height, 5), "table_slope": slope.round(5).tolist()}}
    return Measurement(kind="table", robot_file=lines, quality={"worst_miss_mm": 1000 * miss})


def latency(arguments: LaunchArguments) -> Measurement:
    cameras = list(Deployment(arguments).robot.cameras)
    found = fit_latencies(run_probe(arguments, Process("latency", "ami_nodes.probes.latency"), moves=True), cameras)
    lines: dict[str, Any] = {part: {"latency": found[part][0]} for part in ("arm", "gripper")}
    lines["cameras"] = {name: {"latency": found[f"camera/{name}"][0]} for name in cameras}
    quality = {f"{part} explained": share for part, (_, share) in found.items()}
    return Measurement(kind="latency", robot_file=lines, quality=quality)


def _stops(folder: Path) -> CapturedPoses:
    return read_yaml(folder / POSES if folder.is_dir() else folder, CapturedPoses)
