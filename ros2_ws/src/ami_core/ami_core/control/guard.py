"""Geometric limits: joint ranges, the workspace box, the table, keep-out boxes, self-collision and singularities."""

import numpy as np

from ami_core.control.collision_shape import CollisionShape
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics

CLEARANCE = 0.002
"""The margin (m or rad) to every boundary. It covers the path between two checked points."""
TARGET_CLEARANCE = 0.006
"""The larger margin (m) for targets, so that a small tracking error does not trip the check."""
NEIGHBOURS = 2
"""Parts up to this many joints apart are not checked against each other: their spheres always overlap."""
ROUNDING = 1e-9
SINGULARITY = "a singularity"


class Guard:
    def __init__(self, robot: Robot, kinematics: Kinematics) -> None:
        self._robot, self._kinematics = robot, kinematics
        self._lower, self._upper = np.array(robot.workspace.lower), np.array(robot.workspace.upper)
        self._corners = robot.gripper.fingertip_corners()
        self._shape = shape = CollisionShape(robot, kinematics)

        # Spheres that touch each other or the table at the home pose are too coarse, and are not checked.
        home = shape.centres(kinematics.sweep(np.array([robot.arm.home])))
        pairs = np.argwhere(shape.ranks[:, None] - shape.ranks > NEIGHBOURS).T
        self._set_collision_pairs(pairs)
        capsules = np.ravel_multi_index(tuple(shape.capsules[pairs]), (len(shape.radii),) * 2)
        self._set_collision_pairs(pairs[:, ~np.isin(capsules, capsules[self._gaps(home)[0] < 2 * TARGET_CLEARANCE])])
        grounded = (shape.parts == "the arm") & (self._heights(home)[0] < 2 * TARGET_CLEARANCE)
        movable = (shape.ranks > 0) & ~grounded
        self._over_table = {  # The fingertips have exact corners.
            part: movable & (shape.parts == part) for part in dict.fromkeys(shape.parts) if part != "a finger"
        }

    def confine(self, targets: np.ndarray, here: np.ndarray) -> np.ndarray:
        """Clamp TCP targets (N, 4, 4) into the box and above the table.

        From a pose `here` that is outside, they may stay as far out as it is.
        """
        confined, position = targets.copy(), here[:3, 3]
        lower = np.minimum(self._lower + TARGET_CLEARANCE, np.where(position < self._lower, position, np.inf))
        upper = np.maximum(self._upper - TARGET_CLEARANCE, np.where(position > self._upper, position, -np.inf))
        confined[:, :3, 3] = np.clip(targets[:, :3, 3], lower, upper)
        height = self._tip_height(here[None])[0]
        confined[:, 2, 3] += np.maximum((height if height < 0 else TARGET_CLEARANCE) - self._tip_height(confined), 0)
        return confined

    def crossed(self, path: np.ndarray, joint_space: bool = False) -> str | None:
        """The boundary that a joint path (N, J) crosses, or None. A path that starts outside may not go further out."""
        return self.first_crossing(path, joint_space)[1]

    def first_crossing(self, path: np.ndarray, joint_space: bool = False) -> tuple[int, str | None]:
        """The number of leading points that are allowed, and the boundary that the next one crosses.

        `joint_space` allows the path to pass through a singularity.
        """
        names, room = self.room(path)
        outside = room < np.minimum(room[0] - ROUNDING, CLEARANCE)
        outside[:, names.index(SINGULARITY)] &= not joint_space
        if not outside.any():
            return len(path), None
        point, boundary = np.argwhere(outside)[0]
        return int(point), names[boundary]

    def violated(self, joints: np.ndarray) -> list[str]:
        """The boundaries that a configuration (J,) lies beyond."""
        names, room = self.room(joints[None])
        return list(dict.fromkeys(name for name, distance in zip(names, room[0], strict=True) if distance < 0))

    def room(self, path: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The names of the B boundaries, and each point's signed margin (N, B) to them, negative beyond one.

        Margins are in metres, except for the joint ranges (rad) and the singularity (dexterity above its limit).
        """
        kinematics, shape = self._kinematics, self._shape
        sweep = kinematics.sweep(path)
        centres, position = shape.centres(sweep), sweep.tcp[:, :3, 3]
        heights = self._heights(centres)
        room = [("the table", self._tip_height(sweep.tcp))]
        room += [(f"the table, under {part}", _least(heights[:, chosen])) for part, chosen in self._over_table.items()]
        room += [("the workspace box", side) for side in (*(position - self._lower).T, *(self._upper - position).T)]
        for name, box in self._robot.workspace.keep_out.items():
            beyond = np.maximum(np.subtract(box.lower, centres), np.subtract(centres, box.upper))
            distance = np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(axis=-1).clip(max=0) - shape.radii
            room.append((f"the keep-out box '{name}'", _least(distance[:, shape.ranks > 0])))
        room.append(("a self-collision", _least(self._gaps(centres))))
        room.append((SINGULARITY, sweep.dexterity - self._robot.limits.singularity))
        ranges = np.minimum(path - kinematics.lower, kinematics.upper - path).T
        room += [(f"the range of {name}", left) for name, left in zip(kinematics.joints, ranges, strict=True)]
        names, columns = zip(*room, strict=True)
        return list(names), np.column_stack(columns)

    def _gaps(self, centres: np.ndarray) -> np.ndarray:
        """The surface distances (N, P), in metres, of the sphere pairs that are checked for self-collision."""
        ones, others, pairs, radii = self._pairing
        a, b = centres[:, ones], centres[:, others]
        squares = (a * a).sum(axis=-1)[:, :, None] + (b * b).sum(axis=-1)[:, None] - 2 * a @ b.swapaxes(1, 2)
        return np.sqrt(np.abs(squares.reshape(len(centres), -1).take(pairs, axis=1))) - radii

    def _set_collision_pairs(self, pairs: np.ndarray) -> None:
        """Choose the sphere pairs (2, P) to check, and index them so that `_gaps` needs one matrix product."""
        (ones, row), (others, column) = (np.unique(side, return_inverse=True) for side in pairs)
        self._pairing = ones, others, row * len(others) + column, self._shape.radii[pairs].sum(axis=0)

    def _heights(self, centres: np.ndarray) -> np.ndarray:
        return self._robot.workspace.height_above_table(centres) - self._shape.radii

    def _tip_height(self, tcp: np.ndarray) -> np.ndarray:
        corners = self._corners @ tcp[:, :3, :3].swapaxes(1, 2) + tcp[:, None, :3, 3]
        return self._robot.workspace.height_above_table(corners).min(axis=1)


def _least(distances: np.ndarray) -> np.ndarray:
    return distances.min(axis=1, initial=np.inf)
