"""Record scripted demonstrations, train a policy on them, export it and load it. It needs the `train` extra.

The numbers are tiny, so that it ends in seconds, and the policy does not solve the task. For one that does, record
400 episodes and leave out `QUICK`. Give a folder as the argument to keep the results.
"""

import sys
import tempfile
from pathlib import Path

import ami

QUICK = {"method": "dp", "preset": "debug", "recipe": "plain", "settings": {"warm_steps": 10, "batch_size": 8}}
"""`settings` takes the names of `ami train --set`."""


def main(out: Path) -> None:
    ami.record_demonstrations("unplug_charger", out / "demos", episodes=2, workers=1)
    for episode in ami.read_episodes(out / "demos"):
        print(f"{episode.name}: {episode.outcome}, {len(episode.times)} frames at {episode.rate:g} Hz")

    trained = ami.train(out / "demos", out / "checkpoint", **QUICK)
    print(f"The final training loss is {trained.final_loss:.3f}.")

    exported = ami.export(trained.checkpoint, out / "bundle")
    policy = ami.load_policy(exported.bundle)
    print(f"{exported.bundle} takes the cameras {list(policy.spec.cameras)} and the state {policy.spec.state_shapes}.")


if __name__ == "__main__":  # The simulator's worker processes import this file again.
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
