"""An operator at the page's keyboard, with the real executor and an arm that follows it."""

import pytest

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml
from ami_core.common.share import config_file
from ami_core.control.executor import Executor, State
from ami_core.control.teleop.controls import Controls, Pad
from ami_core.control.teleop.stop_first import PATIENCE, StopFirst
from ami_core.control.teleop.teleoperation import Teleoperation
from ami_nodes.console.steering_lock import Keys, SteeringLock
from support import Rig

KEYBOARD = read_yaml(config_file("input", "keyboard"), Controls)
STEP = 0.026


class Keyboard:
    def __init__(self, robot, has_policy=False):
        self.rig = rig = Rig(robot, start=False)
        rig.executor = self.executor = Executor(robot, has_policy)
        rig.run(0.12)
        pad = Pad(KEYBOARD)
        self.teleop = Teleoperation(robot, self.executor.measured, [pad], self, has_policy)
        self.lock = SteeringLock(lambda *joy: self.teleop.add_joy(pad, rig.now, *joy))
        self.browser = "first"

    def executor_state(self):
        return self.executor.state

    def call(self, service, on_answer):
        try:
            getattr(self.executor, service)(*[self.rig.now] * (service in ("start", "home")))
        except AmiError as error:
            return on_answer(False, str(error))
        return on_answer(True, "")

    def send_chunk(self, chunk):
        self.executor.submit(chunk, self.rig.now, by_operator=True) if chunk else self.executor.let_go(self.rig.now)

    def send_jog(self, twist):
        pass

    def wait(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.rig.run(STEP)
            if self.rig.widths:
                self.rig.width = self.teleop.commanded_width = self.rig.widths.pop()
            self.teleop.tick(self.rig.now)

    def hold(self, seconds, z=0.0, g=False):
        for step in range(round(seconds / STEP)):
            keys = Keys(browser=self.browser, axes=[0, 0, z, 0, 0, 0], held=True, gripper=g and step == 3)
            self.lock.send(keys, self.rig.now)
            self.wait(STEP)

    def let_go(self):
        self.lock.send(Keys(browser=self.browser, axes=[0] * 6, held=False, gripper=False), self.rig.now)
        self.wait(0.1)


def test_a_gripper_that_was_stopped_half_way_goes_on_closing_at_the_next_g(robot):
    keys = Keyboard(robot)
    keys.hold(0.5, g=True)
    keys.let_go()
    half_way = keys.rig.width
    keys.hold(0.3)
    assert 0.02 < keys.rig.width == half_way < 0.06
    keys.hold(0.8, g=True)
    assert keys.rig.width == 0
    keys.hold(0.4, g=True)
    assert keys.rig.width > 0.01


def test_a_gripper_that_something_else_opened_stays_open(robot):
    keys = Keyboard(robot)
    keys.hold(1.1, g=True)
    keys.executor.fault("a collision")
    keys.let_go()
    keys.rig.width = robot.gripper.stroke
    keys.wait(0.3)
    keys.executor.reset()
    keys.hold(0.4)
    assert keys.teleop.is_steering and keys.rig.width == pytest.approx(robot.gripper.stroke)


def test_a_grasp_stays_squeezed_from_one_press_to_the_next(robot):
    keys = Keyboard(robot)
    keys.hold(1.1, g=True)
    keys.let_go()
    keys.rig.width = 0.04
    keys.wait(0.05)
    keys.hold(0.2)
    assert keys.teleop.commanded_width == 0


@pytest.mark.parametrize(("has_policy", "state"), [(True, State.IDLE), (False, State.HOLDING)])
def test_silent_keys_stop_the_arm_and_say_so_until_the_next_press(robot, has_policy, state):
    keys = Keyboard(robot, has_policy)
    keys.executor.start(keys.rig.now)
    keys.hold(0.3)
    keys.wait(0.2)
    assert keys.executor.state is state
    keys.hold(0.1)
    assert "silent for 0.15 s while the dead-man was held" in keys.teleop.problem
    keys.let_go()
    keys.hold(0.1)
    assert not keys.teleop.problem


def test_a_page_that_was_reloaded_while_steering_steers_again_after_a_stop(robot):
    keys = Keyboard(robot)
    keys.hold(0.3)
    keys.executor.stop()
    keys.browser = "reloaded"
    with pytest.raises(AmiError, match="another browser is steering"):
        keys.hold(0.1)
    keys.wait(1.1)
    keys.hold(0.2)
    assert keys.executor.state is State.RUNNING


def test_a_stop_lasts_although_the_held_keys_fall_silent_and_come_back(robot):
    keys = Keyboard(robot)
    keys.hold(0.3)
    keys.executor.stop()
    keys.wait(1.1)
    keys.hold(0.2)
    assert keys.executor.state is State.IDLE


def test_a_guard_is_named_while_it_holds_the_arm(robot):
    keys = Keyboard(robot.model_copy(update={"workspace": robot.workspace.model_copy(update={"table_height": 0.2})}))
    keys.hold(0.2)
    assert not keys.executor.held_by
    while not keys.executor.held_by:
        keys.hold(0.2, z=-1.0)
        assert keys.rig.tcp[2, 3] > 0.2 and keys.executor.state is State.RUNNING
    assert "the table" in keys.executor.held_by
    keys.let_go()
    assert not keys.executor.held_by


@pytest.mark.parametrize("cancelled", [False, True])
def test_home_after_steering_stops_first_and_waits_for_rest(robot, cancelled):
    keys, answers = Keyboard(robot), []
    keys.hold(0.5, z=1.0)
    keys.let_go()
    homing = StopFirst(keys.call)
    homing.request("home", keys.rig.now, lambda success, _: answers.append(success))
    if cancelled:
        homing.cancel()
    for _ in range(round(PATIENCE / 0.2)):
        homing.update(keys.rig.now, keys.executor.state)
        keys.wait(0.1)
    assert answers == [not cancelled] and (keys.executor.detail == "stopped") == cancelled
