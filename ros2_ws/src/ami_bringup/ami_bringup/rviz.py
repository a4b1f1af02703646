"""Becomes RViz, showing a dry run in the robot's base frame."""

import json
import os
import sys

from ami_core.common.share import share


def main() -> None:
    frame = next(json.loads(word.removeprefix("frame:=")) for word in sys.argv if word.startswith("frame:="))
    namespace = next(word for word in sys.argv if word.startswith("__ns:="))
    layout = share() / "config" / "rviz" / "dry_run.rviz"
    os.execvp("rviz2", ["rviz2", "-d", str(layout), "-f", frame, "--ros-args", "-r", namespace])


if __name__ == "__main__":
    main()
