"""An operator with a leader arm, the real executor, and an arm that follows it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml, validate
from ami_core.common.share import config_file
from ami_core.control.executor import Executor, State
from ami_core.control.teleop.controls import Controls, Leader, Pad
from ami_core.control.teleop.leader import LeaderState
from ami_core.control.teleop.teleoperation import Teleoperation
from ami_core.robot import load_robot
from support import Rig

LEADER, KEYBOARD = (read_yaml(config_file("input", name), Controls) for name in ("leader", "keyboard"))
STEP = 0.026


class Operator:
    def __init__(self, robot):
        self.rig = rig = Rig(load_robot(robot), start=False)
        rig.executor = self.executor = Executor(rig.robot, has_policy=False)
        rig.run(0.12)
        self.pad = Pad(LEADER)
        self.teleop = Teleoperation(rig.robot, self.executor.measured, [self.pad], self, has_policy=False)
        self.home = rig.joints.copy()

    def executor_state(self):
        return self.executor.state

    def call(self, service, on_answer):
        getattr(self.executor, service)(self.rig.now)

    def send_chunk(self, chunk):
        self.executor.submit(chunk, self.rig.now, by_operator=True) if chunk else self.executor.let_go(self.rig.now)

    def lead(self, seconds, offset, width=None, held=True):
        """Hold the leader at `offset` from home. None is a leader that is silent."""
        rig, teleop = self.rig, self.teleop
        for _ in range(round(seconds / STEP)):
            if offset is not None:
                teleop.leader = rig.now, LeaderState(self.home + np.resize(offset, len(self.home)), width)
            teleop.add_joy(self.pad, rig.now, [], [0] * 9 + [held])
            teleop.tick(rig.now)
            rig.run(STEP)
            if rig.widths:
                rig.width = teleop.commanded_width = rig.widths.pop()


@pytest.mark.parametrize("robot", ["so101_sim", "sim"])
def test_the_arm_joins_the_leader_slowly_then_keeps_up_and_only_while_the_dead_man_is_held(robot):
    operator, offset = Operator(robot), np.array([0.3, 0, 0, -0.2, 0, 0])
    rig = operator.rig
    operator.lead(0.3, offset, held=False)
    assert np.array_equal(rig.joints, operator.home)
    operator.lead(0.7, offset)
    homing = rig.robot.limits.homing_velocity
    assert 0.1 < rig.joints[0] < 0.7 * homing and rig.peak(1) < 2 * homing  # The planner surges as it sets off.
    operator.lead(1.2, offset)
    np.testing.assert_allclose(rig.joints - operator.home, offset[: len(rig.joints)], atol=0.005)
    operator.lead(1.2, -0.5 * offset)
    np.testing.assert_allclose(rig.joints - operator.home, -0.5 * offset[: len(rig.joints)], atol=0.02)
    assert rig.peak(1) > 0.8 and operator.executor.counts["rejected"] == 0
    rig.assert_within_limits()


@pytest.mark.parametrize(("offset", "cause"), [([0, 0, 25, 0, 0], "elbow_flex is 25.0 rad"), (None, "is silent")])
def test_a_leader_that_is_far_off_or_silent_stops_the_arm_until_it_is_back(offset, cause):
    operator = Operator("so101_sim")
    operator.lead(0.5, [0.4, 0, 0, 0, 0])
    operator.lead(0.8, offset)
    stopped_at = operator.rig.joints
    operator.lead(0.5, offset)
    assert cause in operator.teleop.problem and 0.05 < stopped_at[0] < 0.3
    np.testing.assert_allclose(operator.rig.joints, stopped_at, atol=2e-3)
    operator.lead(1.5, 0)
    assert not operator.teleop.problem and abs(operator.rig.joints[0]) < 0.01


def test_an_open_trigger_drops_nothing_until_it_has_been_closed_again():
    operator = Operator("so101_sim")
    stroke = operator.rig.robot.gripper.stroke
    operator.lead(0.2, 0, stroke)
    operator.lead(0.8, 0, 0.01)
    operator.lead(0.2, 0, stroke, held=False)
    operator.lead(0.5, 0, stroke)
    assert operator.rig.width == pytest.approx(0.01)
    operator.lead(0.1, 0, 0.005)
    operator.lead(0.8, 0, stroke)
    assert operator.rig.width == pytest.approx(stroke)


@settings(max_examples=5)
@given(st.lists(st.lists(st.floats(-0.55, 0.55), min_size=5, max_size=5), min_size=3, max_size=3))
def test_no_motion_of_the_leader_breaks_a_limit(moves):
    operator = Operator("so101_sim")
    operator.lead(0.1, 0)
    for offset in np.cumsum(moves, axis=0):
        operator.lead(0.6, offset)
    assert operator.executor.state is State.RUNNING
    operator.rig.assert_within_limits()


def test_a_message_is_read_by_name_and_its_trigger_by_its_range():
    robot = load_robot("so101_sim")
    leader = Leader(topic="/leader", joints=tuple("abcde"), gripper="trigger", gripper_range=(100, 0))
    state = LeaderState.read(leader, robot, [*"edcba", "trigger"], [5, 4, 3, 2, 1, 0])
    assert state.joints.tolist() == [1, 2, 3, 4, 5] and state.width == robot.gripper.stroke
    assert LeaderState.read(leader, robot, [*"abcde", "trigger"], [0] * 5 + [np.nan]).width is None
    assert LeaderState.read(leader, robot, "abcde", [0, 0, np.nan, 0, 0]) is None
    assert LeaderState.read(leader, robot, "abcd", [0] * 4) is None
    assert LeaderState.read(LEADER.leader, robot, [*robot.arm.joints, "gripper"], [0] * 5 + [0.2]).width == 0.032


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"topic": "joint_states"}, "the robot's own"),
        ({"joints": ["a", "b"]}, "has 2 names"),
        ({"gripper_range": [1, 1]}, "one value twice"),
        ({"velocity": 60}, "radians, not degrees"),
    ],
)
def test_a_bad_leader_is_refused(change, cause):
    file = {"topic": "/joy", "buttons": {"deadman": 0}, "leader": {"topic": "/leader"} | change}
    with pytest.raises(AmiError, match=cause):
        validate(Controls, file, "leader.yaml").require_suits(load_robot("so101_sim"))


def test_the_pages_keys_do_not_start_an_arm_of_five_joints():
    operator = Operator("so101_sim")
    operator.teleop.add_joy(Pad(KEYBOARD), operator.rig.now, [1] * 6, [1, 0])
    assert operator.executor.state is State.IDLE and "5 joints" in operator.teleop.problem
