"""`ami data criterion`: DRIP's Criterion 6. An augmentation is safe if training with it ends at the same loss."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ami_core.common.errors import AmiError
from ami_tools.common.progress import say
from ami_tools.data.formats.dataset import Dataset
from ami_tools.data.samples.selection import first_episode
from ami_tools.training.augmentations.drip import net_loss
from ami_tools.training.checkpoint import Checkpoint
from ami_tools.training.settings import Settings
from ami_tools.training.settings.groups import AugmentationSettings
from ami_tools.training.settings.presets import resolve
from ami_tools.training.train import run_training

SAFE, HARMFUL = 0.1, 0.3
"""Limits on `lost`: the share that the augmentation takes back of what the images gain."""
LEAST_GAIN = 0.1
"""Unless the images lower the loss by this share, there is nothing to compare with."""
VERDICTS = {
    "safe": "Safe: the task can still be learnt.",
    "costly": "Costly: it removes something, or needs longer. If more --steps do not lower the share, weaken it.",
    "harmful": "Harmful: it destroys what the task needs, or far more --steps are needed. Weaken it.",
    "undecided": "Undecided: give more --steps, or check that the images show the task.",
}


def evaluate(
    datasets: Sequence[Dataset], preset: str, recipe: str, steps: int, overrides: Sequence[str]
) -> dict[str, Any]:
    """Train with the augmentation, without any, and without cameras or sensors, and compare the final losses.

    `lost` is 0 if the first loss equals the second, and 1 if it equals the third.
    """
    bare = ["shift=0", "jitter=0"] if recipe.lower() == "plain" else []
    settings = resolve(preset, "dp", [*bare, f"warm_steps={steps}", *overrides], recipe)
    settings = settings.replace(method="dp", branch_steps=1, surface_loss=0)
    clean = settings.model_copy(update={"augmentation": AugmentationSettings(shift=0, jitter=0)})
    if settings == clean:
        raise AmiError("there is no augmentation to judge. Give one, such as --set channel_dropout=0.2, or a --recipe.")
    spaces = settings.data.spaces(first_episode(datasets, settings.data.failures))
    unsensed = tuple(name for name in settings.data.states if name not in spaces.sensors) or ("gripper_width",)
    runs = {"augmented": settings, "clean": clean, "blank": clean.replace(cameras=(), states=unsensed)}
    losses = {}
    for name, each in runs.items():
        say(f"Training: {name}")
        losses[name] = final_loss(datasets, each)
    channels = max(sum(map(spaces.channels, spaces.cameras)), 1)
    net = net_loss(losses["augmented"], losses["blank"], settings.augmentation.channel_dropout, channels)
    gain = losses["blank"] - losses["clean"]
    if gain < LEAST_GAIN * losses["blank"]:
        return {"losses": losses, "net_loss": net, "lost": None, "verdict": "undecided"}
    lost = (net - losses["clean"]) / gain
    verdict = "safe" if lost <= SAFE else "costly" if lost <= HARMFUL else "harmful"
    return {"losses": losses, "net_loss": net, "lost": lost, "verdict": verdict}


def final_loss(datasets: Sequence[Dataset], settings: Settings) -> float:
    """The training loss at the end of the warm start."""
    with tempfile.TemporaryDirectory(prefix="ami-criterion-") as scratch:
        run_training(datasets, settings, Path(scratch), resume=False)
        return Checkpoint.open(Path(scratch)).read("warm")[1][-1]["loss"]


def describe(result: dict[str, Any]) -> str:
    lines = [
        "Training loss: {losses[clean]:.4g} clean, {net_loss:.4g} augmented, {losses[blank]:.4g} blind.",
        "It takes {lost:.0%} of what sight is worth." if result["lost"] is not None else "Sight hardly lowered it.",
        VERDICTS[result["verdict"]],
    ]
    return "\n".join(lines).format(**result)
