"""Runs a bundle from a program's own loop: camera frames and a state in, absolute targets out. It moves nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ami_core.common.errors import AmiError, warn
from ami_core.policy.bundle import Bundle
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import ActionChunk, Observation
from ami_core.policy.outcome import Judgement
from ami_core.policy.sources import LoadedPolicy, open_bundle, open_policy
from ami_core.policy.spaces import from_actions
from ami_core.robot import Robot, load_robot
from ami_core.robot.kinematics import Kinematics


@dataclass(frozen=True)
class Prediction:
    """A chunk of N = `spec.horizon` steps. Step 0 is the present. No limit or workspace has been checked."""

    times: np.ndarray
    """(N,) seconds at which each step should be reached, on the clock of `predict`'s `time`."""
    actions: np.ndarray
    """(N, A) as the model gives them. For a policy on raw vectors they are the result, in the dataset's own units."""
    novelty: float | None
    """The scene monitor's score, if the bundle has one. Over 1, the images are unlike the demonstrations'."""
    _targets: dict[str, np.ndarray] = field(repr=False)
    judgement: Judgement | None = None
    """If the bundle has a judge: the task's `progress`, the probability that it is `done`, and the `risk`."""

    @property
    def poses(self) -> np.ndarray:
        """(N, 4, 4) TCP poses in metres, in the frame of `state['tcp_pose']`: the robot's base frame."""
        return self._target("poses")

    @property
    def widths(self) -> np.ndarray:
        """(N,) gripper widths to command, in metres."""
        return self._target("widths")

    @property
    def joints(self) -> np.ndarray:
        """(N, J) radians in the order of `spec.joints`, for a policy in joint space."""
        return self._target("joints")

    def _target(self, name: str) -> np.ndarray:
        if name not in self._targets:
            fix = " For poses, give load_policy the robot." if "joints" in self._targets else ""
            raise AmiError(f"this policy gives no {name}, only {' and '.join(self._targets) or 'actions'}.{fix}")
        return self._targets[name]


