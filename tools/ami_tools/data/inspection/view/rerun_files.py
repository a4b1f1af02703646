"""Writes each episode as a Rerun recording (.rrd), with the layout that shows it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import rerun as rr
import rerun.blueprint as rrb
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.robot import Robot
from ami_core.robot.arm import Capsule
from ami_core.robot.kinematics import Kinematics
from ami_core.robot.safety import Box
from ami_core.sensors.preview import preview_jpeg, preview_size
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.inspection.view.playback import CHUNK_COLOUR, Playback
from ami_tools.data.inspection.view.plots import Plot

TIMELINE = "time"
MOTION_RATE = 30
"""Poses a second, in the 3-D view."""
BONE_RADIUS, FINGER_LENGTH = 0.035, 0.05
GREY, BLUE, ORANGE, RED = (150, 160, 170), (60, 130, 230), (255, 160, 40), (220, 70, 70)
EYE_OFFSET = np.array([0.45, -0.75, 0.35])
"""Metres from the middle of the motion to the 3-D view's eye."""
LEVELS = {"info": "INFO", "warning": "WARN", "error": "ERROR"}


class RerunFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0

    def add(self, playback: Playback) -> None:
        episode = playback.episode
        # Rerun keeps one layout for each application, so episodes with other cameras or plots need another.
        application = " ".join(["ami", *episode.frames, *(plot.name for plot in playback.plots)])
        with rr.RecordingStream(application, recording_id=f"{episode.key}-{self._count}") as stream:
            stream.save(self._folder / f"{self._count:05d}.rrd", _layout(playback))
            stream.send_recording_name(f"{playback.title} · {episode.outcome}")
            _Recording(stream, playback).write()
        self._count += 1


