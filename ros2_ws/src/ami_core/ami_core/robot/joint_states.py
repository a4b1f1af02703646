"""Recent measurements of the arm and the gripper, matched by name and read at any time."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.robot import Robot

KEEP_SECONDS = 5.0
MAX_SAMPLES = 5000
CONFIRMING_SAMPLES = 3
"""This many in a row with earlier stamps mean that the sender's clock stepped back. Fewer are strays."""
SENSORS = ("wrench", "imu")


class StaleData(AmiError):
    """An input is missing, late or broken. It may come back."""


def interpolate(at: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows (N, D) at the times `at`, linearly, holding the ends."""
    return np.stack([np.interp(at, times, column) for column in rows.T], axis=-1)


def pick(wanted: Sequence[str], names: Sequence[str], values: Sequence[float]) -> np.ndarray | None:
    """The values of the wanted names in their order, or None if the message lacks any."""
    if len(names) != len(values) or not set(names).issuperset(wanted):
        return None
    by_name = dict(zip(names, values, strict=True))
    return np.array([by_name[name] for name in wanted], float)


class ClockStep(NamedTuple):
    """A step back in a sender's stamps."""

    last_stamp: float
    """The last one before the step."""
    seconds: float
    """Its size, which is negative."""


class Series:
    """The last `KEEP_SECONDS` of one stamped signal. It survives a step back in the sender's clock."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._samples: deque[tuple[float, np.ndarray]] = deque(maxlen=MAX_SAMPLES)
        self._earlier: list[tuple[float, np.ndarray]] = []
        self._broken = False
        self.clock_step: ClockStep | None = None
        """The most recent step back, if there has been one."""

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def last_stamp(self) -> float:
        return self._samples[-1][0]

    @property
    def may_have_stepped(self) -> bool:
        """The latest message had an earlier stamp. The next ones will show whether it was a stray."""
        return bool(self._earlier)

    def add(self, stamp: float, values: np.ndarray) -> None:
        self._broken = not all(map(math.isfinite, values.tolist()))
        if self._broken:
            return
        if self._samples and stamp < self._samples[-1][0]:
            self._add_earlier(stamp, values)
            return
        if len(self._earlier) > 1:  # After a small step, the stamps soon pass the old ones.
            self._step_back()
        self._earlier.clear()
        self._samples.append((stamp, values))
        while stamp - self._samples[0][0] > KEEP_SECONDS:
            self._samples.popleft()

    def newest(self, now: float, timeout: float) -> tuple[float, np.ndarray]:
        """The newest stamp and values. Raises `StaleData` on NaN, or if they are over `timeout` seconds from `now`."""
        if self._broken:
            raise StaleData(f"{self._label} hold NaN or infinity. Check the driver.")
        if not self._samples:
            raise StaleData(f"no {self._label} have arrived. Check the driver, the topic and the joint names.")
        age = now - self._samples[-1][0]
        if abs(age) > timeout:
            when = "old" if age > 0 else "in the future"
            raise StaleData(f"{self._label} are {abs(age):.2f} s {when}. Check the driver and the clocks.")
        return self._samples[-1]

    def at(self, times: np.ndarray) -> np.ndarray:
        return interpolate(times, *self.since(times.min()))

    def since(self, earliest: float) -> tuple[np.ndarray, np.ndarray]:
        """Stamps (N,) and values (N, D), from the last sample that is no later than `earliest`."""
        needed = []
        for sample in reversed(self._samples):
            needed.append(sample)
            if sample[0] <= earliest:
                break
        stamps, rows = zip(*reversed(needed), strict=True)
        return np.array(stamps), np.array(rows)

    def _add_earlier(self, stamp: float, values: np.ndarray) -> None:
        self._earlier = [sample for sample in self._earlier if sample[0] <= stamp] + [(stamp, values)]
        if len(self._earlier) == CONFIRMING_SAMPLES:
            self._step_back()

    def _step_back(self) -> None:
        """Move the older samples onto the new clock."""
        (first, _), (second, _), last = *self._earlier[:2], self._samples[-1][0]
        self.clock_step = step = ClockStep(last, first - last - (second - first))
        moved = [(stamp + step.seconds, values) for stamp, values in self._samples]
        self._samples, self._earlier = deque(moved + self._earlier, maxlen=MAX_SAMPLES), []


class JointStates:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.arm = Series("arm joint states")
        self.width = Series("gripper joint states")
        self.sensors = {name: Series(f"{name} readings") for name in SENSORS}
        self._ages: deque[float] = deque(maxlen=200)

    @property
    def have_arrived(self) -> bool:
        return bool(len(self.arm) and len(self.width))

    def add(self, stamp: float, names: Sequence[str], positions: Sequence[float], age: float = 0.0) -> None:
        """Add the arm's and the gripper's joints, if a message has them. `age` is this machine's time less `stamp`."""
        if (joints := pick(self._robot.arm.joints, names, positions)) is not None:
            self.arm.add(stamp, joints)
            self._ages.append(age)
        if (value := pick([self._robot.gripper.joint], names, positions)) is not None:
            width = self._robot.gripper.to_width(value[0]) if math.isfinite(value[0]) else np.nan
            self.width.add(stamp, np.array([width]))

    def require_one_clock(self) -> None:
        """Refuse a driver with a skewed clock. The skew is the least recent `age`, since the others include delays."""
        skew = min(self._ages, default=0)
        if abs(skew) > self._robot.limits.clock_skew:
            raise AmiError(
                f"the driver's clock is {1000 * abs(skew):.0f} ms {'behind' if skew > 0 else 'ahead of'} this "
                "machine's. Run the executor beside the driver, or synchronise the two with chrony or PTP."
            )

    def newest(self, now: float) -> tuple[float, np.ndarray, float]:
        """The arm's newest stamp and joints, and the gripper's width. Raises if either is stale."""
        timeout = self._robot.limits.joint_state_timeout
        stamp, joints = self.arm.newest(now, timeout)
        return stamp, joints, float(self.width.newest(now, timeout)[1][0])
