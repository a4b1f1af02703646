"""Finds an arm's joints, pose and gripper among the columns of a table's state and action."""

from dataclasses import replace

import numpy as np

from ami_core.common import poses
from ami_core.common.errors import AmiError, UnknownName
from ami_core.policy.units import Units
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics
from ami_core.robot.rig import Rig
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.mapping import ArmColumns, Column

POSITION_SUFFIXES = ("", ".pos")
FURTHEST = 10.0
"""Metres from the base. A TCP beyond it was stored in millimetres."""
WIDTH_SLACK = 0.25
"""The share of the stroke by which a width may lie outside it, before its units are taken to be wrong."""


def matching_columns(names: tuple[str, ...], robot: Robot) -> ArmColumns | None:
    """The columns that are named as the robot's joints and gripper, if all of them are there."""

    def find(*wanted: str) -> str | None:
        return next((name + end for name in wanted for end in POSITION_SUFFIXES if name + end in names), None)

    joints = tuple(filter(None, map(find, robot.arm.joints)))
    gripper = find(robot.gripper.joint, "gripper_width", "gripper")
    return ArmColumns(joints=joints, gripper=gripper) if gripper and len(joints) == len(robot.arm.joints) else None


def as_arm(raw: Episode, columns: ArmColumns, units: Units, robot: Robot) -> Episode:
    """An episode of raw vectors as one of this robot's arm, in metres and radians."""
    signals = {"width": _widths(raw, "state", columns.gripper, units, robot)}
    commanded = columns.commanded_gripper
    if commanded is None and columns.gripper in raw.columns.get("action", ()):
        commanded = columns.gripper
    if commanded is not None:
        signals["commanded_width"] = _widths(raw, "action", commanded, units, robot)
    if columns.joints:
        if len(columns.joints) != len(robot.arm.joints):
            raise AmiError(f"the map lists {len(columns.joints)} joints, and its robot has {len(robot.arm.joints)}.")
        signals["joints"] = units.read_angles(_take(raw, "state", columns.joints))
        if (np.abs(signals["joints"]) > 2.01 * np.pi).any():
            raise AmiError(f"{raw.name} has a joint past a full turn. Set units.angle to degrees in the map.")
    if columns.pose:
        tcp = units.read_poses(_take(raw, "state", columns.pose))
    elif robot.arm.urdf_topic:
        raise AmiError("the map's robot takes its URDF from a topic. For a dataset, make arm.urdf a file.")
    else:
        tcp = Kinematics(robot.arm).forward(np.nan_to_num(signals["joints"]))
        tcp[~np.isfinite(signals["joints"]).all(axis=1)] = np.nan
    if (np.abs(tcp[:, :3, 3]) > FURTHEST).any():
        raise AmiError(f"{raw.name} has a pose over {FURTHEST:g} m away. Set units.length to millimetres in the map.")
    signals = {"tcp": poses.encode(tcp), "commanded_width": signals["width"]} | signals
    return replace(
        raw,
        signals={name: Signal(raw.lead_signal.times, rows, is_table=True) for name, rows in signals.items()},
        columns={"joints": robot.arm.joints} if columns.joints else {},
        rig=Rig.of(robot).model_copy(update={"measured_widths": commanded is None}),
    )


def _widths(raw: Episode, signal: str, column: Column, units: Units, robot: Robot) -> np.ndarray:
    values, gripper = _take(raw, signal, (column,)), robot.gripper
    if units.gripper is None and str(column).removesuffix(".pos") == gripper.joint:
        return np.vectorize(gripper.to_width)(values)
    widths = units.read_widths(values, gripper.stroke)
    if (np.abs(widths / gripper.stroke - 0.5) > 0.5 + WIDTH_SLACK).any():
        raise AmiError(
            f"the gripper's {signal} in {raw.name} runs from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, which "
            f"does not fit a stroke of {gripper.stroke:g} m. In the map, set units.gripper to [CLOSED, OPEN]."
        )
    return widths


def _take(raw: Episode, signal: str, columns: tuple[Column, ...]) -> np.ndarray:
    rows, names = raw.signals[signal].rows, raw.columns.get(signal, ())
    for column in columns:
        if column not in (*names, *range(rows.shape[1])):
            choices = [*names, f"a position from 0 to {rows.shape[1] - 1}"]
            raise UnknownName(f"column of the {signal} of {raw.name}", str(column), choices)
    return rows[:, [names.index(column) if isinstance(column, str) else column for column in columns]]
