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
from ami_tools.training.settings import Augmentation, Settings
from ami_tools.training.train import train

SAFE, HARMFUL = 0.1, 0.3
"""Shares of what sight is worth."""
LEAST_GAIN = 0.1
"""Unless sight lowers the loss by this share, there is nothing to compare with."""


def criterion(datasets: Sequence[Dataset], settings: Settings) -> dict[str, Any]:
    """Train with the augmentation, without any, and blind. `lost` runs from 0 at the second to 1 at the third."""
    settings = settings.model_copy(update={"method": "dp", "branch_steps": 1, "surface_loss": 0})
    clean = settings.model_copy(update=Augmentation(shift=0, jitter=0).model_dump())
    if settings == clean:
        raise AmiError("there is no augmentation to judge. Give one, such as --set channel_dropout=0.2, or a --recipe.")
    spaces = settings.spaces(first_episode(datasets, settings.failures))
    unsensed = tuple(name for name in settings.states if name not in spaces.sensors) or ("gripper_width",)
    runs = {
        "augmented": settings,
        "clean": clean,
        "blank": clean.model_copy(update={"cameras": (), "states": unsensed}),
    }
    losses = {}
    for name, each in runs.items():
        say(f"Training: {name}")
        with tempfile.TemporaryDirectory(prefix="ami-criterion-") as scratch:
            train(datasets, each, Path(scratch), resume=False)
            losses[name] = Checkpoint.open(Path(scratch)).read("warm")[1][-1]["loss"]
    channels = max(sum(map(spaces.channels, spaces.cameras)), 1)
    net, worth = (
        net_loss(losses["augmented"], losses["blank"], settings.channel_dropout, channels),
        losses["blank"] - losses["clean"],
    )
    if worth < LEAST_GAIN * losses["blank"]:
        return {"losses": losses, "net_loss": net, "lost": None, "verdict": "undecided"}
    lost = (net - losses["clean"]) / worth
    verdict = "safe" if lost <= SAFE else "costly" if lost <= HARMFUL else "harmful"
    return {"losses": losses, "net_loss": net, "lost": lost, "verdict": verdict}
