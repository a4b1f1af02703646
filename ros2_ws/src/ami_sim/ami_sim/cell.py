"""The simulated cell: it accepts a real controller's commands, and gives a real robot's sensor readings."""

import random
from collections.abc import Container, Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.task import CHARGER_SCENES, require_applicable
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.intrinsics import load_lens
from ami_sim.controllers.admittance import AdmittanceController
from ami_sim.controllers.delay import DelayLine, Delays
from ami_sim.controllers.trajectory import PERIOD, TrajectoryController
from ami_sim.perturbations import Perturbation, everyday
from ami_sim.perturbations.editor import SceneEditor
from ami_sim.rendering.camera import SimulatedCamera, body_name, looking_at
from ami_sim.rendering.sensor import Sensor
from ami_sim.rendering.stereo import stereo_depth
from ami_sim.tasks import scene_for
from ami_sim.tasks.five_joints import nearest_joints
from ami_sim.world import arm, room
from ami_sim.world.arm_covers import cover_arm

CYCLES_PER_STEP = 5
STEP = CYCLES_PER_STEP * PERIOD
"""Seconds that `Cell.step` advances, and so the period of the joint states."""

JointMessage = tuple[list[str], list[float]]


class CameraFrame(NamedTuple):
    camera: str
    image: np.ndarray
    depth: np.ndarray | None


