"""The force limits, their baseline, and the back-off. The obstacle is a spring of 3 N/mm, 5 mm under the TCP."""

from contextlib import suppress

import numpy as np
import pytest

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.control.executor import State
from ami_sim.controllers.trajectory import PERIOD
from support import Rig, changed_robot

DOWN = np.array([0, 0, -0.03, 0, 0, 0])


def above_a_spring(robot):
    rig = Rig(robot, start=False)
    rig.surface = rig.tcp[2, 3] - 0.005
    return rig


def press_until_it_stops(rig):
    rig.executor.start(rig.now)
    rig.run(0.2)
    for _ in range(50):
        if rig.executor.state is not State.FAULTED:
            rig.stream(DOWN[:3], 0.1)
    assert rig.executor.state is State.FAULTED


def height_after(rig, seconds):
    rig.run(seconds)
    return rig.tcp[2, 3]


@pytest.fixture
def without_back_off(tmp_path):
    return changed_robot(tmp_path, limits__back_off=None)


def test_reset_and_start_do_not_tare_a_load_away(without_back_off):
    rig = above_a_spring(without_back_off)
    press_until_it_stops(rig)
    rig.run(1)
    assert 120 < rig.pressed < 145
    rig.executor.reset()
    with pytest.raises(AmiError, match=r"past limits.force of 120 N\. Jog or guide the arm clear"):
        rig.executor.start(rig.now)


@pytest.mark.parametrize("resets", [False, True])
def test_jog_taps_do_not_ratchet_the_force_up(without_back_off, resets):
    rig = above_a_spring(without_back_off)
    rig.surface += 0.004
    for _ in range(16):
        if resets:
            rig.executor.reset()
        with suppress(AmiError):
            rig.executor.jog(DOWN, rig.now)
        rig.run(0.9)
    assert 110 < rig.pressed < 1.3 * rig.robot.limits.force


def test_an_operator_jogs_out_of_a_force_stop_and_starts_again(without_back_off):
    rig = above_a_spring(without_back_off)
    press_until_it_stops(rig)
    rig.run(1)
    rig.executor.reset()
    for _ in range(15):
        rig.executor.jog(-10 * DOWN, rig.now)
        rig.run(0.1)
    rig.run(1)
    rig.executor.start(rig.now)
    assert rig.pressed == 0 and rig.executor.state is State.HOLDING


@pytest.mark.parametrize("phase", [0, 0.01, 0.02, 0.03, 0.04])
def test_a_blow_between_two_ticks_is_a_force_stop(robot, phase):
    rig = Rig(robot)
    rig.run(phase)
    for change in (200, -200):
        rig.wrench = rig.wrench + np.array([change, 0, 0, 0, 0, 0])
        rig.run(0.02)
    rig.run(0.06)
    assert "past limits.force" in rig.executor.detail


def test_the_back_off_retraces_the_path_slowly_until_the_load_is_gone(robot):
    rig = above_a_spring(robot)
    rig.stiffness = 20e3
    press_until_it_stops(rig)
    assert "past limits.force of 120 N. The arm backs off by up to 20 mm" in rig.executor.detail
    since = len(rig.commanded)
    rig.run(2)
    path = rig.executor.kinematics.forward(np.array(rig.commanded[since:]))[:, :3, 3]
    assert rig.pressed < 6 and "The load is gone. See what it met, call 'reset'" in rig.executor.detail
    assert np.ptp(path[:, :2], axis=0).max() < 5e-4 and np.ptp(path[:, 2]) <= robot.limits.back_off
    assert np.diff(path[:, 2]).max() / PERIOD <= robot.limits.jog_speed
    assert rig.executor.state is State.FAULTED
    rig.assert_within_limits()


def test_the_back_off_goes_no_further_than_the_robot_file_allows(robot):
    rig = above_a_spring(robot)
    press_until_it_stops(rig)
    heights = [height_after(rig, 0.05) for _ in range(40)]
    assert 0.015 < heights[-1] - min(heights) <= 0.02 and "is still loaded" in rig.executor.detail


@pytest.mark.parametrize("delay", [0, 0.45])
@pytest.mark.parametrize("event", ["stop", "e-stop", "protective stop"])
def test_a_stop_prevents_or_ends_the_back_off(robot, event, delay):
    rig = above_a_spring(robot)
    press_until_it_stops(rig)
    lowest = height_after(rig, delay)
    if event == "protective stop":
        rig.executor.interlocks.safety_mode = 3
    else:
        rig.executor.stop() if event == "stop" else rig.executor.emergency_stop(True)
    assert height_after(rig, 2) - lowest < (0.012 if delay else 0.001)
    assert "The back-off was stopped" in rig.executor.detail


def test_a_rising_load_ends_the_back_off(robot):
    rig = above_a_spring(robot)
    press_until_it_stops(rig)
    rig.run(0.4)
    rig.wrench = rig.wrench + np.array([100, 0, 0, 0, 0, 0])
    rig.run(1)
    assert "The load rose" in rig.executor.detail and rig.at_rest()


def test_a_sensor_that_has_drifted_is_zeroed_by_the_operator_alone(robot):
    rig = Rig(robot)
    rig.executor.stop()
    rig.wrench = rig.wrench + np.array([150, 0, 0, 0, 0, 0])
    rig.run(0.5)
    with pytest.raises(AmiError, match="the sensor has drifted: call 'zero'"):
        rig.executor.start(rig.now)
    rig.executor.zero(rig.now)
    rig.executor.start(rig.now)
    assert np.abs(rig.executor.load.external(rig.now)).max() < 1e-9


def test_the_weight_of_a_tool_that_turns_is_no_load(tmp_path):
    payload = {"mass": 4.0, "centre_of_mass": [0, 0, 0.1]}
    rig = Rig(changed_robot(tmp_path, signals__wrench_payload=payload), start=False)
    for tilt in (0, 0.8):
        rig.joints = np.add(rig.robot.arm.home, (0, 0, 0, tilt, 0, 0))
        rig.controller.hold(rig.joints)
        rig.commanded.append(rig.joints)
        weight = rig.tcp[:3, :3].T @ (0, 0, -4 * 9.81)
        rig.wrench = np.concatenate([weight, poses.cross(np.array([0, 0, 0.1]), weight)]) + 3
        rig.run(0.2)
        if not tilt:
            rig.executor.zero(rig.now)
    assert np.abs(rig.executor.load.external(rig.now)).max() < 0.05