class _Recording:
    """Its timeline is in seconds from the episode's start."""

    def __init__(self, stream: rr.RecordingStream, playback: Playback) -> None:
        self._stream, self._playback, self._start = stream, playback, playback.spans[0][0]

    def write(self) -> None:
        playback = self._playback
        for plot in playback.plots:
            self._plot(plot)
        if playback.episode.has_arm:
            self._world()
        for event in playback.events:
            self._log(event.time, "events", rr.TextLog(event.text, level=LEVELS[event.level]))
        try:
            _, episode = playback.episode.skipping_unreadable_frames(self._cameras, quiet=True)
            notes = [finding.detail for finding in episode.findings]
        except AmiError as error:
            notes = [str(error)]
        if stop := playback.stop:
            notes.insert(0, f"At {stop.time - self._start:.1f} s. {stop.text}")
        summary = "\n\n".join([playback.details, *notes])
        self._stream.log("summary", rr.TextDocument(summary, media_type="text/plain"), static=True)

    def _log(self, time: float, path: str, data: rr.AsComponents) -> None:
        self._stream.set_time(TIMELINE, duration=float(time - self._start))
        self._stream.log(path, data)

    def _columns(self, path: str, times: np.ndarray, columns: rr.ComponentColumnList) -> None:
        self._stream.send_columns(path, [rr.TimeColumn(TIMELINE, duration=times - self._start)], columns)

    def _poses(self, path: str, times: np.ndarray, placed: np.ndarray) -> None:
        columns = rr.Transform3D.columns(translation=placed[:, :3, 3], quaternion=poses.quaternion_of(placed))
        self._columns(path, times, columns)

    def _plot(self, plot: Plot) -> None:
        """Rerun has no dashed lines, so commands and limits are paler than what was measured."""
        for index, line in enumerate(plot.lines):
            path, colour = f"plots/{plot.name}/{index}", np.array(list(bytes.fromhex(line.colour[1:])), np.uint8)
            is_measured = line.role == "measured"
            style = rr.SeriesLines(
                names=line.label, colors=colour if is_measured else colour // 2 + 128, widths=1.5 if is_measured else 1
            )
            self._stream.log(path, style, static=True)
            self._columns(path, line.times, rr.Scalars.columns(scalars=line.values))

    def _cameras(self, readable: Episode) -> None:
        playback = replace(self._playback, episode=readable)
        for camera, frames in readable.frames.items():
            for time, image in zip(frames.times.tolist(), frames.all(), strict=True):
                jpeg = rr.EncodedImage(contents=preview_jpeg(image).tobytes(), media_type="image/jpeg")
                self._log(time, f"cameras/{camera}", jpeg)
                if playback.camera_in_tcp(camera) is not None:
                    paths = playback.chunk_pixels(camera, time, preview_size(*image.shape[1::-1])[1])
                    lines = rr.LineStrips2D(paths, colors=CHUNK_COLOUR, radii=rr.Radius.ui_points(1.5))
                    self._log(time, f"cameras/{camera}/chunk", lines)

    def _world(self) -> None:
        playback, episode = self._playback, self._playback.episode
        times = np.concatenate([timeline.grid(*span, MOTION_RATE) for span in playback.spans])
        self._stream.log("world", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        self._poses("world/gripper", times, episode.tcp_at(times))
        for name, signal, colour in (
            ("measured", episode.lead_signal, BLUE),
            ("commanded", playback.commanded, ORANGE),
        ):
            if signal:
                path = rr.LineStrips3D([signal.rows[:, :3]], colors=colour, radii=0.001)
                self._stream.log(f"world/{name}", path, static=True)
        for time, half in zip(times.tolist(), episode.signals["width"].at(times)[:, 0] / 2, strict=True):
            fingers = [(-half, 0, 0), (-half, 0, -FINGER_LENGTH), (half, 0, -FINGER_LENGTH), (half, 0, 0)]
            self._log(time, "world/gripper", rr.LineStrips3D([np.array(fingers)], colors=BLUE, radii=0.005))
            ahead = [path for path in playback.fingertips(time) if len(path)]
            self._log(time, "world/chunk", rr.LineStrips3D(ahead, colors=CHUNK_COLOUR, radii=0.002))
        if playback.arm:
            self._arm(*playback.arm, times)
            if playback.chunks is not None:  # Only a roll-out stores the workspace that was in force.
                workspace = playback.arm[0].workspace
                self._boxes("world/workspace", [workspace], GREY)
                self._boxes("world/keep_out", list(workspace.keep_out.values()), RED)

    def _arm(self, robot: Robot, kinematics: Kinematics, times: np.ndarray) -> None:
        """The links as capsules, because a recording holds no meshes."""
        links = kinematics.sweep(self._playback.episode.signals["joints"].at(times)).links
        tcp = robot.arm.tcp.matrix()
        palm = tcp[:3, 3] - (FINGER_LENGTH + BONE_RADIUS) * tcp[:3, 2]
        bones = [
            Capsule(link=link, start=(0, 0, 0), end=end.tolist(), radius=BONE_RADIUS)
            for link, end in (*kinematics.bones, (robot.arm.flange_frame, palm))
        ]
        for index, capsule in enumerate((*robot.arm.shape, *bones)):
            axis = np.subtract(capsule.end, capsule.start)
            bisector = axis + np.linalg.norm(axis) * np.array([0, 0, 1])  # Half a turn about it takes z to the axis.
            turn = Rotation.from_quat([*bisector, 0] if np.linalg.norm(bisector) > 1e-9 else [1, 0, 0, 0])
            solid = rr.Capsules3D(
                lengths=[float(np.linalg.norm(axis))],
                radii=[capsule.radius],
                translations=[capsule.start],
                quaternions=[turn.as_quat()],
                colors=GREY,
                fill_mode="solid",
            )
            self._stream.log(f"world/arm/{index}", solid, static=True)
            self._poses(f"world/arm/{index}", times, links[:, kinematics.links.index(capsule.link)])

    def _boxes(self, path: str, boxes: list[Box], colour: tuple[int, int, int]) -> None:
        if boxes:
            lower, upper = np.array([(box.lower, box.upper) for box in boxes]).swapaxes(0, 1)
            edges = rr.Boxes3D(mins=lower, sizes=upper - lower, colors=colour, fill_mode="majorwireframe")
            self._stream.log(path, edges, static=True)


def _layout(playback: Playback) -> rrb.Blueprint:
    episode = playback.episode
    scenes: list[rrb.View] = []
    for camera, frames in episode.frames.items():
        width, height = preview_size(frames.view.lens.width, frames.view.lens.height)
        bounds = rrb.VisualBounds2D(x_range=[0, width], y_range=[0, height])
        scenes.append(
            rrb.Spatial2DView(origin=f"cameras/{camera}", name=playback.caption(camera), visual_bounds=bounds)
        )
    if episode.has_arm:
        centre = episode.lead_signal.rows[:, :3].mean(axis=0)
        eye = rrb.EyeControls3D(position=centre + EYE_OFFSET, look_target=centre, eye_up=(0, 0, 1))
        scenes.append(rrb.Spatial3DView(origin="world", name="3-D", eye_controls=eye))
    plots = [rrb.TimeSeriesView(origin=f"plots/{plot.name}", name=plot.title) for plot in playback.plots]
    columns = rrb.TextLogColumns(text_log_columns=["LogLevel", "Body"])
    events = rrb.TextLogView(origin="events", name="events", columns=columns)
    texts = [rrb.TextDocumentView(origin="summary", name="summary"), events]
    rows: list[rrb.Container] = [rrb.Horizontal(contents=scenes)] if scenes else []
    rows += [rrb.Grid(contents=plots, grid_columns=3), rrb.Horizontal(contents=texts, column_shares=[1, 2])]
    return rrb.Blueprint(
        rrb.Vertical(contents=rows, row_shares=[3, 4, 2][-len(rows) :]),
        rrb.SelectionPanel(state="collapsed"),
        rrb.TimePanel(state="collapsed", timeline=TIMELINE),
    )
