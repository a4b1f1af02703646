"""The plots of `ami replay`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_tools.common.plots import save
from ami_tools.data.storage.rollout import RecordedRollout
from ami_tools.evaluation.scoring import Scores

MAX_NOTES = 12


def plot_errors(scores: Scores, path: Path) -> None:
    """Each error along a chunk, and the grip's timing, beside a policy that stands still."""
    curves, timing = scores.curves(), scores.summary().get("grip_timing_s")
    figure = Figure((3.2 * (len(curves) + bool(timing)) + 1, 3.4), layout="constrained")
    panels = figure.subplots(1, len(curves) + bool(timing), squeeze=False)[0]
    for panel, (name, sides) in zip(panels, curves.items(), strict=False):
        panel.plot(scores.spaces.action_offsets, sides["policy"], label="policy")
        panel.plot(scores.spaces.action_offsets, sides["still"], "--", color="grey", label="standing still")
        panel.set(xlabel="seconds ahead", title=name.replace("_", ", "), ylim=0)
    if timing:
        panels[-1].bar(["policy", "standing still"], list(timing.values()), color=["tab:blue", "grey"])
        panels[-1].set_title("grip timing, s")
    panels[0].legend()
    save(figure, path)


def plot_rollout(rollout: RecordedRollout, predicted: list[Chunk], path: Path) -> None:
    """The TCP and the gripper as predicted, as commanded and as measured."""
    figure = Figure((10, 9), layout="constrained")
    panels = figure.subplots(5, sharex=True)
    motions = {"commanded": rollout.commanded(), "measured": rollout.measured()}
    began = motions["commanded"][0].times[0]
    origin = rollout.kinematics.forward(motions["commanded"][0].rows[0])

    def draw(times: np.ndarray, tcp: np.ndarray, width_times: np.ndarray, widths: np.ndarray, **style: Any) -> None:
        curves = (*(1000 * tcp[:, :3, 3].T), np.degrees(poses.angle(origin, tcp)))
        for panel, values in zip(panels, curves, strict=False):
            panel.plot(times - began, values, **style)
        panels[-1].plot(width_times - began, 1000 * widths, **style)

    for index, chunk in enumerate(predicted):
        style = {"color": "tab:blue", "alpha": 0.3, "linewidth": 0.7, "label": None if index else "predicted"}
        draw(chunk.times, chunk.poses, chunk.times, chunk.widths, **style)
    for (label, (joints, width)), colour in zip(motions.items(), ("tab:orange", "black"), strict=True):
        tcp = rollout.kinematics.forward(joints.rows)
        draw(joints.times, tcp, width.times, width.rows[:, 0], color=colour, linewidth=1.2, label=label)
    for index, (time, text) in enumerate(rollout.diagnostics.interventions()):
        for panel in panels:
            panel.axvline(time - began, color="tab:red", linewidth=0.6)
        if index < MAX_NOTES:
            place = {"transform": panels[0].get_xaxis_transform(), "rotation": 90, "va": "top", "ha": "right"}
            panels[0].text(time - began, 0.98, text[:32], color="tab:red", fontsize=7, parse_math=False, **place)
    for panel, label in zip(panels, ("x (mm)", "y (mm)", "z (mm)", "turn (°)", "width (mm)"), strict=True):
        panel.set_ylabel(label)
    panels[-1].set_xlabel("seconds from the start")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    panels[0].set_title(rollout.path.name, loc="left", parse_math=False)
    save(figure, path)
