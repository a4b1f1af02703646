"""The simulated cell: it takes what a real controller takes, and gives what real sensors give."""

import mujoco
import numpy as np

from ami_core.errors import AmiError
from ami_core.kinematics import Kinematics
from ami_core.lens import load_lens
from ami_core.robot import Robot
from ami_sim import arm, room
from ami_sim.controller import PERIOD, TrajectoryController
from ami_sim.delay import DelayLine, Delays
from ami_sim.fisheye import Fisheye
from ami_sim.perturbations import Perturbation
from ami_sim.tasks import scene_for

CYCLES_PER_STEP = 5
STEP = CYCLES_PER_STEP * PERIOD
"""Seconds that `Cell.step` advances, and so the period of the joint states."""

JointMessage = tuple[list[str], list[float]]


class Cell:
    def __init__(
        self, robot: Robot, task: str, perturbation: Perturbation | None = None, delays: Delays | None = None
    ) -> None:
        self.robot = robot
        self.scene = scene_for(task)
        self._perturbation = perturbation or Perturbation()
        self._delays = delays or Delays()
        self._kinematics = Kinematics(robot.arm)
        self.cameras = {name: Fisheye(name, load_lens(c.calibration)) for name, c in robot.cameras.items()}
        self.model = self._build()
        self.data = mujoco.MjData(self.model)
        self._joints = np.array([self.model.joint(name).qposadr[0] for name in robot.arm.joints])
        self._finger = self.model.joint(arm.FINGERS[0]).qposadr[0]
        self.controller = TrajectoryController(robot.arm.joints, np.array(robot.arm.home))
        self.rewind()
        self.reset(0)

    @property
    def age(self) -> float:
        """Physical time, which never jumps."""
        return self._cycles * PERIOD

    @property
    def time(self) -> float:
        """The clock that the controller and the sensors' stamps use."""
        return self.age + self.clock_offset

    @property
    def joints(self) -> np.ndarray:
        return self.data.qpos[self._joints]

    @property
    def joint_speed(self) -> float:
        return float(np.abs(self.data.qvel[self._joints]).max())

    @property
    def width(self) -> float:
        return 2 * float(self.data.qpos[self._finger])

    @property
    def wrench(self) -> np.ndarray:
        """The tool's force and torque on the flange, in its frame, with the tool's weight in them."""
        return -self.data.sensordata[:6]

    def rewind(self) -> None:
        """Set the clock back to its start: 1 s, because a controller reads a stamp of zero as "now"."""
        self._cycles = round(1 / PERIOD)
        self.clock_offset = 0.0
        self._shuffler = np.random.default_rng(0)

    def reset(self, seed: int) -> None:
        """Lay out the episode of this seed. The clock runs on."""
        self.seed, self.succeeded = seed, False
        self._achieved_for = 0.0
        mujoco.mj_resetData(self.model, self.data)
        self._perturbation.apply(self.model, seed)
        for camera in self.cameras.values():
            camera.upload_textures()
        self.start_pose = self.scene.place(self.model, self.data, np.random.default_rng([seed, 0]))
        joints = self._kinematics.inverse(self.start_pose, np.array(self.robot.arm.home))
        self.data.qpos[self._joints] = joints
        self.controller.hold(joints)
        self.data.ctrl[:-1] = joints
        self.commanded = [joints]
        """The controller's commands in the last step."""
        self._to_arm: DelayLine[np.ndarray] = DelayLine(self._delays.arm)
        self._to_gripper: DelayLine[float] = DelayLine(self._delays.gripper)
        self._from_cameras: DelayLine[tuple[str, np.ndarray]] = DelayLine(self._delays.camera)
        self._width_goal = self._width_setpoint = self.robot.gripper.stroke
        for finger in arm.FINGERS:
            self.data.joint(finger).qpos = self._width_goal / 2
        mujoco.mj_forward(self.model, self.data)

    def command_gripper(self, joint_value: float) -> None:
        if np.isfinite(joint_value):
            self._to_gripper.put(self.age, self.robot.gripper.to_width(joint_value))

    def step(self) -> None:
        data, travel = self.data, arm.FINGER_SPEED * PERIOD
        self.commanded = []
        for _ in range(CYCLES_PER_STEP):
            self._cycles += 1
            # The arm's joints come first in the model, each with one position and one velocity.
            self.commanded.append(self.controller.update(self.time, self.joints, data.qvel[self._joints]))
            self._to_arm.put(self.age, self.commanded[-1])
            data.ctrl[:-1] = [data.ctrl[:-1], *self._to_arm.take(self.age)][-1]
            self._width_goal = [self._width_goal, *self._to_gripper.take(self.age)][-1]
            self._width_setpoint += min(max(self._width_goal - self._width_setpoint, -travel), travel)
            data.ctrl[-1] = self._width_setpoint / 2
            mujoco.mj_step(self.model, data)
        self.scene.update(self.model, data)
        self._achieved_for = self._achieved_for + STEP if self.scene.achieved(self.model, data) else 0.0
        self.succeeded |= self._achieved_for > self.scene.hold_seconds - STEP / 2

    def joint_messages(self) -> list[JointMessage]:
        """The arm in no fixed order, and the gripper apart, as real drivers may publish them."""
        order = self._shuffler.permutation(len(self._joints))
        gripper = self.robot.gripper
        return [
            ([self.robot.arm.joints[i] for i in order], self.joints[order].tolist()),
            ([gripper.joint], [gripper.to_joint(self.width)]),
        ]

    def due(self, rate: float) -> bool:
        """Whether something that happens `rate` times a second falls in this step."""
        return int(self.age * rate + 1e-6) > int((self.age - STEP) * rate + 1e-6)

    def frames(self) -> list[tuple[str, np.ndarray]]:
        """The pictures that arrive in this step, by camera. Call it once a step."""
        for name, camera in self.robot.cameras.items():
            if self.due(camera.rate):
                self._from_cameras.put(self.age, (name, self.render(name)))
        return self._from_cameras.take(self.age)

    def render(self, camera: str) -> np.ndarray:
        return self.cameras[camera].render(self.model, self.data)

    def close(self) -> None:
        for camera in self.cameras.values():
            camera.close()

    def _build(self) -> mujoco.MjModel:
        if self.robot.workspace.table_height < 0:
            raise AmiError("the simulated table is at height 0, and workspace.table_height is below it. Raise it.")
        spec = arm.build_arm(self.robot)
        flange = spec.body(self.robot.arm.flange_frame)
        for name, camera in self.cameras.items():
            mount = self.robot.cameras[name].mount
            if mount is None:
                raise AmiError(f"the simulator has only wrist cameras. Give camera '{name}' a mount.")
            camera.attach(flange, mount)
            arm.add_camera_housing(flange, mount.position, mount.quaternion)
        room.add_room(spec)
        self.scene.build(spec)
        spec.option.timestep = PERIOD
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        return spec.compile()
