"""Fits a trained policy's judge to its demonstrations, and calibrates it on episodes that the judge has not seen."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from ami_core.common.errors import warn
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.outcome import DONE_SECONDS, WINDOW, JudgeCalibration, Judgement, OutcomeMonitor
from ami_core.policy.stages import STAGES
from ami_tools.common.progress import say
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import report_left_out
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.cache import SampleCache
from ami_tools.training.batches.latents import cached_latents
from ami_tools.training.batches.samples import Batches
from ami_tools.training.checkpoint import JUDGE, Checkpoint
from ami_tools.training.models.judge import PROTOTYPES, Judge
from ami_tools.training.verdicts import Verdicts, read_verdicts

LEAST_EPISODES, MOST_EPISODES = 10, 500
CALIBRATION_SHARE, USUAL_SHARE = 0.2, 0.8
STEPS, BATCH, LATENT_NOISE = 1500, 256, 0.15
DONE_FROM, UNDONE_UNTIL = 0.98, 0.94
"""In progress. Between the two, a demonstration may or may not be done, and the judge is not told."""
FOUND_FROM = 0.92
"""In progress: from where a verdict of done is not too early."""
VERDICT_WEIGHTS = (1.0, 0.1)
"""Of what is known not to be done, and to be done. Few moments of a failure look done, so it needs the larger one."""
STAGE_NOISE, LATE_FROM = 1.0, 0.7
"""With stages: the noise that keeps their chances modest, and the progress before which a state may look done."""
END_SPREAD, END_MARGIN = 0.5, 0.1
"""A state at the end may lie this share of the demonstrations' spread beyond theirs, and this far more (of ±1)."""
LEAST_RIGHT = 0.8
"""A judge is kept only if it finds the end of this share of the held-out episodes, and not too early."""


class Demonstration(NamedTuple):
    latents: Tensor
    """(N, views, latent). The first view is of the recorded images."""
    progress: Tensor
    """(N,)"""


def fit_judge(
    checkpoint: Checkpoint,
    batches: Batches,
    datasets: Sequence[Dataset],
    accelerator: Accelerator,
    rollouts: Sequence[Dataset] = (),
) -> None:
    """Add the judge to a finished run. A run with too few whole demonstrations gets none."""
    samples = batches.samples
    if checkpoint.path(JUDGE).exists() or len(samples.keys) < LEAST_EPISODES:
        return
    network, settings = checkpoint.policy(), checkpoint.run.settings
    whole, unread = set[str](), list[str]()

    def noting_whole() -> Iterator[Episode]:
        for episode in (episode for dataset in (*datasets, *rollouts) for episode in dataset.episodes(unread)):
            if episode.outcome == "success" and not episode.cut_short:
                whole.add(episode.key)
            yield episode

    depth = DepthModel(checkpoint.depth) if checkpoint.depth else None
    verdicts = read_verdicts(noting_whole(), network, checkpoint.run.spaces, depth)
    shuffled = np.random.default_rng(0).permutation(len(samples.keys)).tolist()
    numbers = [number for number in shuffled if samples.keys[number] in whole]
    numbers = sorted(numbers, key=lambda number: samples.keys[number] not in batches.held_out)[:MOST_EPISODES]
    if len(numbers) < LEAST_EPISODES:
        return
    table = cached_latents(network, settings, batches, accelerator)
    if not accelerator.is_main_process:
        return
    views, size, scale = settings.ami.cached_views, settings.model.latent, network.action_range.scale.cpu().numpy()
    episodes = [np.flatnonzero(samples.episode == number) for number in numbers]
    demonstrations = [
        Demonstration(
            torch.from_numpy(table[views * rows[:, None] + np.arange(views)][..., :size].copy()),
            torch.from_numpy(progress_of(samples.table("actions")[rows], scale)),
        )
        for rows in episodes
    ]
    report_left_out([reason for reason in unread + verdicts.left_out if reason not in samples.skipped])
    if verdicts.done or verdicts.undone:
        say(f"The judge also learns from {len(verdicts.done)} successes and {len(verdicts.undone)} failures.")
    count = round(CALIBRATION_SHARE * len(numbers))
    end_states = None
    if samples.spaces.raw:
        last = [rows[each.progress.numpy() >= DONE_FROM] for rows, each in zip(episodes, demonstrations, strict=True)]
        states = network.cpu().normalised(torch.from_numpy(samples.table("state")[np.concatenate(last)]))
        end_states = end_states_of(states, samples.spaces.state_history)
    period, held_out = checkpoint.run.spaces.rate**-1, _at_policy_rate(demonstrations[:count], samples, datasets)
    for follows_stages in (False, True):  # Stages need an episode to begin at the task's start, so they come second.
        torch.manual_seed(settings.optimiser.seed)
        judge = train_judge(demonstrations[count:], verdicts, follows_stages)
        judge.end_states = end_states
        stalls, right = calibrate(judge, held_out, period)
        if right >= LEAST_RIGHT * count:
            break
    found = f"the judge finds the end of {right} of {count} held-out demonstrations"
    if right < LEAST_RIGHT * count:
        warn(f"{found}, so the bundle will give no verdict. Do they all end in a state that the policy can see?")
        checkpoint.write(JUDGE, {})
        return
    say(f"{found.capitalize()}{', by following their stages from the start' * follows_stages}.")
    ends_holding = bool(np.isfinite(samples.table("grasp")[np.array([rows[0] for rows in episodes])]).mean() > 0.9)
    usual, longest = np.quantile(stalls, (USUAL_SHARE, 1), method="inverted_cdf").round(2).tolist()
    calibration = JudgeCalibration(
        episodes=count,
        longest_stall=longest,
        usual_stall=usual,
        ends_holding=ends_holding,
        stage_seconds=_stage_seconds(judge, held_out, period),
    )
    checkpoint.write(JUDGE, judge.state_dict(), calibration.model_dump())


