"""The `Policy` on a server. It translates observations and actions as the policy file says."""

import time
from itertools import accumulate
from typing import Any

import numpy as np

from ami_core.common import poses
from ami_core.policy.interface import ActionChunk, Observation, PolicyFailure, PolicySpec
from ami_core.policy.placement import NodePlacement
from ami_core.policy.remote.connection import Connection
from ami_core.policy.remote.policy_file import MEASUREMENTS, Part, RemoteBundle, RemoteCamera
from ami_core.policy.spaces import to_actions

LIVE_TIMEOUT, PATIENT_TIMEOUT = 1.5, 120.0
"""Seconds. A node that waited longer would count as dead. A simulation waits, even while the server compiles."""


class RemotePolicy:
    provider = "remote"
    placements: tuple[NodePlacement, ...] = ()

    def __init__(self, bundle: RemoteBundle, live: bool) -> None:
        self.bundle, self._file, self._units = bundle, bundle.file, bundle.file.units
        self.spec = PolicySpec.model_construct(**dict(bundle.spaces), start_width=bundle.stroke)
        self.connection = Connection(bundle.file.server, LIVE_TIMEOUT if live else PATIENT_TIMEOUT)

    def reset(self, seed: int) -> None:
        """openpi's protocol has no reset and no seed."""

    def infer(self, observation: Observation) -> ActionChunk:
        """The server's first row is the target for one period after the observation, and stands for step 0 too."""
        request, began = self._request(observation), time.perf_counter()
        rows = self._rows(self.connection.ask(request))
        took = time.perf_counter() - began
        widths = self._units.read_widths(rows[:, -1], self.bundle.stroke)
        if self._file.actions.space == "joints":
            actions = np.column_stack([self._joints(rows[:, :-1], observation.state["joints"][-1]), widths])
        else:
            present = observation.state["tcp_pose"][-1]
            actions = to_actions(present, self._poses(rows[:, :-1], present), widths)
        if not np.isfinite(actions).all():
            raise self._nonsense("a rotation that is none. Check units.rotation in the policy file.")
        return ActionChunk(np.vstack([actions[:1], actions]), model_seconds=took)

    def _request(self, observation: Observation) -> dict[str, Any]:
        file = self._file
        arrays = {camera.key: _as_asked(observation.images[name], camera) for name, camera in file.cameras.items()}
        for key, parts in file.state.items():
            columns = [self._columns(part, observation.state[MEASUREMENTS[part]]) for part in parts]
            arrays[key] = np.hstack(columns).astype(np.float32)
        request: dict[str, Any] = {key: array if file.history > 1 else array[0] for key, array in arrays.items()}
        return request | ({"prompt": file.prompt} if file.prompt else {})

    def _columns(self, part: Part, history: np.ndarray) -> np.ndarray:
        if part == "gripper":
            return self._units.write_widths(history, self.bundle.stroke)[:, None]
        return self._units.write_angles(history) if part == "joints" else self._units.write_poses(history)

    def _rows(self, reply: Any) -> np.ndarray:
        file = self._file
        if not isinstance(reply, dict) or file.actions.key not in reply:
            raise self._nonsense(f"no '{file.actions.key}'. Check actions.key in the policy file.")
        rows = reply[file.actions.key]
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu"):
            raise self._nonsense(f"'{file.actions.key}' as something other than an array of numbers.")
        columns = 1 + (len(self.spec.joints) if file.actions.space == "joints" else self._units.pose_size)
        if rows.ndim != 2 or rows.shape[1] != columns or len(rows) < file.horizon:
            raise self._nonsense(
                f"actions of shape {rows.shape}, and the policy file means {file.horizon} or more rows of {columns}. "
                "Check its horizon, actions.space and units.rotation."
            )
        if not (np.abs(rows[: file.horizon].astype(float)) < 1e9).all():
            raise self._nonsense("NaN, infinity or a huge number. See its log.")
        return rows[: file.horizon].astype(float)

    def _joints(self, rows: np.ndarray, present: np.ndarray) -> np.ndarray:
        angles, relative_to = self._units.read_angles(rows), self._file.actions.relative_to
        if relative_to == "nothing":
            return angles
        return present + (angles.cumsum(axis=0) if relative_to == "previous" else angles)

    def _poses(self, rows: np.ndarray, present: np.ndarray) -> np.ndarray:
        targets, actions = self._units.read_poses(rows), self._file.actions

        def moved(pose: np.ndarray, offset: np.ndarray) -> np.ndarray:
            if actions.frame == "tcp":
                return pose @ offset
            return poses.compose(pose[:3, 3] + offset[:3, 3], offset[:3, :3] @ pose[:3, :3])

        if actions.relative_to == "previous":
            return np.array(list(accumulate(targets, moved, initial=present))[1:])
        return np.array([moved(present, each) for each in targets]) if actions.relative_to == "observation" else targets

    def _nonsense(self, what: str) -> PolicyFailure:
        return PolicyFailure(f"the policy's server at {self._file.server} sent {what}")


def _as_asked(history: np.ndarray, camera: RemoteCamera) -> np.ndarray:
    if camera.pad_to:
        columns, rows = np.subtract(camera.pad_to, camera.size)
        history = np.pad(history, ((0, 0), *((room // 2, room - room // 2) for room in (rows, columns)), (0, 0)))
    return history.transpose(0, 3, 1, 2) if camera.channels_first else history
