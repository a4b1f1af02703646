"""The admittance controller's stand-in, its settings, and the executor above it in the simulated cell."""

import numpy as np
import pytest
import yaml

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml
from ami_core.common.share import config_file
from ami_core.control.executor import TICK, Executor, State
from ami_core.control.teleop.controls import Controls
from ami_core.control.teleop.steering import Steering
from ami_core.episodes.task import load_task
from ami_core.episodes.trials.study import cell_fingerprint
from ami_core.robot import load_robot
from ami_core.robot.kinematics import Kinematics
from ami_sim.cell import STEP, Cell
from ami_sim.controllers.admittance import AdmittanceController
from ami_sim.controllers.trajectory import PERIOD
from ami_sim.lockstep import Lockstep
from ami_tools.benchmarks.contact import bench_contact, press
from support import ROOT, line_chunk, robot_file

SECTION = {"controller": "/admittance_controller"}
STIFFNESS = 3000


def load(folder, base="sim", **changes):
    return load_robot(robot_file(folder, base, **{"compliance": dict(SECTION)} | changes))


class Run(Lockstep):
    """A started arm in free space, which a hand can push."""

    def __init__(self, robot):
        self.commands, self.path = [], []
        super().__init__(Cell(robot, "unplug_charger"), seed=1)
        self.start = self.tcp

    @property
    def tcp(self):
        return self.executor.kinematics.forward(self.cell.joints)

    def moved(self):
        return 1000 * (self.tcp - self.start)[:3, 3]

    def push(self, *force):
        self.cell.data.body("hand").xfrc_applied[:3] = force

    def wait(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.step()
            self.commands += self.cell.commanded
            self.path.append(self.moved())

    def travel(self, velocity, seconds, then=0.0):
        """Along a line from the start, and then at its end, by ten chunks a second."""
        began = self.cell.time
        for _ in range(round((seconds + then) / 0.1)):
            chunk = line_chunk(self.start, self.cell.time)
            chunk.poses[:, :3, 3] += np.outer((chunk.times - began - 0.2).clip(0, seconds), velocity)
            self.executor.submit(chunk, self.cell.time)
            self.wait(0.1)

    def assert_smooth(self):
        assert np.abs(np.diff(self.commands, 3, axis=0)).max() / PERIOD**3 <= 1.001 * self.cell.robot.limits.jerk


def drive(robot, wrench, seconds, follows=True):
    """The stand-in alone, on an arm that is where it was last commanded. The flange's travel in mm, at each cycle."""
    home, kinematics = np.array(robot.arm.home), Kinematics(robot.arm)
    controller = AdmittanceController(robot.arm, robot.chained_controllers()["/admittance_controller"])
    commands = [home]
    for cycle in range(round(seconds / PERIOD)):
        commands.append(controller.update(home, commands[-1] if follows else home, np.array(wrench(cycle * PERIOD))))
    return kinematics.forward(np.array(commands)), kinematics.forward(home)


def test_compliance_is_off_unless_the_robot_file_asks():
    for name in ("sim", "ur5e", "franka"):
        assert load_robot(name).compliance is None


def test_a_study_does_not_resume_with_other_compliance(tmp_path):
    robots = [load(tmp_path, compliance=None), load(tmp_path), load(tmp_path, compliance__stiffness=2000)]
    assert len({cell_fingerprint(robot, load_task(), 1.0) for robot in robots}) == 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"compliance": {}}, "compliance.controller"),
        ({"compliance__stiffness": 3}, "greater than or equal to 500"),
        ({"compliance__stiffness": 15_000}, "damping of 1500"),
        ({"compliance__max_deflection": 30}, "not millimetres"),
        ({"signals__wrench": None}, "compliance needs signals.wrench"),
    ],
)
def test_a_bad_section_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(AmiError, match=cause):
        load(tmp_path, **changes)


def test_the_shipped_controller_file_has_the_default_gains(tmp_path):
    robot = load(tmp_path, "ur5e", arm__trajectory_topic="/compliant_trajectory_controller/joint_trajectory")
    shipped = yaml.safe_load((ROOT / "config/controllers/ur5e_compliant.yaml").read_text())
    for controller, parameters in robot.chained_controllers().items():
        for name, wanted in parameters.items():
            found = shipped[controller.strip("/")]["ros__parameters"]
            for key in name.split("."):
                found = found[key]
            assert found == wanted or found == pytest.approx(wanted, rel=1e-4), name


def test_the_tool_yields_to_force_and_not_to_torque_and_nan_counts_as_no_force(tmp_path):
    robot = load(tmp_path, signals__wrench_payload=None)
    path, home = drive(robot, lambda t: [30, 0, 0, 5, 5, 5] if t < 2.5 else [30, 0, np.nan, 0, 0, 0], 5)
    travel = poses.relative(home, path)[:, :3, 3]
    assert travel[1250] == pytest.approx([30 / STIFFNESS, 0, 0], abs=2e-5)
    assert travel[round(robot.compliance.time_constant / PERIOD), 0] == pytest.approx(0.0063, abs=1e-4)
    assert poses.angle(home, path).max() < 1e-3
    assert travel[-1] == pytest.approx(0, abs=2e-5)


def test_the_command_winds_up_while_the_arm_does_not_follow(tmp_path):
    robot = load(tmp_path, signals__wrench_payload=None)
    path, home = drive(robot, lambda _: [0, 0, -20, 0, 0, 0], 2, follows=False)
    assert poses.distance(home, path[-1]) == pytest.approx(2 * 20 / 1000, rel=0.05)
    executor = Executor(robot)
    executor.interlocks.scaling.add(1, np.zeros(1))
    assert "Do not resume" in executor.interlocks.taken_over(1)


