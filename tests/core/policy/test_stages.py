import numpy as np
import pytest

from ami_core.policy.outcome import JudgeCalibration, Judgement, OutcomeMonitor
from ami_core.policy.stages import STAGES, StageTracker

CALIBRATION = JudgeCalibration(episodes=10, longest_stall=1, ends_holding=False, stage_seconds=0.5)
FORWARD = np.repeat(np.arange(STAGES), 5).tolist()


def mirrored(stage):
    """The chances in a task whose second half looks like its first, backwards."""
    return tuple(np.eye(STAGES)[[stage, STAGES - 1 - stage]].mean(0))


def follow(stages, speed=1.0):
    monitor, progress = OutcomeMonitor(CALIBRATION, speed), []
    for step, stage in enumerate(stages):
        monitor.add(step / 10 / speed, Judgement(0.5, float(stage in (0, STAGES - 1)), 0, 0, mirrored(stage)))
        progress.append(monitor.progress)
    return monitor.outcome, np.array(progress[2:])


@pytest.mark.parametrize("speed", [1, 0.2])
def test_an_end_that_looks_like_the_start_is_done_only_after_every_stage(speed):
    outcome, progress = follow(FORWARD + [STAGES - 1] * 10, speed)
    assert outcome == "success" and np.abs(progress[:78] - np.linspace(0, 1, 78)).max() < 0.12
    assert follow([0] * 300, speed)[0] == "stuck"
    assert follow(FORWARD[:20] + FORWARD[20::-1] + [0] * 300, speed)[0] == "stuck"  # It turned back early.


def test_progress_stands_still_in_a_pause_and_falls_in_reverse():
    assert np.ptp(follow(FORWARD[:20] + [3] * 100)[1][20:]) < 0.02
    assert follow(FORWARD + FORWARD[:49:-1])[1][-1] < 0.75


def test_gaps_and_steps_of_the_clock_keep_the_progress_near_where_it_was():
    tracker = StageTracker(0.001)
    assert max(tracker.add(time, mirrored(0)) for time in (0, 1e6, -1e6, 5, 5)) < 0.01