class Cell:
    def __init__(
        self, robot: Robot, task: str, perturbation: Perturbation | None = None, delays: Delays | None = None
    ) -> None:
        self.robot = robot
        self.scene, self._task = scene_for(task), task
        self.perturbation = perturbation or Perturbation()
        """The perturbation that the next `reset` applies."""
        self._delays = delays or Delays()
        self._kinematics, self._arm = Kinematics(robot.arm), self.scene.arm(robot)
        self.cameras = {name: SimulatedCamera(name, load_lens(c.calibration)) for name, c in robot.cameras.items()}
        self.model = self._build()
        self.data = mujoco.MjData(self.model)
        self.objects = np.flatnonzero(self.model.geom_bodyid >= self._first_object)
        """The ids of the geoms of the task's objects."""
        self._editor = SceneEditor(self.scene, self.model, self.data, [*map(body_name, self.cameras)], self.objects)
        self._joints = np.array([self.model.joint(name).qposadr[0] for name in robot.arm.joints])
        if self._joints.tolist() != list(range(len(self._joints))):
            raise AmiError("the simulator needs arm.joints in order, from the base to the flange.")
        self._finger = self.model.joint(self._arm.finger_joints[0]).qposadr[0]
        self.controller = TrajectoryController(robot.arm.joints, np.array(robot.arm.home))
        self.admittance: AdmittanceController | None = None
        if robot.compliance:
            parameters = robot.compliance.parameters(robot.arm, robot.signals.wrench_payload)
            self.admittance = AdmittanceController(robot.arm, parameters)
            self.controller.interpolate_from_desired_state = True
        self.rewind()
        self.reset(0)

    @property
    def age(self) -> float:
        """Seconds of simulated physics. Unlike `time`, it never jumps."""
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
        return self._arm.width(float(self.data.qpos[self._finger]))

    @property
    def wrench(self) -> np.ndarray:
        """The tool's force and torque on the flange, in its frame, including the tool's weight."""
        return -self.data.sensordata[:6]

    def rewind(self) -> None:
        """Set the clock back to its start: 1 s, because a controller reads a stamp of zero as "now"."""
        self._cycles = round(1 / PERIOD)
        self.clock_offset = 0.0
        self._shuffler = random.Random(0)

    def reset(self, seed: int) -> None:
        """Place the objects and the arm for this seed, and apply the perturbation. The clock is not reset."""
        require_applicable(self.perturbation.factors, self._task)
        self.seed, self.succeeded = seed, False
        self._achieved_for = self.succeeded_for = 0.0
        mujoco.mj_resetData(self.model, self.data)
        self._editor.restore()
        rng = np.random.default_rng([seed, 0])
        self.scene.place(self.model, self.data, rng)
        self._editor.apply(self.perturbation, seed)
        self.sensor: Sensor | None = self._editor.sensor
        for camera in self.cameras.values():
            camera.upload_assets()
        self.start_pose = self.scene.start_pose(rng)
        home = np.array(self.robot.arm.home)
        if self.robot.arm.reaches_any_pose:
            joints = self._kinematics.inverse(self.start_pose, home)
        else:
            joints = nearest_joints(self._kinematics, self.start_pose, home)
        self.data.qpos[self._joints] = joints
        self.controller.hold(joints)
        if self.admittance:
            self.admittance.reset()
        self.data.ctrl[:-1] = joints
        self.commanded = [joints]
        """The trajectory controller's commands in the last step. A compliant arm's deflection is not in them."""
        self._to_arm: DelayLine[np.ndarray] = DelayLine(self._delays.arm)
        self._to_gripper: DelayLine[float] = DelayLine(self._delays.gripper)
        self._from_cameras: DelayLine[CameraFrame] = DelayLine(self._delays.camera)
        self._width_goal = self._width_setpoint = self.robot.gripper.stroke
        for finger in self._arm.finger_joints:
            self.data.joint(finger).qpos = self._arm.finger_position(self._width_goal)
        mujoco.mj_forward(self.model, self.data)

    def command_gripper(self, joint_value: float) -> None:
        if np.isfinite(joint_value):
            self._to_gripper.put(self.age, self.robot.gripper.to_width(joint_value))

    def step(self) -> None:
        data, travel = self.data, arm.FINGER_SPEED * PERIOD
        # The arm's joints come first in the model, each with one position and one velocity.
        controls, joints, velocities = data.ctrl, data.qpos[: len(self._joints)], data.qvel[: len(self._joints)]
        self.commanded = []
        for _ in range(CYCLES_PER_STEP):
            self._cycles += 1
            age = self.age
            target = self.controller.update(age + self.clock_offset, joints, velocities)
            self.commanded.append(target)
            self._to_arm.put(age, self.admittance.update(target, joints, self.wrench) if self.admittance else target)
            for command in self._to_arm.take(age):
                controls[:-1] = command
            for width in self._to_gripper.take(age):
                self._width_goal = width
            self._width_setpoint += min(max(self._width_goal - self._width_setpoint, -travel), travel)
            controls[-1] = self._arm.finger_position(self._width_setpoint)
            mujoco.mj_step(self.model, data)
        self.scene.update(self.model, data)
        self._achieved_for = self._achieved_for + STEP if self.scene.achieved(self.model, data) else 0.0
        self.succeeded |= self._achieved_for > self.scene.hold_seconds - STEP / 2
        self.succeeded_for += STEP * self.succeeded

    def joint_messages(self) -> list[JointMessage]:
        """Joint states as real drivers may publish them: the arm's in random order, the gripper's separately."""
        joints = list(zip(self.robot.arm.joints, self.joints.tolist(), strict=True))
        self._shuffler.shuffle(joints)
        gripper = self.robot.gripper
        return [
            ([name for name, _ in joints], [position for _, position in joints]),
            ([gripper.joint], [gripper.to_joint(self.width)]),
        ]

    def due(self, rate: float) -> bool:
        """Whether a periodic event of `rate` Hz falls in this step."""
        return int(self.age * rate + 1e-6) > int((self.age - STEP) * rate + 1e-6)

    def frames(self, cameras: Iterable[str], with_depth: Container[str] = ()) -> list[CameraFrame]:
        """The frames that arrive from these cameras in this step, after their latency. Call it once a step."""
        for name in cameras:
            if self.due(self.robot.cameras[name].rate):
                depth = self.measure_depth(name) if name in with_depth else None
                self._from_cameras.put(self.age, CameraFrame(name, self.render(name), depth))
        return self._from_cameras.take(self.age)

    def render(self, camera: str) -> np.ndarray:
        """The RGB uint8 image of this instant. Rendering it again gives the same image, noise included."""
        device = self.cameras[camera]
        image = device.render(self.model, self.data)
        if self.sensor is None:
            return image
        seed = [self.seed, 3, list(self.cameras).index(camera)]
        return self.sensor.capture(image, device.lens, device.flow(self.model, self.data), seed, self.time)

    def render_depth(self, camera: str) -> np.ndarray:
        return self.cameras[camera].render_depth(self.model, self.data)

    def measure_depth(self, camera: str) -> np.ndarray:
        """The true depth, with the camera's `depth_noise`."""
        depth, noise = self.render_depth(camera), self.robot.cameras[camera].depth_noise
        seed = [self.seed, 4, list(self.cameras).index(camera), abs(round(1000 * self.time))]
        return stereo_depth(depth, noise, np.random.default_rng(seed)) if noise else depth

    def close(self) -> None:
        for camera in self.cameras.values():
            camera.close()

    def _build(self) -> mujoco.MjModel:
        if self.robot.workspace.table_height < 0:
            raise AmiError("the simulated table is at height 0, and workspace.table_height is below it. Raise it.")
        spec = self._arm.build()
        flange = spec.body(self.robot.arm.flange_frame)
        for name, camera in self.cameras.items():
            if mount := self.robot.cameras[name].mount:
                camera.attach(flange, mount.matrix())
                self._arm.add_camera_housing(flange, mount.position, mount.quaternion)
            else:
                camera.attach(spec.worldbody, looking_at(self.scene.looked_at, self.scene.viewpoint))
        if self.scene.covered_arm:
            cover_arm(spec, [camera.mount.position for camera in self.robot.cameras.values() if camera.mount])
        room.add_room(spec, self.scene.table())
        if self._task in CHARGER_SCENES:
            everyday.add_clutter(spec)
        self._first_object = len(spec.bodies)
        self.scene.build(spec)
        spec.option.timestep = PERIOD
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        return spec.compile()
