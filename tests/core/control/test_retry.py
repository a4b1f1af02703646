import pytest

from ami_core.common.errors import AmiError
from ami_core.control.executor import State
from support import Rig, changed_robot, line_chunk


def force_stopped(tmp_path, allowed=True):
    rig = Rig(changed_robot(tmp_path, limits__retry_after_force_stop=allowed, signals__wrench_payload=None))
    rig.surface, rig.stiffness = rig.tcp[2, 3] - 0.01, 20_000
    rig.stream((0, 0, -0.05), 0.8)
    assert rig.executor.state is State.FAULTED and rig.executor.AFTER_FORCE_STOP in rig.executor.detail
    return rig


def test_a_retry_clears_a_force_stop_once_the_arm_has_backed_off(tmp_path):
    rig = force_stopped(tmp_path)
    rig.run(2)
    rig.executor.return_to_start(rig.now)
    assert rig.executor.state is State.HOMING and not rig.executor.may_retry


@pytest.mark.parametrize("since", ["nothing", "e-stop", "protective stop", "stop"])
def test_no_retry_follows_a_force_stop_that_is_not_allowed_or_not_the_last_word(tmp_path, since):
    rig = force_stopped(tmp_path, allowed=since != "nothing")
    executor = rig.executor
    if since == "e-stop":
        executor.emergency_stop(True)
        executor.emergency_stop(False)
    elif since == "protective stop":
        executor.interlocks.safety_mode = 3
    elif since == "stop":
        executor.stop()
    rig.run(2)
    with pytest.raises(AmiError):
        executor.return_to_start(rig.now)
    executor.interlocks.safety_mode = 1
    rig.run(0.2)
    with pytest.raises(AmiError, match="faulted"):
        executor.return_to_start(rig.now)
    assert executor.state is State.FAULTED


def test_a_gripper_that_holds_something_is_seen_and_is_not_sent_home(robot):
    rig = Rig(robot)
    rig.submit(line_chunk(rig.tcp, rig.now, width=0.02))
    rig.run(0.05)
    rig.width = 0.03
    rig.run(0.1)
    assert not rig.executor.holds(rig.now)  # The fingers may only be on their way.
    rig.run(0.2)
    assert rig.executor.holds(rig.now)
    rig.executor.stop()
    rig.run(0.5)
    with pytest.raises(AmiError, match="holding something"):
        rig.executor.return_to_start(rig.now)