def test_a_press_into_the_charger_ends_gently():
    result = bench_contact()
    rigid, compliant = result["rigid"], result["compliant"]
    assert rigid["faulted"] and rigid["peak_n"] > 120 and rigid["resting_n"] < 20
    assert not compliant["faulted"] and compliant["peak_n"] < 80
    assert compliant["resting_n"] == pytest.approx(0.005 * STIFFNESS, abs=2)


def test_a_deep_press_stops_and_backs_off_until_the_spring_is_slack(tmp_path):
    result = press(load(tmp_path, compliance__max_deflection=0.012), seed=1, depth=0.045)
    assert result["faulted"] and result["resting_n"] < 10


def test_in_free_space_it_moves_as_a_rigid_arm_does(tmp_path):
    runs = [Run(load(tmp_path)), Run(load(tmp_path, compliance=None))]
    for run in runs:
        run.travel((0, 0.25, 0), 0.8, then=1)
        assert run.executor.state is State.RUNNING
    assert np.abs(np.subtract(runs[0].path, runs[1].path)).max() < 4  # With the lead left in, it is 8 mm.


def test_a_push_within_the_bound_is_no_tracking_error(tmp_path):
    run = Run(load(tmp_path, limits__tracking_error=0.015))
    run.wait(0.2)
    run.push(-70, 0, 0)
    run.travel((0, 0.05, 0), 1.5, then=0.5)
    assert run.executor.state is State.RUNNING
    assert run.moved() == pytest.approx([-70 / 3, 75, 0], abs=1)
    assert run.executor.deflection.present() == pytest.approx(run.cell.joints - run.commands[-1], abs=5e-4)


def test_a_push_past_the_bound_faults_and_only_an_operator_may_move_on(tmp_path):
    run = Run(load(tmp_path, limits__back_off=0))
    run.wait(0.2)
    run.push(0, 100, 0)
    run.travel((0, 0, 0), 2.5)
    assert run.executor.state is State.FAULTED and "past compliance.max_deflection of 30 mm" in run.executor.detail
    run.executor.reset()
    with pytest.raises(AmiError, match="yielded by 33 mm"):
        run.executor.start(run.cell.time)
    run.executor.jog(np.array([0, 0.05, 0, 0, 0, 0]), run.cell.time)
    run.wait(0.2)
    assert run.executor.state is State.JOGGING


def test_a_back_off_waits_for_the_spring_before_it_says_that_the_arm_is_still_loaded(tmp_path):
    run = Run(load(tmp_path, compliance__max_deflection=0.02))
    run.wait(0.2)
    run.push(0, -90, 0)
    run.travel((0, 0.02, 0), 0.6)
    assert run.executor.state is State.FAULTED
    run.wait(0.5)
    run.push(0, 0, 0)
    run.wait(1.5)
    assert "The load is gone" in run.executor.detail and not run.executor.is_moving(run.cell.time)
    run.assert_smooth()


def test_an_idle_arm_yields_and_returns_and_is_not_started_meanwhile(tmp_path):
    run = Run(load(tmp_path))
    run.executor.stop()
    run.wait(0.5)
    run.push(0, 0, 45)
    run.wait(0.2)
    with pytest.raises(AmiError, match="still moving"):
        run.executor.start(run.cell.time)
    run.wait(1.8)
    assert run.moved() == pytest.approx([0, 0, 15], abs=0.2)
    run.push(0, 0, 0)
    run.wait(2)
    assert run.moved() == pytest.approx(0, abs=0.2) and run.executor.state is State.IDLE
    assert np.ptp(run.commands, axis=0).max() < 1e-4


@pytest.mark.parametrize("how", ["start", "jog", "new executor", "teleoperation"])
def test_moving_off_under_load_does_not_count_the_deflection_twice(tmp_path, how):
    run = Run(robot := load(tmp_path))
    run.executor.stop()
    run.wait(0.2)
    run.push(0, 0, 36)
    run.wait(2)
    if how == "new executor":
        run.executor = Executor(robot)
        run.wait(0.2)
    executor, cell = run.executor, run.cell
    for _ in range(2):
        if how == "jog":
            executor.jog(np.array([0, 0.01, 0, 0, 0, 0]), cell.time)
        else:
            executor.start(cell.time)
        controls = read_yaml(config_file("input", "gamepad"), Controls)
        steering = Steering(robot, executor.kinematics, executor.measured, controls, cell.time, robot.gripper.stroke)
        for _ in range(12):
            assert how != "teleoperation" or executor.submit(steering.step(cell.time, np.zeros(6)), cell.time, True)
            run.wait(TICK)
        executor.stop()
        run.wait(0.6)
    assert executor.state is State.IDLE
    assert np.array(run.path)[-240:, 2] == pytest.approx(12, abs=0.3)
    run.assert_smooth()


def test_the_guards_keep_the_deflected_arm_inside_too(tmp_path):
    edge = Run(load(tmp_path)).start[1, 3] + 0.06
    run = Run(load(tmp_path, workspace__upper=[0.75, float(edge), 0.55]))
    run.wait(0.2)
    run.push(0, 60, 0)
    run.travel((0, 0.04, 0), 2, then=0.5)
    assert "held back by the workspace box" in run.executor.detail
    assert 50 < np.max(run.path, axis=0)[1] < 60