class Predictor:
    """A bundle with the robot's own preprocessing, history and depth model. `load_policy` makes one.

    It is also a `Policy`. `spec.cameras` and `spec.state_shapes` name its inputs. Use it from one thread.
    """

    def __init__(self, policy: LoadedPolicy, depth_model: DepthModel | None, robot: Robot | None, speed: float) -> None:
        self.spec, self.provider = policy.spec, policy.provider
        self._policy, self._depth_model, self._robot, self._speed = policy, depth_model, robot, speed
        self._kinematics = Kinematics(robot.arm) if robot and self.spec.action_space == "joints" else None
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Begin an episode: forget the history, and seed the diffusion's noise."""
        if not isinstance(seed, Integral) or seed < 0:
            raise AmiError(f"the seed is {seed!r}. Give a whole number of 0 or more.")
        self._policy.reset(seed)
        self._history: ObservationHistory = ObservationHistory(self.spec, self._depth_model, self._speed)

    def predict(
        self,
        images: Mapping[str, np.ndarray],
        state: Mapping[str, ArrayLike],
        *,
        depths: Mapping[str, np.ndarray] | None = None,
        time: float | None = None,
    ) -> Prediction:
        """Add the present measurements to the history, and compute the chunk that follows them.

        Call this or `observe` at least once in each period of the policy, 1 / (`spec.rate` × speed) seconds. On the
        robot a chunk also continues the last one's committed steps. Here each starts from the measurements alone.

        Args:
            images: For each of `spec.cameras`, its whole frame: uint8 RGB (height, width, 3), up to 8192 pixels a
                side. It is cropped, resized and masked as in training. The lens and the mount must be those of the
                demonstrations, which a frame alone cannot show.
            state: For each of `spec.state_shapes`, its value when the frames were captured. `tcp_pose` is a 4×4
                matrix in metres, in a base frame whose z points up. `gripper_width` is in metres, and `joints` are
                radians in the order of `spec.joints`. `wrench` is force (N) and torque (N·m), and `imu` is
                acceleration (m/s²) and turn rate (rad/s). A policy on raw vectors takes only `state`.
            depths: For each of `spec.sensed_depth`, float metres (height, width), aligned to the frame, with NaN or 0
                where unknown. A bundle that has a depth model takes none.
            time: The capture time in seconds, rising from call to call. By default 0, and then one period more.

        Raises:
            AmiError: A name is missing or unknown, or a value has the wrong shape or type, holds NaN, or is no rigid
                pose. The history is then unchanged.
        """
        self.observe(images, state, depths=depths, time=time)
        observation = self._history.observation()
        output = self.infer(observation)
        targets = self._targets(output.actions.astype(float), observation)
        if not all(np.isfinite(values).all() for values in (output.actions, *targets.values())):
            raise AmiError("the policy's output holds NaN or infinity. Check the units of the state.")
        novelty = None if output.novelty is None else float(output.novelty.max())
        times = self._history.time + self.spec.action_offsets / self._speed
        return Prediction(times, output.actions, novelty, targets, output.judgement)

    def observe(
        self,
        images: Mapping[str, np.ndarray],
        state: Mapping[str, ArrayLike],
        *,
        depths: Mapping[str, np.ndarray] | None = None,
        time: float | None = None,
    ) -> None:
        """Add measurements to the history without running the policy, while you execute an earlier chunk.

        The arguments are those of `predict`.
        """
        self._history.add(images, state, depths, time)

    def infer(self, observation: Observation) -> ActionChunk:
        """Run the model on an observation that is already preprocessed and stacked, as an `Environment` gives it."""
        return self._policy.infer(observation)

    def _targets(self, actions: np.ndarray, observation: Observation) -> dict[str, np.ndarray]:
        spec = self.spec
        if spec.raw:
            return {}
        if spec.action_space == "joints":
            targets = {"joints": actions[:, :-1]}
            if self._kinematics:
                targets["poses"] = self._kinematics.forward(targets["joints"])
        else:
            targets = {"poses": from_actions(observation.state["tcp_pose"][-1], actions)[0]}
        widths = actions[:, -1]
        return targets | {"widths": spec.commanded_widths(widths, self._robot.gripper) if self._robot else widths}


def load_policy(
    bundle: str | Path, *, provider: str = "auto", threads: int = 0, speed: float = 1.0, robot: str | Path | None = None
) -> Predictor:
    """Open a bundle, verify its files, and check that this machine reproduces its stored output.

    Args:
        bundle: The folder that `export` wrote or, with `robot`, a policy file.
        provider: `tensorrt`, `cuda` or `cpu`. `auto` takes the first of those that works.
        threads: The CPU threads for the model. 0 is half of the cores, and at most 4.
        speed: Over 0 and up to 1. Below 1, the chunks' times and the history are stretched by 1 / speed.
        robot: A shipped robot's name, or a robot file. A policy in joint space needs it to give poses, and one that
            was trained on measured widths needs its `gripper.squeeze`.

    Returns:
        The policy, reset with seed 0.
    """
    if not (isinstance(speed, Real) and 0 < speed <= 1):
        raise AmiError(f"speed is {speed!r}. Give a number over 0 and up to 1.")
    if not isinstance(threads, int) or threads < 0:
        raise AmiError(f"threads is {threads!r}. Give a whole number of 0 or more.")
    settings = None if robot is None else load_robot(robot)
    opened = open_bundle(Path(bundle), settings) if settings else Bundle.open(Path(bundle))
    if settings and opened.spaces.joints not in ((), settings.arm.joints):
        raise AmiError(f"{bundle} works on the joints {', '.join(opened.spaces.joints)}, and arm.joints differs.")
    policy = open_policy(opened, provider, threads)
    if policy.spec.measured_widths and not (settings and settings.gripper.squeeze is not None):
        warn(
            f"{bundle} was trained on measured widths, which hold no squeeze, so it may drop things. Give load_policy "
            "a robot file with gripper.squeeze."
        )
    return Predictor(policy, DepthModel.of(opened, policy.provider, threads), settings, speed)
