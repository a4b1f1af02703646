"""Which episodes are used for training."""

from collections.abc import Iterator, Sequence

from ami_core.common.errors import AmiError
from ami_core.episodes.task import FIRST_REPORTING_SEED
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats.dataset import Dataset

WORTH_LEARNING = ("success", "corrected")


def why_excluded(episode: Episode, failures: bool = False) -> str | None:
    """Why training leaves an episode out, or None if it uses it. `failures` admits episodes marked as failures."""
    if episode.outcome not in (*WORTH_LEARNING, *["failure"] * failures):
        return f"{episode.name} is marked '{episode.outcome}'."
    if not (episode.has_arm or "action" in episode.signals):
        return f"{episode.name} has no actions."
    if (episode.seed or 0) >= FIRST_REPORTING_SEED:
        return f"{episode.name} is of seed {episode.seed}, which is kept for reporting."
    return None


def usable_episodes(datasets: Sequence[Dataset], skipped: list[str], failures: bool = False) -> Iterator[Episode]:
    """Yield the episodes that training uses, and append the reason for leaving out any other to `skipped`."""
    for dataset in datasets:
        for episode in dataset.episodes(skipped):
            if reason := why_excluded(episode, failures):
                skipped.append(reason)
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
