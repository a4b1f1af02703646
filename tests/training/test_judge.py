import numpy as np
import pytest
import torch

from ami_core.policy.outcome import DONE_SECONDS
from ami_tools.training.judging import Demonstration, calibrate, end_states_of, progress_of, train_judge
from ami_tools.training.verdicts import Verdicts


def demonstration(steps=40):
    """Latents that run along a curve as the task advances."""
    progress = torch.linspace(0, 1, steps)
    latents = torch.stack([(rate * progress).sin() for rate in range(1, 17)], dim=1)
    return Demonstration(latents[:, None] + 0.05 * torch.randn(steps, 2, 16), progress)


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr("ami_tools.training.judging.STEPS", 400)


def test_the_judge_finds_progress_the_end_and_what_is_unlike_its_episodes():
    judge, held_out = train_judge([demonstration() for _ in range(8)]), [demonstration() for _ in range(4)]
    stalls, right = calibrate(judge, held_out, 0.1)
    assert right == 4 and max(stalls) < DONE_SECONDS + 0.2  # The only stall is the wait for the verdict.
    latents, progress = demonstration()
    answers = judge(latents[:, 0])
    assert (answers[:, 0] - progress).abs().mean() < 0.05
    assert answers[:, 2].median() < 1 < judge(latents[:, 0] + 0.3)[:, 2].min()


def test_a_failed_recording_teaches_that_an_end_is_not_done():
    demonstrations, near_miss = [demonstration() for _ in range(8)], demonstration().latents[-1] + 0.3
    assert train_judge(demonstrations, Verdicts(undone=[near_miss]))(near_miss)[:, 1].max() < 0.5
    assert train_judge(demonstrations)(near_miss)[:, 1].min() > 0.5


def test_a_successful_roll_out_teaches_that_an_unfamiliar_end_is_done():
    demonstrations, unfamiliar = [demonstration() for _ in range(8)], demonstration().latents[20] + 0.6
    assert train_judge(demonstrations, Verdicts(done=[unfamiliar]))(unfamiliar)[:, 1].min() > 0.5
    assert train_judge(demonstrations)(unfamiliar)[:, 1].max() < 0.5


def test_a_task_that_ends_as_it_began_is_judged_by_following_its_stages():
    def there_and_back():
        latents = 4 * demonstration(30).latents
        path = torch.cat([torch.zeros(12), torch.linspace(0, 1, 60), torch.ones(20)])  # With a wait at each end.
        return Demonstration(latents[(29 * (1 - (2 * path - 1).abs())).round().long()], path)

    taught, held_out = [there_and_back() for _ in range(8)], [there_and_back() for _ in range(4)]
    assert calibrate(train_judge(taught), held_out, 0.1)[1] == 0
    assert calibrate(train_judge(taught, follows_stages=True), held_out, 0.1)[1] == 4


def test_progress_stands_still_in_a_pause_and_in_the_wait_at_the_end():
    path = np.concatenate([np.arange(20), np.full(20, 20), 20 + np.arange(20), np.full(24, 40)])
    chunks = np.lib.stride_tricks.sliding_window_view(path, 4)[..., None]
    progress = progress_of(chunks, np.ones((4, 1)))
    np.testing.assert_allclose(progress[[9, 22, 38, 62, -1]], [0.25, 0.5, 0.5, 1, 1], atol=0.01)


def test_a_raw_state_in_which_no_demonstration_ends_is_not_done():
    """A state is the last change of the fingers' opening, and the opening itself."""
    judge, end = train_judge([demonstration() for _ in range(8)]), demonstration().latents[-1, :1].expand(4, -1)
    judge.end_states = end_states_of(torch.tensor([[-0.3, -0.2], [-0.4, -0.1]]), history=2)
    holding, resting, empty, opened = judge(end, state=torch.tensor([[-0.3, -0.15], [0, -0.1], [0, -0.6], [0, 1]]))
    assert min(holding[1], resting[1]) > 0.9 and max(empty[1], opened[1]) < 0.01
    assert empty[0] == holding[0] > 0.9
