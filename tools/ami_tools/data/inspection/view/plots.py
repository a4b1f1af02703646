"""An episode's plots as data: commanded against measured motion, and the load at the wrist against its limits."""

from typing import Literal, NamedTuple

import numpy as np

from ami_core.common import poses
from ami_core.control.wrist_load import WINDOW
from ami_core.robot import Robot
from ami_tools.data.episodes.episode import Episode, Signal

COLOURS = ("#d1495b", "#2a9d5c", "#3b82c4", "#e09f3e", "#8b6bbd", "#00a0b0", "#8a8f78")
MAX_COLUMNS = 35


class Line(NamedTuple):
    label: str
    times: np.ndarray
    values: np.ndarray
    colour: str
    role: Literal["measured", "commanded", "limit"] = "measured"


class Plot(NamedTuple):
    name: str
    """An identifier, such as "force"."""
    title: str
    lines: list[Line]


def vector_plots(episode: Episode) -> list[Plot]:
    """Raw vectors, with as many columns to a plot as there are colours.

    The action is drawn over the state if their columns have the same names.
    """
    columns, groups = episode.columns, {name: [signal] for name, signal in episode.signals.items()}
    if "action" in groups and "action" in columns and columns["action"] == columns.get("state"):
        groups["state"] += groups.pop("action")
    plots = []
    for name, signals in groups.items():
        count = signals[0].rows.shape[1]
        labels = columns.get(name) or tuple(map(str, range(count)))
        for first in range(0, min(count, MAX_COLUMNS), len(COLOURS)):
            part = slice(first, min(first + len(COLOURS), count))
            title = name if count <= len(COLOURS) else f"{name}, {first + 1} to {part.stop} of {count}"
            lines = _compared(labels[part], *(Signal(each.times, each.rows[:, part]) for each in signals))
            plots.append(Plot(f"{name}_{first}", title, lines))
    return plots


def motion_plots(episode: Episode, commanded: Signal | None, start: float) -> list[Plot]:
    """The motion from the pose at `start` (s). `commanded` holds TCP poses, encoded as the `tcp` signal is."""
    tcp, width, commanded_width = (episode.signals[name] for name in ("tcp", "width", "commanded_width"))
    origin, motions = episode.tcp_at(np.array([start]))[0], [tcp, commanded] if commanded else [tcp]
    moves = [Signal(each.times, 1000 * (each.rows[:, :3] - origin[:3, 3])) for each in motions]
    turns = [Signal(each.times, np.degrees(poses.angle(origin, poses.decode(each.rows)))[:, None]) for each in motions]
    widths = [width] if np.array_equal(width.rows, commanded_width.rows) else [width, commanded_width]
    plots = [
        Plot("position", "TCP from its start (mm)", _compared(("x", "y", "z"), *moves)),
        Plot("turn", "TCP's turn from its start (°)", _compared(("turn",), *turns)),
        Plot("width", "gripper (mm)", _compared(("width",), *(Signal(w.times, 1000 * w.rows) for w in widths))),
    ]
    if not (imitated := episode.demonstrated_at(tcp.times)).all():
        line = Line("imitated", tcp.times, imitated.astype(float), COLOURS[0])
        plots.append(Plot("imitated", "worth imitating", [line]))
    return plots


def load_plots(episode: Episode, robot: Robot | None, tared_at: float) -> list[Plot]:
    """The wrist's loads, filtered as the executor does, less the tool's weight and the reading at `tared_at` (s).

    Without a robot, the tool's weight and the limits are not known.
    """
    if (wrench := episode.signals.get("wrench")) is None:
        return []
    times, readings = wrench.times, wrench.at(wrench.times[:, None] + WINDOW).mean(axis=1)
    if robot and (payload := robot.signals.wrench_payload):
        flange_rotations = episode.tcp_at(times)[:, :3, :3] @ robot.arm.flange_rotation_in_tcp
        readings -= [payload.wrench(rotation) for rotation in flange_rotations]
    readings -= Signal(times, readings).at(np.array([tared_at]))

    def lines(name: str, values: np.ndarray, colour: str, has_limit: bool = True) -> list[Line]:
        found = [Line(name, times, values, colour)]
        if robot and has_limit:
            limit = getattr(robot.limits, name)
            found.append(Line(f"limits.{name} {limit:g}", times[[0, -1]], np.full(2, limit), colour, "limit"))
        return found

    force, torque = np.linalg.norm(readings.reshape(-1, 2, 3), axis=2).T
    pull = lines("pull", readings[:, 2], COLOURS[2], robot is not None and robot.limits.pull < robot.limits.force)
    return [
        Plot("force", "force at the wrist (N)", lines("force", force, COLOURS[0]) + pull),
        Plot("torque", "torque at the wrist (N·m)", lines("torque", torque, COLOURS[4])),
    ]


def _compared(labels: tuple[str, ...], measured: Signal, commanded: Signal | None = None) -> list[Line]:
    lines = []
    for column, label in enumerate(labels):
        colour = COLOURS[column % len(COLOURS)]
        lines.append(Line(label, measured.times, measured.rows[:, column], colour))
        if commanded:
            lines.append(Line(f"{label} commanded", commanded.times, commanded.rows[:, column], colour, "commanded"))
    return lines