def progress_of(actions: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(N,) from an episode's chunks (N, horizon, A): the share of its time in motion, so that pauses do not count."""
    ahead = max(actions.shape[1] // 4, 1)
    speed = np.linalg.norm((actions[:, ahead] - actions[:, 0]) / scale[-1], axis=1)
    moving = np.minimum(speed / (np.quantile(speed, 0.75) / 2 + 1e-9), 1) ** 2 + 1e-6
    return (moving.cumsum() / moving.sum()).astype(np.float32)


def end_states_of(states: Tensor, history: int) -> Tensor:
    """(2, S): bounds on the normalised states (N, S) at the demonstrations' ends. The past in them is left free.

    A network takes fingers that have closed on nothing for even more done than fingers that have closed on the object.
    """
    low, high = states.aminmax(dim=0)
    margin = END_SPREAD * (high - low) + END_MARGIN
    margin[: len(margin) - len(margin) // history] = 1e3
    return torch.stack([low - margin, high + margin])


def train_judge(
    demonstrations: Sequence[Demonstration], verdicts: Verdicts | None = None, follows_stages: bool = False
) -> Judge:
    """`verdicts` teach only what is done and what is not."""
    latents = torch.cat([each.latents.flatten(0, 1) for each in demonstrations])
    progress = torch.cat([each.progress.repeat_interleave(each.latents.shape[1]) for each in demonstrations])
    is_told = (
        ((progress >= DONE_FROM) | (progress <= UNDONE_UNTIL)) & (progress >= LATE_FROM * follows_stages)
    ).float()
    verdicts = verdicts or Verdicts()
    known = [(torch.cat(each), truth) for each, truth in ((verdicts.undone, 0), (verdicts.done, 1)) if each]
    judge, cross_entropy = Judge(latents.shape[1], 0, follows_stages), nn.functional.binary_cross_entropy_with_logits
    optimiser = torch.optim.AdamW(judge.parameters(), 2e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)

    def scores(rows: Tensor) -> tuple[Tensor, ...]:
        return judge.layers(rows + LATENT_NOISE * torch.randn_like(rows)).unbind(1)

    for _ in range(STEPS):
        rows = torch.randint(len(latents), (BATCH,))
        advance, done = scores(latents[rows])
        loss = 4 * (advance.sigmoid() - progress[rows]).abs().mean()
        loss = loss + cross_entropy(done, (progress[rows] >= DONE_FROM).float(), is_told[rows])
        for examples, truth in known:
            done = scores(examples[torch.randint(len(examples), (BATCH // 4,))])[1]
            loss = loss + VERDICT_WEIGHTS[truth] * cross_entropy(done, torch.full_like(done, truth))
        if judge.stages:
            nearness = -((STAGES - 1) * progress[rows, None] - torch.arange(STAGES)).square() / 2
            stages = judge.stages(latents[rows] + STAGE_NOISE * torch.randn_like(latents[rows]))
            loss = loss + nn.functional.cross_entropy(stages, nearness.softmax(1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    _place_prototypes(judge, latents)
    return judge.requires_grad_(False)


def calibrate(judge: Judge, held_out: Sequence[Demonstration], period: float) -> tuple[list[float], int]:
    """Set the risk's threshold. Return each episode's longest stall in seconds, and how many the judge ends rightly.

    The episodes' samples must be `period` seconds apart.
    """
    risks = [judge(each.latents[:, 0])[:, 2] for each in held_out]
    judge.threshold *= max(
        nn.functional.pad(risk, (0, WINDOW)).unfold(0, WINDOW, 1).median(1)[0].max() for risk in risks
    )
    judge.threshold.clamp_(min=1e-3)
    stage_seconds, stalls, right = _stage_seconds(judge, held_out, period), [], 0
    patient = JudgeCalibration(episodes=1, longest_stall=1e9, ends_holding=False, stage_seconds=stage_seconds)
    for latents, progress in held_out:
        monitor, judgements = OutcomeMonitor(patient), judge(latents[:, 0]).tolist()
        for step in range(
            len(judgements) + WINDOW + math.ceil(DONE_SECONDS / period)
        ):  # The arm rests where the demonstration ends.
            row = min(step, len(judgements) - 1)
            monitor.add(step * period, Judgement.of(judgements[row]))
            if monitor.outcome:
                right += int(progress[row] > FOUND_FROM)
                break
        stalls.append(monitor.longest_stall)
    return stalls, right


def _stage_seconds(judge: Judge, episodes: Sequence[Demonstration], period: float) -> float | None:
    return round(period * fmean(len(each.progress) for each in episodes) / STAGES, 3) if judge.stages else None


def _at_policy_rate(
    demonstrations: Sequence[Demonstration], samples: SampleCache, datasets: Sequence[Dataset]
) -> list[Demonstration]:
    """A sample is cut at each frame of the lead camera, which may be faster than the policy."""
    stride = max(round(next(datasets[0].episodes([])).rate / samples.spaces.rate), 1)
    return [Demonstration(latents[::stride], progress[::stride]) for latents, progress in demonstrations]


@torch.no_grad()
def _place_prototypes(judge: Judge, latents: Tensor) -> None:
    """k-means, on at most 20,000 of the latents."""
    latents = latents[torch.randperm(len(latents))[:20_000]]
    judge.prototypes.copy_(latents[torch.arange(PROTOTYPES) % len(latents)])
    for _ in range(8):
        nearest = torch.cdist(latents, judge.prototypes).argmin(1, keepdim=True).expand_as(latents)
        judge.prototypes.scatter_reduce_(0, nearest, latents, "mean", include_self=False)
