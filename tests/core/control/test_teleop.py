import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml, validate
from ami_core.common.share import config_file
from ami_core.control.executor import State
from ami_core.control.teleop.controls import SILENCE, Controls, Pad
from ami_core.control.teleop.steering import Steering
from ami_core.control.tracking import REST_VELOCITY
from ami_core.recording.gaps import DroppedFrameCounter
from support import Rig, line_chunk

GAMEPAD, SPACEMOUSE = (read_yaml(config_file("input", name), Controls) for name in ("gamepad", "spacemouse"))
HELD = [0] * 9 + [1]


def steer(rig, twist, seconds, steering=None, controls=GAMEPAD):
    executor = rig.executor
    steering = steering or Steering(rig.robot, executor.kinematics, executor.measured, controls, rig.now, 0.085)
    for _ in range(round(seconds / 0.05)):
        asked = twist(steering) if callable(twist) else np.array(twist, float)
        assert executor.submit(steering.step(rig.now, asked), rig.now, by_operator=True)
        rig.run(0.05)
    return steering


def seconds_to_rest(rig):
    began = last_moved = rig.now
    for _ in range(100):
        before = rig.joints
        rig.run(0.01)
        last_moved = rig.now if np.abs(rig.joints - before).max() > 0.01 * REST_VELOCITY else last_moved
    return last_moved - began


@pytest.mark.parametrize("phase", [0.0, 0.004, 0.01, 0.016, 0.024])
def test_the_arm_rests_soon_after_the_operator_lets_go(robot, phase):
    """The node looks every 25 ms, and ticks the executor at once."""
    rig = Rig(robot)
    steer(rig, (0.085, 0.085, 0, 0, 0, 0.4), 1)
    rig.run(phase + 0.002)
    rig.executor.let_go(rig.now)
    rig.tick()
    stopping = seconds_to_rest(rig)
    assert 0.05 < stopping + 0.025 <= 0.3 and stopping + 0.025 + SILENCE <= 0.5
    rig.assert_within_limits()


def test_the_tcp_goes_where_it_is_pushed_and_stays(robot):
    rig = Rig(robot)
    start = rig.tcp
    steering = steer(rig, (0, 0.1, 0, 0, 0, 0.2), 1)
    steer(rig, np.zeros(6), 1, steering)
    np.testing.assert_allclose(rig.tcp[:3, 3] - start[:3, 3], (0, 0.1, 0), atol=0.003)
    assert poses.angle(start, rig.tcp) == pytest.approx(0.2, abs=0.01)
    assert rig.executor.kinematics.forward(np.array(rig.commanded))[:, 1, 3].max() < rig.tcp[1, 3] + 0.003


def test_pushing_against_a_guard_stores_no_motion(robot):
    rig = Rig(robot)
    steering = steer(rig, (0, 0, -0.12, 0, 0, 0), 5)
    lowest = rig.tcp[2, 3]
    steer(rig, (0, 0, 0.12, 0, 0, 0), 0.6, steering)
    assert lowest < 0.03 and rig.tcp[2, 3] > lowest + 0.015
    rig.assert_within_limits()


def test_a_tracked_pose_is_copied_from_where_it_was_and_at_a_limited_speed(robot):
    rig = Rig(robot)
    start, hand = rig.tcp, poses.from_rotation_vector((3, -2, 1), (0.3, 1, 0))
    steering = steer(rig, lambda steering: steering.towards(hand), 0.3)
    assert rig.peak(1) < 1e-3
    moved = poses.compose(hand[:3, 3] + np.array([0, 0.1, 0]), hand[:3, :3])
    steer(rig, lambda steering: steering.towards(moved), 0.5, steering)
    assert rig.tcp[1, 3] - start[1, 3] < 0.06
    steer(rig, lambda steering: steering.towards(moved), 1.5, steering)
    np.testing.assert_allclose(rig.tcp[:3, 3] - start[:3, 3], (0, 0.1, 0), atol=0.001)


def test_the_operator_shuts_the_policy_out_until_letting_go(robot):
    rig = Rig(robot)
    rig.stream((0, 0.1, 0), 0.5)
    steer(rig, (0.1, 0, 0, 0, 0, 0), 0.5)
    assert not rig.submit(line_chunk(rig.tcp, rig.now))
    rig.executor.let_go(rig.now)
    assert not rig.submit(line_chunk(rig.tcp, rig.now - 0.1))
    assert all(rig.stream((0, 0.1, 0), 0.5))
    rig.assert_within_limits()


def test_a_dead_teleop_node_does_not_hand_back_to_the_policy(robot):
    rig = Rig(robot)
    steer(rig, (0.1, 0, 0, 0, 0, 0), 0.5)
    assert not any(rig.stream((0, 0, 0), 3)) and rig.executor.state is State.FAULTED and rig.at_rest()


def test_silence_lets_go_but_a_centred_spacemouse_may_be_silent():
    pad, mouse = Pad(GAMEPAD), Pad(SPACEMOUSE)
    assert pad.add(1, [], HELD) == ["deadman"] and pad.add(1.05, [], HELD) == []
    assert pad.is_held(1.15) and pad.is_lost(1.25) and not pad.is_held(1.25)
    mouse.add(1, [0] * 6, [1])
    assert mouse.is_held(9)
    mouse.add(9, [0.5], [1])
    assert mouse.is_lost(9.2)


@given(st.lists(st.floats(), max_size=9), st.lists(st.integers(0, 1), max_size=20))
def test_no_joy_message_asks_for_more_than_the_inputs_speed(axes, buttons):
    pad = Pad(GAMEPAD)
    pad.add(0, axes, buttons)
    assert (np.abs(pad.twist) <= np.repeat([GAMEPAD.speed, GAMEPAD.turn_rate], 3) + 1e-12).all()
    assert pad.is_held(0) == (buttons[9:10] == [1])


@pytest.mark.parametrize(
    ("buttons", "message"), [({"gripper": 1}, "must name a 'deadman'"), ({"deadman": 1, "save": 1}, "two jobs")]
)
def test_an_unsafe_input_file_is_refused(buttons, message):
    with pytest.raises(AmiError, match=message):
        validate(Controls, GAMEPAD.model_dump() | {"buttons": buttons}, "pad.yaml")


@pytest.mark.parametrize(
    ("stamps", "missing"), [((0, 1, 2, 5, 6), 2), ((0, 1, 2.9, 3.05, 4), 0), ((0, 1.2, 1.9, 3.1), 0)]
)
def test_a_late_frame_is_not_a_dropped_one(stamps, missing):
    gaps = DroppedFrameCounter(1)
    for stamp in stamps:
        gaps.add(stamp)
    assert gaps.missing == missing
