"""The training half of `ami learn`: fit the schedule to a time budget, train, distil, and keep what does best."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ami_core.common.errors import AmiError
from ami_tools.common.progress import say
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.cache import SampleCache
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.augmentations.augmenter import Augmenter
from ami_tools.training.batches.grasps import GraspLabels, require_landmarks, why_no_landmarks
from ami_tools.training.batches.samples import Batches, encoder_inputs
from ami_tools.training.checkpoint import RUN, Checkpoint, Run
from ami_tools.training.loop.device import accelerator_for
from ami_tools.training.methods.dp import DiffusionPolicy
from ami_tools.training.settings import Settings
from ami_tools.training.settings.presets import resolve_distilling
from ami_tools.training.train import prepare_samples, run_training

TEACHER, STUDENT = "teacher", "student"
SCHEDULE = ("warm_steps", "branch_steps", "mixing_steps", "distill_steps")
FINDING, SIDE_STEP = {"image_size": 96, "batch_size": 16, "warm_steps": 10_000}, 16
"""With landmarks: the pixels that the backbone sees, and the batches and steps that make up for their cost."""
TIMED_STEPS, LEAST_WARM_STEPS = 8, 200
LATENT_STEP_SECONDS = 0.035
"""A step on cached latents, on one core. It does not grow with the cameras."""
ENCODINGS, FINISHING_SECONDS = 1.4, 60.0
"""The steps that caching one view of a batch costs in all, and the time for the judge, the export and the page."""
STUDENT_ALLOWANCE = 1.05
"""The faster student is kept unless its held-out error is more than this many times its teacher's."""


class Learnt(NamedTuple):
    checkpoint: Checkpoint
    samples: SampleCache
    errors: dict[str, float]
    """Each candidate's held-out error, on recorded and on augmented images, as a share of the actions' range."""
    kept: tuple[str, ...]
    """The candidates that the policy descends from: a stage, and perhaps its distillation."""


def train_best(
    datasets: Sequence[Dataset],
    settings: Settings,
    work: Path,
    depth: str | None,
    deadline: float | None,
    given: Collection[str],
) -> Learnt:
    """A run that `work` already holds is resumed with its own schedule. `deadline` is on `time.monotonic`.

    `given` names the settings that the user has chosen, which the data then do not decide.
    """
    if "relative_to" not in given and (columns := followed_columns(first_episode(datasets, settings.data.failures))):
        say("The actions are targets for columns of the state, so it will learn them as offsets from those.")
        settings = settings.replace(relative_to=columns)
    samples = prepare_samples(datasets, settings.data, depth)[0]
    if "landmarks" not in given:
        reason = why_no_landmarks(samples, settings)
        say(f"It uses no landmarks, because {reason}." if reason else "It will steer by landmarks around the grasp.")
        settings = settings.replace(landmarks=not reason)
    elif settings.model.landmarks:
        require_landmarks(samples, settings)
    if settings.model.landmarks and not {"image_size", "zoom"} & {*given} and settings.model.backbone != "dinov2":
        chosen = _zoomed_in(GraspLabels(samples).widest_zoom())
        settings = settings.replace(**{name: value for name, value in chosen.items() if name not in given})
        samples = prepare_samples(datasets, settings.data, depth)[0]
    batches = Batches.of(samples, settings)
    if not batches.held_out:
        raise AmiError("ami learn must hold episodes out. Give it two or more, and a validation_share over 0.")
    if (work / TEACHER / RUN).exists():
        say(f"Resuming the run in {work}, with the numbers of steps that it began with.")
        began = Checkpoint.open(work / TEACHER).run.settings.flat()
        settings = settings.replace(**{name: began[name] for name in SCHEDULE})
    else:
        settings = _within(deadline, settings, batches, work)
    run_training(datasets, settings, work / TEACHER, True, depth)
    trained = Checkpoint.open(work / TEACHER)
    candidates = {trained.run.stages[-1]: trained}
    if settings.mixes:
        candidates = {"invariant": _as_invariant(trained)} | candidates
    errors = {stage: held_out_error(candidate, batches) for stage, candidate in candidates.items()}
    best = min(errors, key=errors.__getitem__)
    if settings.mixes:
        say(f"Of {' and '.join(errors)}, the {best} stage has the lowest held-out error.")
    teacher = candidates[best]
    run_training(
        datasets, resolve_distilling(teacher.run.settings, 1), work / STUDENT, True, parent=teacher, distil=True
    )
    student = Checkpoint.open(work / STUDENT)
    errors["distilled"] = held_out_error(student, batches)
    if errors["distilled"] <= STUDENT_ALLOWANCE * errors[best]:
        return Learnt(student, samples, errors, (best, "distilled"))
    return Learnt(teacher, samples, errors, (best,))


