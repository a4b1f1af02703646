"""What a judge learns besides the demonstrations: from failed recordings, corrections and roll-outs with a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ami_core.common.errors import AmiError
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.outcome import WINDOW
from ami_core.policy.spaces import Spaces
from ami_tools.data.episodes.episode import Episode, Signal
from ami_tools.data.formats.rollouts import RolloutEpisode
from ami_tools.data.samples.sampling import load_samples
from ami_tools.training.batches.samples import encoder_inputs
from ami_tools.training.models.network import PolicyNetwork

MOST_EPISODES, MOST_SAMPLES = 500, 64
"""For each verdict, and from each episode."""

Inputs = dict[str, np.ndarray]


@dataclass
class Verdicts:
    """For each episode, the latents (N, latent) at which its task is known to be done, or not to be."""

    done: list[Tensor] = field(default_factory=list)
    undone: list[Tensor] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Why each of the other episodes could not be used, if it is a roll-out, a failure or a correction."""


@torch.no_grad()
def read_verdicts(
    episodes: Iterable[Episode], network: PolicyNetwork, spaces: Spaces, depth: DepthModel | None
) -> Verdicts:
    """A failure was never done, a correction was not done before the operator took over, and a success ends done."""
    verdicts = Verdicts()
    for episode in episodes:
        latents = verdicts.done if episode.outcome == "success" else verdicts.undone
        if len(latents) >= MOST_EPISODES:
            continue
        try:
            if isinstance(episode, RolloutEpisode):
                inputs = _of_rollout(episode, spaces)
            elif episode.outcome in ("failure", "corrected"):
                inputs = _of_recording(episode, spaces, depth)
            else:
                continue
        except AmiError as error:
            verdicts.left_out.append(str(error))
            continue
        batch = {name: torch.from_numpy(array) for name, array in inputs.items()}
        latents.append(network.encoder(*encoder_inputs(network, batch))[:, : network.settings.latent])
    return verdicts


def _of_rollout(episode: RolloutEpisode, spaces: Spaces) -> Inputs:
    """The file goes on after the stop, when the scene may already be laid out again."""
    if episode.outcome not in ("success", "failure"):
        raise AmiError(f"{episode.name} is labelled neither a success nor a failure. Label it on the operator page.")
    started, stop = episode.rollout.diagnostics.run()
    ran = [each for each in episode.rollout.observations(spaces) if stop and (started or 0) <= each.stamp <= stop.time]
    if not ran:
        raise AmiError(f"{episode.name} does not hold the end of its run.")
    ran = ran[-WINDOW:] if episode.outcome == "success" else [ran[row] for row in _spread(len(ran))]
    images = {f"image_{camera}": np.stack([each.images[camera] for each in ran]) for camera in spaces.cameras}
    return images | {"state": np.array([each.parts["state"] for each in ran], np.float32)}


def _of_recording(episode: Episode, spaces: Spaces, depth: DepthModel | None) -> Inputs:
    if episode.outcome == "corrected":  # Samples are cut only where an episode demonstrates.
        times = episode.lead_signal.times
        before_the_operator = ~np.logical_or.accumulate(episode.demonstrated_at(times))
        shown = Signal(times, before_the_operator[:, None].astype(float))
        episode = replace(episode, signals={**episode.signals, "demonstrating": shown})
    samples, seen = load_samples(episode, spaces, depth)
    rows = _spread(len(samples.times))
    images = {f"image_{camera}": frames[indices[rows]] for camera, (frames, indices) in seen.items()}
    return images | {"state": samples.state[rows]}


def _spread(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, MOST_SAMPLES).astype(int))
