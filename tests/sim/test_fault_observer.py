import numpy as np
import pytest

from ami_core.control.plan import OVERLAP, Trajectory
from ami_core.robot.kinematics import Kinematics
from ami_sim.cell import STEP, Cell
from ami_sim.faults.fault_observer import FaultObserver


@pytest.fixture(scope="module")
def cell(robot):
    return Cell(robot, "unplug_charger")


def watch(cell, seconds, witness=None):
    if witness is None:
        cell.reset(0)
        witness = FaultObserver(cell, Kinematics(cell.robot.arm))
    for _ in range(round(seconds / STEP)):
        cell.step()
        witness.observe()
    return witness


def send(cell, stamp, offsets, turns):
    """Turn the base from where it is commanded."""
    positions = cell.controller.position + np.outer(turns, np.eye(6)[0])
    trajectory = Trajectory(stamp, cell.robot.arm.joints, np.array(offsets), positions, 0 * positions)
    assert cell.controller.receive(trajectory, cell.time) is None
    return trajectory


@pytest.mark.parametrize("clock_step", [0.0, 0.1])
def test_only_a_message_that_crossed_a_clock_step_is_excused(cell, clock_step):
    witness = watch(cell, 0.1)
    witness.note_arrival_after_clock_step(send(cell, cell.time - OVERLAP + clock_step, [0, 0.2], [0.005, 0.005]))
    watch(cell, 0.4, witness)
    assert ("jerk" in witness.violations()) == (not clock_step)
    assert (witness.unavoidable_step() > 0) == bool(clock_step)


@pytest.mark.parametrize(
    ("turn", "seconds", "backs_off", "broken"),
    [
        (0.02, 0.8, True, []),
        (0.02, 0.8, False, ["time to rest"]),
        (0.02, 0.1, True, ["jog_speed"]),
        (0.06, 1.3, True, ["back_off"]),
        (0.06, 2.0, True, ["time to rest"]),
    ],
)
def test_past_the_deadline_only_a_slow_short_back_off_may_move_the_arm(cell, turn, seconds, backs_off, broken):
    witness = watch(cell, 0.1)
    deadline = cell.age
    send(cell, cell.time, [0, seconds], [0, turn])
    assert watch(cell, seconds + 0.3, witness).rest_violations(deadline, backs_off) == broken
