"""Cleans an episode of any format: sorts its streams, drops bad samples, and records each fault as a finding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.recording.gaps import DroppedFrameCounter
from ami_tools.data.episodes import timeline
from ami_tools.data.episodes.episode import COMMANDS, Episode, Signal
from ami_tools.data.episodes.findings import Finding

LABELS = {"tcp": "TCP poses", "joints": "joint states", "width": "gripper states", "commanded_width": "commands"}
PLAUSIBLE_MAXIMA = {
    "tcp": (20, "metres"),
    "width": (0.5, "metres"),
    "commanded_width": (0.5, "metres"),
    "joints": (13, "radians"),
}
"""By signal, the magnitude beyond which its unit must be wrong, and the right unit."""
MAX_LAG_SPREAD, MAX_LEAD = 0.5, 0.03
"""Seconds: how much the streams' transport delays may differ, and how far a stamp may lie after its arrival."""


def aligned(episode: Episode) -> Episode:
    """The episode with finite values and strictly rising times in every stream. Raises if a stream has none."""
    episode = _ordered(episode)
    found = [*_clocks(episode), *_holes(episode), *_cameras(episode)]
    signals, broken = {}, []
    for name, signal in episode.signals.items():
        valid = np.isfinite(signal.rows).all(axis=1)
        if not valid.any():
            raise AmiError(f"{episode.name}: all its {_label(name)} are NaN or infinity. Remove it.")
        if not valid.all():
            broken.append(f"{(~valid).sum()} of its {_label(name)}")
        signals[name] = signal.take(np.flatnonzero(valid))
    if broken:
        found.append(Finding("nan", f"{' and '.join(broken)} hold NaN or infinity, and are left out."))
    return replace(episode, signals=signals).with_findings(*found, *_units(signals))


def _label(signal: str) -> str:
    return LABELS.get(signal, f"{signal} rows")


def _ordered(episode: Episode) -> Episode:
    signals, frames, steps = dict(episode.signals), dict(episode.frames), []
    found: list[Finding] = []

    def kept(label: str, times: np.ndarray, rows: np.ndarray | None, is_quiet: bool = False) -> np.ndarray:
        order = timeline.order_of(times)
        if not len(order.kept):
            raise AmiError(f"{episode.name}: its {label} have no usable times. Remove it.")
        # A message that merely came twice loses nothing.
        lost = len(order.repeats) if rows is None else np.diff(rows[order.repeats], axis=1).any(axis=(1, 2)).sum()
        faults = {
            "repeat a stamp, and are left out": lost,
            "are stamped far from their neighbours, and are left out": order.strays,
            "are out of order, and are sorted by stamp": order.swaps,
        }
        if not is_quiet:
            found.extend(
                Finding("stamps", f"{count} of its {label} {fault}.") for fault, count in faults.items() if count
            )
        if order.step_back:
            steps.append((label, order.step_back, np.ptp(times[order.kept])))
        return order.kept

    for name, signal in episode.signals.items():
        if name == "demonstrating" or (name in COMMANDS and (np.diff(signal.times) > 0).all()):
            signals[name] = signal.sorted()
        else:  # Streams that came in the same messages or rows have the same faults, which are named once.
            is_copy = name in COMMANDS or any(np.array_equal(signal.times, s.times) for s in _before(episode, name))
            signals[name] = signal.take(kept(_label(name), signal.times, signal.rows, is_copy))
    for name, camera in episode.frames.items():
        frames[name] = camera.take(kept(f"frames of camera '{name}'", camera.times, None))
    if steps:
        label, step, at = steps[0]
        detail = f"the clock of its {label} steps back {step:.1f} s after {at:.1f} s. What follows is left out."
        found.append(Finding("clock_step", detail))
    cut_short = episode.cut_short or bool(steps)
    return replace(episode, signals=signals, frames=frames, cut_short=cut_short).with_findings(*found)


def _before(episode: Episode, name: str) -> list[Signal]:
    return list(episode.signals.values())[: list(episode.signals).index(name)]


def _clocks(episode: Episode) -> Iterator[Finding]:
    if lags := episode.lags:
        first, last = (pick(lags, key=lags.__getitem__) for pick in (min, max))
        if (spread := lags[last] - lags[first]) > MAX_LAG_SPREAD:
            detail = f"the stamps of {last} run {spread:.2f} s behind those of {first}."
            yield Finding("clock_skew", f"{detail} Synchronise the hosts.")
        elif -60 < lags[first] < -MAX_LEAD:
            detail = f"{first} is stamped {-lags[first]:.2f} s after it arrived."
            yield Finding("clock_skew", f"{detail} Synchronise the hosts.")


def _holes(episode: Episode) -> Iterator[Finding]:
    began, ended = episode.lead_signal.times[[0, -1]]
    by_signal = {name: episode.holes_of(name).clip(began, ended) for name in episode.measured}
    by_signal = {name: holes[holes[:, 0] < holes[:, 1]] for name, holes in by_signal.items()}
    if len(holes := timeline.merged(by_signal.values())):
        start, stop = holes[np.diff(holes).argmax()]
        names = [_label(name) for name, each in by_signal.items() if ((each[:, 0] < stop) & (each[:, 1] > start)).any()]
        others = f", the longest of {len(holes)} holes" * (len(holes) > 1)
        detail = f"it has no {' or '.join(names)} for {stop - start:.2f} s from {start - began:.2f} s on{others}."
        yield Finding("hole", f"{detail} It is cut there.")


def _cameras(episode: Episode) -> Iterator[Finding]:
    state = episode.lead_signal
    named = timeline.holes_in(state.times, state.longest_gap)
    for name, frames in episode.frames.items():
        times, missing, longest = frames.times, 0, 0.0
        # A gap that the state shares, as where the clock steps, is already named as a hole.
        margin = timeline.longest_gap(times)
        shared = timeline.next_hole(named + np.array([-margin, margin]), times[1:] - 2 * timeline.EPSILON) < times[:-1]
        for run in np.split(times, np.flatnonzero(shared) + 1):
            gaps = DroppedFrameCounter(timeline.rate_of(times))
            for time in run.tolist():
                gaps.add(time)
            missing, longest = missing + gaps.missing, max(longest, np.diff(run).max(initial=0))
        if missing:
            detail = f"camera '{name}' lacks {missing} frames; the longest gap is {longest:.2f} s."
            yield Finding("dropped_frames", detail)
        if (apart := np.abs(times[[0, -1]] - state.times[[0, -1]]).max()) > margin + timeline.EPSILON:
            detail = f"camera '{name}' starts or ends {apart:.1f} s from the state."
            yield Finding("length_mismatch", f"{detail} Only the time that both cover is used.")


def _units(signals: dict[str, Signal]) -> Iterator[Finding]:
    for name, (largest, unit) in PLAUSIBLE_MAXIMA.items():
        if name in signals and (peak := np.abs(signals[name].rows).max()) > largest:
            yield Finding("units", f"its {LABELS[name]} reach {peak:.4g}, which is not {unit}. Convert them.")
            return
