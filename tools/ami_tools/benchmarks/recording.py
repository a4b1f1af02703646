"""`ami bench recording`: whether a long recording loses frames, and what `kill -9` costs."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ami_bringup.graph import Process, describe
from ami_core.common.errors import AmiError
from ami_core.common.settings_files import parse_yaml, write_mapping
from ami_core.common.share import config_file
from ami_core.robot import load_robot
from ami_core.sensors.intrinsics import load_lens, save_lens
from ami_tools.benchmarks.fault_runner import run_with
from ami_tools.common.progress import track
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.formats.recordings import read_episode

CAMERAS, RATE, SIDE = ("wrist", "second"), 30, 224


def bench_recording(minutes: float, kills: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="ami-recording-") as name:
        scratch, rng = Path(name), np.random.default_rng(0)
        arguments = {"out": str(scratch / "out"), "report": name, "window": "false"}
        graph = describe("teleop_record", _cell(scratch) | arguments)

        def record(seconds: float, kill_after: float) -> tuple[dict[str, float], list[Path]]:
            before = set(scratch.glob("out/*.mcap"))
            parameters = {"seconds": str(seconds), "kill_after": str(kill_after)}
            probe = Process("recording", "ami_nodes.probes.recording", parameters)
            return run_with(graph, probe), sorted(set(scratch.glob("out/*.mcap")) - before)

        metrics, (file,) = record(60 * minutes, 0)
        episode = read_episode(file)
        result = {
            "seconds": metrics["seconds"],
            "real_time_factor": metrics["seconds"] / (60 * minutes),
            "frames": sum(len(frames.times) for frames in episode.frames.values()),
            "lost_frames": _lost_frames(episode, metrics["seconds"]),
        }
        whole, losses = 0, []
        for _ in track(range(kills), "Killing the recorder", kills):
            metrics, (saved, torn) = record(1, rng.uniform(0.5, 4))
            episode = read_episode(saved)
            whole += episode.outcome == "success" and not _lost_frames(episode, metrics["seconds"])
            try:
                reached = min(frames.times[-1] for frames in read_episode(torn).frames.values())
            except AmiError:
                reached = metrics["began"]
            losses.append(metrics["killed"] - reached)
    return result | {"kills": kills, "saved_whole": whole, "worst_loss_s": float(max(losses, default=0))}


def _lost_frames(episode: Episode, seconds: float) -> int:
    """The simulator's stamps are exact, so any gap is a loss. So is a short end, past the calls' own 0.2 s."""
    lost = 0
    for frames in episode.frames.values():
        lost += int(np.sum(np.round(np.diff(frames.times) * RATE) - 1))
        lost += max(round((seconds - 0.2 - np.ptp(frames.times)) * RATE), 0)
        sum(1 for _ in frames.all())  # Raises on one that does not decode.
    return lost


def _cell(folder: Path) -> dict[str, str]:
    """The simulated cell, with two cameras."""
    cell, _ = parse_yaml(config_file("robot", "sim"))
    save_lens(folder / "lens.yaml", load_lens(load_robot().cameras["wrist"].calibration).rescaled(SIDE, SIDE))
    camera = cell["cameras"]["wrist"] | {"calibration": "lens.yaml", "rate": RATE}
    cell["cameras"] = {name: camera | {"topic": f"/simulator/{name}/image_raw"} for name in CAMERAS}
    cell["cameras"]["second"]["mount"] = {"position": [0, 0.075, 0.055], "quaternion": [0.130526, 0, 0, 0.991445]}
    write_mapping(folder / "robot.yaml", cell)
    write_mapping(folder / "task.yaml", {"name": "bench", "cameras": list(CAMERAS)})
    return {"robot": str(folder / "robot.yaml"), "task": str(folder / "task.yaml")}
