"""Lost messages, stalls, clock steps and stray states, between the executor and the controller."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.control.executor import State
from ami_sim.controllers.trajectory import PERIOD
from support import Rig, changed_robot, line_chunk

SIDEWAYS = (0, 0.2, 0)
either_evidence = pytest.mark.parametrize("controller_state", [True, False])


def tcp_speed(rig):
    path = rig.executor.kinematics.forward(np.array(rig.commanded))[:, :3, 3]
    return np.linalg.norm(np.diff(path, axis=0), axis=1).max() / PERIOD


@either_evidence
@pytest.mark.parametrize("velocity", [(0, 0, -0.006), SIDEWAYS])
def test_the_arm_rests_within_0_6_s_of_a_backward_clock_step_that_a_message_crosses(robot, velocity, controller_state):
    rig = Rig(robot, now=1e4, controller_state=controller_state)
    rig.stream(velocity, 0.5)
    sent = len(rig.sent)
    while len(rig.sent) == sent:
        rig.delivery = lambda: 0.004
        rig.run(PERIOD)
    rig.step_clock(-3600)
    rig.run(0.6)
    stopped = rig.commanded[-1]
    rig.run(2)
    assert np.array_equal(rig.commanded[-1], stopped) and "clock jumped" in rig.executor.detail


@pytest.mark.parametrize("seconds", [-0.3, -1, -2, -30])
@pytest.mark.parametrize("speed", [0.05, 0.2])
def test_joint_states_alone_show_that_a_slow_message_crossed_the_step(robot, seconds, speed):
    rig = Rig(robot, now=1e4)
    rig.stream((0, speed, 0), 0.5)
    rig.delivery, sent = lambda: 0.004 if len(rig.sent) > sent + 1 else 0.034, len(rig.sent)
    while len(rig.sent) == sent:
        rig.run(PERIOD)
    rig.run(0.032)
    rig.step_clock(seconds)
    rig.run(0.5)
    before = rig.joints
    rig.run(1)
    assert not rig.sent[-1].stamp and np.abs(rig.joints - before).max() < 1e-3


@either_evidence
def test_after_half_a_second_of_lost_messages_none_is_sent_that_would_jump(robot, controller_state):
    rig = Rig(robot, controller_state=controller_state)
    rig.stream(SIDEWAYS, 0.5)
    until = rig.now + 0.5
    rig.delivery = lambda: None if rig.now <= until else 0.002
    rig.stream(SIDEWAYS, 0.8)
    rig.run(1)
    assert rig.executor.state is State.FAULTED and "messages" in rig.executor.detail.lower()
    rig.assert_within_limits()


def test_a_trajectory_that_waited_through_a_stall_is_not_published(robot):
    rig = Rig(robot, controller_state=True)
    rig.stream(SIDEWAYS, 0.5)
    assert rig.executor.tick(rig.now).trajectory and rig.executor.may_publish(rig.now + 0.005)
    assert not rig.executor.may_publish(rig.now + 0.4)


def test_an_executor_that_wakes_after_freedrive_sends_nothing(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.5)
    rig.ticking, sent = False, len(rig.sent)
    rig.run(1)
    for step in range(200):
        if step == 100:
            rig.ticking = True
            rig.executor.emergency_stop(True)
        rig.commanded.append(rig.joints + np.array([0.003, 0, 0, 0, 0, 0]))
        rig.joints = rig.commanded[-1]
        rig.controller.hold(rig.joints)
        rig.run(0.01)
    assert len(rig.sent) == sent


def test_a_start_straight_after_a_stall_does_not_return_to_the_old_command(robot):
    rig = Rig(robot)
    rig.ticking = False
    rig.run(1)
    rig.joints = rig.joints + 0.004
    rig.controller.hold(rig.joints)
    rig.commanded = [rig.joints]
    rig.run(0.2)
    rig.executor.stop()
    rig.ticking = True
    for _ in range(20):
        with suppress(AmiError):
            rig.executor.start(rig.now)
        rig.run(0.05)
    assert rig.executor.state is State.HOLDING and rig.peak(1) < 1e-9


@either_evidence
@pytest.mark.parametrize("speed", [0.05, 0.3])
def test_a_start_at_the_first_moment_after_a_stop_keeps_the_jerk_limit(robot, speed, controller_state):
    rig = Rig(robot, controller_state=controller_state)
    rig.stream((0, speed, 0), 0.5)
    rig.executor.stop()
    stopped_at = rig.now
    while rig.executor.state is State.IDLE:
        assert rig.now < stopped_at + 1
        rig.run(PERIOD)
        with suppress(AmiError):
            rig.executor.start(rig.now)
    rig.run(0.5)
    rig.assert_within_limits()


@pytest.mark.parametrize("earlier", [0.003, 0, -0.003])
def test_a_stray_joint_state_is_no_place_to_start_from(robot, earlier):
    rig = Rig(robot, start=False)
    rig.executor.measured.add(rig.now - earlier, robot.arm.joints, rig.joints + np.array([0.8, 0, 0, 0, 0, 0]))
    with suppress(AmiError):
        rig.executor.start(rig.now)
    rig.run(1)
    assert rig.peak(1) == 0


def test_chunks_that_stand_still_away_from_the_arm_do_not_pass_tcp_speed(tmp_path):
    rig = Rig(changed_robot(tmp_path, limits__tcp_speed=0.1))
    for _ in range(7):
        goal = rig.tcp
        goal[1, 3] += 0.09
        chunk = line_chunk(goal, rig.now)
        assert rig.submit(replace(chunk, offsets=chunk.offsets + 0.2))
        rig.run(0.1)
    assert 0.08 < tcp_speed(rig) <= 0.1


@pytest.mark.parametrize("seconds", [0.2, 0.8])
def test_a_slow_check_of_the_way_home_neither_dates_nor_hurries_the_motion(robot, seconds):
    rig = Rig(robot, np.add(robot.arm.home, (0.4, 0, 0, 0, 0, 0)), start=False)
    rig.executor.home(rig.now)
    rig.ticking = False
    rig.run(seconds)
    rig.ticking = True
    rig.run(3.5)
    assert rig.executor.detail == "at home" and rig.peak(1) <= robot.limits.homing_velocity * 1.0001


def test_a_busy_controller_rejects_no_message_that_holds_the_arm_still(robot):
    rig = Rig(robot, controller_state=True)
    rig.run(0.3)
    assert rig.controller.receive(rig.sent[-1], rig.now + 0.3) is None


def test_a_rival_whose_name_arrives_late_is_named_then(robot):
    rig = Rig(robot)
    for words in ("an unknown node publishes", "/other publishes", None):
        rig.executor.note_rival(words)
        rig.run(0.1)
    assert (rig.executor.state, rig.executor.detail) == (State.FAULTED, "/other publishes")


def test_an_inactive_controller_is_named_before_anything_is_sent(robot):
    rig = Rig(robot, start=False)
    rig.executor.tracking.expects_controller = True
    with pytest.raises(AmiError, match="may be inactive"):
        rig.executor.start(rig.now)


def test_a_protective_stop_is_named_though_the_scaling_drops_first(robot):
    rig = Rig(robot)
    rig.stream(SIDEWAYS, 0.5)
    rig.controller.scaling = 0.6
    rig.run(0.1)
    rig.controller.scaling = 0
    rig.run(0.1)
    assert "protective or safeguard stop" in rig.executor.detail
    rig.executor.interlocks.safety_mode = 3
    rig.run(0.1)
    assert "is in a protective stop" in rig.executor.detail and "slider" not in rig.executor.detail
