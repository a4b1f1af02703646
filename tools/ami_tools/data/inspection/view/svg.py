"""A plot as HTML: SVG lines that stretch to any width, with ticks and a legend in text that does not."""

import html
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from ami_tools.data.inspection.view.plots import Line, Plot
from ami_tools.data.storage.diagnostics import Event

BUCKETS = 120

ToPageTime = Callable[[np.ndarray], np.ndarray]
"""From the episode's clock to seconds of the page's videos."""


def plot_html(plot: Plot, page_time: ToPageTime, seconds: float, events: Sequence[Event]) -> str:
    low, high = min(line.values.min() for line in plot.lines), max(line.values.max() for line in plot.lines)
    margin = 0.06 * (high - low) if high - low > 1e-6 else 1
    low, high = low - margin, high + margin

    def percent_down(values: np.ndarray | float) -> np.ndarray | float:
        return 100 * (high - values) / (high - low)

    def polyline(line: Line) -> str:
        kept = extremes(line.values)
        points = np.column_stack([1000 * page_time(line.times[kept]) / seconds, percent_down(line.values[kept])])
        path = " ".join(f"{x:.0f},{y:.1f}" for x, y in points)
        return f'<polyline class={line.role} stroke="{line.colour}" points="{path}"/>'

    marks = [(event.level, 1000 * page_time(np.array(event.time)) / seconds) for event in events]
    drawing = "".join(f'<path class={level} d="M{x:.0f} 0v100"/>' for level, x in marks)
    drawing += "".join(map(polyline, plot.lines))
    ticks = [f'<span class=y style="top:{percent_down(y):.1f}%">{y:g}</span>' for y in _ticks(low, high, 4)]
    ticks += [f'<span class=x style="left:{100 * x / seconds:.1f}%">{x:g} s</span>' for x in _ticks(0, seconds, 6)]
    keys: list[tuple[str, str, str]] = [
        (line.role, line.colour, line.label) for line in plot.lines if line.role != "commanded"
    ]
    if len(keys) < len(plot.lines):
        keys.append(("commanded", "inherit", "commanded"))
    legend = "".join(
        f'<span><i class={role} style="color:{colour}"></i>{html.escape(label)}</span>' for role, colour, label in keys
    )
    return (
        f"<figure data-plot={plot.name}><figcaption><b>{html.escape(plot.title)}</b>{legend}</figcaption>"
        f'<div class=axes><svg viewBox="0 0 1000 100" preserveAspectRatio="none">{drawing}</svg>'
        f"{''.join(ticks)}<span class=cursor></span></div></figure>"
    )


def extremes(values: np.ndarray) -> np.ndarray:
    """The indices of both ends, and of the least and greatest value in each bucket, so that no spike is lost."""
    buckets = np.array_split(np.arange(len(values)), min(BUCKETS, len(values)))
    peaks = [bucket[pick(values[bucket])] for bucket in buckets for pick in (np.argmin, np.argmax)]
    return np.unique([0, *peaks, len(values) - 1])


def _ticks(low: float, high: float, most: int) -> list[float]:
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]
