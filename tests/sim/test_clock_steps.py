"""The executor's halt after a backward clock step, on the simulated arm with its servo dynamics."""

import pytest

from ami_core.robot.kinematics import Kinematics
from ami_sim.cell import Cell
from ami_sim.controllers.delay import DelayLine
from ami_sim.faults.fault_observer import FaultObserver
from ami_sim.lockstep import Lockstep


@pytest.fixture(scope="module")
def cell(robot):
    return Cell(robot, "unplug_charger")


@pytest.mark.parametrize("moment", [0.5, 0.8])
@pytest.mark.parametrize("step", [0.06, 0.1, 0.3])
def test_a_halt_that_is_in_flight_for_20_ms_keeps_the_limits(cell, monkeypatch, step, moment):
    run, in_flight, receive, stepped_at = Lockstep(cell, 3), DelayLine(0.01), cell.controller.receive, None
    observer, halts = FaultObserver(cell, Kinematics(cell.robot.arm)), 0
    monkeypatch.setattr(cell.controller, "receive", lambda message, _: in_flight.put(cell.age, message))
    for _ in run.demonstrate(moment + 1):
        observer.observe()
        for message in in_flight.take(cell.age):
            if stepped_at is None and run.elapsed > moment:
                stepped_at = cell.age
                cell.clock_offset -= step
            if stepped_at:
                observer.note_arrival_after_clock_step(message)
            halts += not message.stamp
            receive(message, cell.time)
    assert halts and observer.violations() == [] and observer.last_moved < stepped_at + 0.6