@torch.no_grad()
def held_out_error(checkpoint: Checkpoint, batches: Batches) -> float:
    """The mean error of whole sampled chunks. Every policy meets the same noise and the same augmentations."""
    network, total, count = checkpoint.policy(), 0.0, 0.0
    augmenter = Augmenter(batches.samples, checkpoint.run.settings.augmentation, network.settings.zoom)
    torch.manual_seed(0)
    for recorded in batches.validation():
        for batch in (recorded, augmenter(recorded)):
            target = network.action_range(batch["actions"])
            latent = network.encoder.encoded(*encoder_inputs(network, batch), batch.get("landmark_shift")).latent
            chunk = network.sample(latent, torch.randn_like(target), None)
            total += ((chunk - target).abs().mean(-1) * batch["imitate"]).sum().item() / 2
            count += batch["imitate"].sum().item()
    return total / max(count, 1)


def followed_columns(episode: Episode) -> tuple[int | None, ...]:
    """For raw vectors: the state's column that follows each of the action's, if any. It is empty if none does.

    A shared name is not enough, since some datasets call both a velocity and a position `motor_0`.
    """
    state, action = (episode.columns.get(signal, ()) for signal in ("state", "action"))
    pairs = {own: state.index(name) for own, name in enumerate(action) if state.count(name) == 1}
    if episode.has_arm or not pairs:
        return ()
    times, targets = episode.signals["action"].times, episode.signals["action"].rows[:, list(pairs)]
    offsets = targets - episode.signals["state"].latest_at(times)[:, list(pairs.values())]
    return tuple(map(pairs.get, range(len(action)))) if offsets.std(axis=0).sum() < targets.std(axis=0).sum() else ()


def _zoomed_in(zoom: float) -> dict[str, float]:
    """To find a small object, pixels count for more than samples."""
    whole = SIDE_STEP * int(FINDING["image_size"] * zoom / SIDE_STEP)
    return FINDING | {"image_size": whole, "zoom": whole / FINDING["image_size"]}


def _as_invariant(trained: Checkpoint) -> Checkpoint:
    """An AMI run as if it had ended before the mixing stage. The judge reads only the invariant embedding."""
    settings = trained.run.settings.replace(method="invariant")
    return Checkpoint(trained.folder, trained.run.model_copy(update={"settings": settings}))


def _within(deadline: float | None, settings: Settings, batches: Batches, work: Path) -> Settings:
    """Shorten every stage by the same share, if the deadline needs that, and say how long it will take."""
    step, flat = _seconds_a_step(settings, batches, work), settings.flat()
    image_steps = flat["warm_steps"] + (1 + settings.mixes) * flat["branch_steps"]
    latent_steps = settings.mixes * flat["mixing_steps"] + flat["distill_steps"]
    stages = step * image_steps + min(step, LATENT_STEP_SECONDS) * latent_steps
    fixed = FINISHING_SECONDS + ENCODINGS * step * flat["cached_views"] * len(batches.samples) / batches.batch_size
    share = min((deadline - time.monotonic() - fixed) / stages, 1) if deadline else 1
    least = min(LEAST_WARM_STEPS / flat["warm_steps"], 1)
    if share < least:
        more = np.ceil((least - share) * stages / 60)
        raise AmiError(f"that is too little time for these data on this machine. Add at least {more:.0f} to --minutes.")
    shortened = f", with {share:.0%} of the usual steps" * (share < 1)
    say(f"Learning will take about {np.ceil((fixed + share * stages) / 60):.0f} min{shortened}.")
    return settings.replace(**{name: max(round(share * flat[name]), 1) for name in SCHEDULE})


def _seconds_a_step(settings: Settings, batches: Batches, work: Path) -> float:
    """Time a few steps of the warm start, on a network that is then thrown away."""
    samples, accelerator = batches.samples, accelerator_for(settings.optimiser)
    run = Run(settings=settings, spaces=samples.spaces, provenance=samples.provenance, dataset="")
    objective, source, _ = DiffusionPolicy(Checkpoint(work, run), batches, accelerator).plan("warm")
    optimiser = torch.optim.AdamW(objective.to(accelerator.device).parameters(), fused=True)
    times = [time.monotonic()]
    for seed in range(TIMED_STEPS):
        batch = source.augmented({name: tensor.to(accelerator.device) for name, tensor in source[seed].items()})
        with accelerator.autocast():
            loss = objective(batch)["total"]
        loss.backward()
        optimiser.step()
        loss.item()  # It waits for a GPU.
        times.append(time.monotonic())
    return float(np.median(np.diff(times)[2:]))
