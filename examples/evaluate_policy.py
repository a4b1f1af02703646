"""Run a shipped policy in the simulator, in the scene that it was trained in and under changed light.

Two episodes a condition keep it short, and the intervals show how little that proves: a report needs a hundred or so.
Give the folders of bundles as the arguments to compare your own policies on the same seeds.
"""

import sys
from pathlib import Path

import ami

BUNDLE = Path(__file__).resolve().parents[1] / "models" / "unplug_charger"


def main(bundles: list[Path]) -> None:
    result = ami.evaluate(bundles, "unplug_charger", factors=["none", "lighting"], episodes=2, workers=1)
    for cell in result["cells"]:
        print("{policy} under {factor}: {successes} of {episodes} succeeded".format(**cell))
        print("  95% interval of the success rate: {low:.0%} to {high:.0%}. Endings: {endings}".format(**cell))


if __name__ == "__main__":  # The simulator's worker processes import this file again.
    try:
        main([Path(argument) for argument in sys.argv[1:]] or [BUNDLE])
    except ami.AmiError as error:
        sys.exit(f"error: {error}")
