"""The figures of `analogies`."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cta.report.plots import STYLE

BINS = 40
CONTEXT_BITS = 3  # More would need more colours than can be told apart.


def _panels(title: str) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure((9, 5.6), layout='constrained')
    figure.suptitle(title)
    panels = figure.subplots(1, 2)
    for axes in panels:
        axes.set_axis_off()
    return figure, panels


def _dots(axes: Axes, points: np.ndarray, colours: np.ndarray, **style: Any) -> PathCollection:
    size = np.clip(20_000 / len(points), 2, 20)
    return axes.scatter(points[:, 0], points[:, 1], size, colours, linewidths=0, **style)


def _classes(axes: Axes, points: np.ndarray, labels: np.ndarray, names: Mapping[int, str], title: str) -> None:
    palette = mpl.colormaps['tab10' if len(names) <= 10 else 'tab20' if len(names) <= 20 else 'turbo']
    palette = palette.resampled(len(names)) if len(names) > 20 else palette
    _dots(axes, points, palette(np.searchsorted(list(names), labels)))
    handles = [Line2D([], [], color=palette(i), marker='o', linestyle='') for i in range(len(names))]
    columns = 4 if max(map(len, names.values())) < 16 else 2
    style = {'fontsize': 8, 'frameon': False, 'handletextpad': 0.1, 'columnspacing': 0.6}
    axes.legend(handles, list(names.values()), loc='upper center', bbox_to_anchor=(0.5, 0), ncols=columns, **style)
    axes.set_title(title)


@mpl.rc_context(STYLE)
def event_map(points: np.ndarray, tasks: np.ndarray, contexts: np.ndarray, names: Sequence[str], title: str) -> Figure:
    """`points` is (N, 2), and `tasks` and `contexts` are (N,)."""
    figure, (left, right) = _panels(title)
    _classes(left, points, tasks, {task: names[task] for task in np.unique(tasks)}, 'by task')
    shown = contexts % 2**CONTEXT_BITS
    bits = {context: f'{context:0{CONTEXT_BITS}b}'[::-1] for context in np.unique(shown)}
    _classes(right, points, shown, bits, 'by context (its first three objects)')
    return figure


@mpl.rc_context(STYLE)
def displacement_map(points: np.ndarray, displacements: np.ndarray, what: str, title: str) -> Figure:
    """Both arrays are (N, 2). A displacement of length 0 has no direction, and is grey."""
    figure, (left, right) = _panels(title)
    lengths = np.hypot(*displacements.T)
    angles = np.where(lengths > 0.01 * lengths.max(), np.degrees(np.arctan2(*displacements.T[::-1])), np.nan)
    wheel = {'cmap': mpl.colormaps['hsv'].with_extremes(bad='0.8'), 'vmin': -180, 'vmax': 180, 'plotnonfinite': True}
    for axes, values, name, style in ((left, angles, 'direction (degrees)', wheel), (right, lengths, 'length', {})):
        dots = _dots(axes, points, values, **style)
        figure.colorbar(dots, location='bottom', shrink=0.7, label=name)
        axes.set_title(f'by {name.split()[0]} of {what}')
    return figure


@mpl.rc_context(STYLE)
def before_and_after(frames: Sequence[np.ndarray], captions: Sequence[str]) -> Figure:
    """`frames` holds an image of the start of each analogy, and then an image of the end of each."""
    figure = Figure((1.8 * len(captions), 4.2), layout='constrained')
    grid = figure.subplots(2, len(captions), squeeze=False)
    for axes, frame in zip(grid.flat, frames, strict=True):
        axes.imshow(frame)
        axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, caption in zip(grid[0], captions, strict=True):
        axes.set_title('\n'.join(textwrap.fill(line, 28) for line in caption.split('\n')), fontsize=7.5)
    for axes, name in zip(grid[:, 0], ('before', 'after'), strict=True):
        axes.set_ylabel(name)
    return figure


@mpl.rc_context(STYLE)
def trends(x: np.ndarray, panels: Mapping[str, np.ndarray], axis: str) -> Figure:
    """Each panel's values (N,) against integers `x` (N,): the median, the middle half, and the middle 90%."""
    figure = Figure((4.5 * len(panels), 3.4), layout='constrained')
    width = np.ptp(x) // BINS + 1
    x = x // width * width + (width - 1) / 2
    bins = np.unique(x)
    for axes, (title, y) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        bands = np.transpose([np.percentile(y[x == centre], (5, 25, 50, 75, 95)) for centre in bins])
        axes.plot(bins, bands[2], label='median')
        for i, (label, alpha) in {1: ('middle half', 0.35), 0: ('middle 90%', 0.15)}.items():
            axes.fill_between(bins, bands[i], bands[-1 - i], color='C0', alpha=alpha, linewidth=0, label=label)
        axes.set(title=title, xlabel=axis, ylabel='learned')
        axes.legend(frameon=False)
    return figure
