"""Which episodes are used for training."""

from collections.abc import Iterator, Sequence

from ami_core.common.errors import AmiError
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats.dataset import Dataset

WORTH_LEARNING = ("success", "corrected")


def usable_episodes(datasets: Sequence[Dataset], skipped: list[str], failures: bool = False) -> Iterator[Episode]:
    """Those worth learning from. The reason for leaving out any other is added to `skipped`."""
    for dataset in datasets:
        for episode in dataset.episodes(skipped):
            if episode.outcome not in (*WORTH_LEARNING, *["failure"] * failures):
                skipped.append(f"{episode.name} is marked '{episode.outcome}'.")
            elif not (episode.has_arm or "action" in episode.signals):
                skipped.append(f"{episode.name} has no actions.")
            elif (episode.seed or 0) >= FIRST_REPORTING_SEED:
                skipped.append(f"{episode.name} is of seed {episode.seed}, which is kept for reporting.")
            else:
                yield episode
        skipped += dataset.notes


def first_episode(datasets: Sequence[Dataset], failures: bool = False) -> Episode:
    skipped: list[str] = []
    for episode in usable_episodes(datasets, skipped, failures):
        return episode
    raise nothing_usable(skipped)


def nothing_usable(skipped: list[str]) -> AmiError:
    return AmiError(f"no episode is usable. {' '.join(dict.fromkeys(skipped[:1] + skipped[-1:]))}")
