"""The report's figures. They are made without pyplot, so they need no screen and leave no global state."""

import io
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from cta.report.statistics import Estimate

STYLE: Any = {
    'text.parse_math': False,  # A name with dollar signs is not a formula.
    'text.usetex': False,
    'pdf.fonttype': 42,  # Publishers refuse Type 3 fonts.
    'font.size': 9,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.grid': True,
    'axes.axisbelow': True,
    'grid.color': '#e8e8e8',
}
COLUMNS = 4
COLOURS = (*(f'C{i}' for i in range(10)), 'navy', 'black', 'deeppink')
MARKERS = 'os^Dv'


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    finished: bool


@mpl.rc_context(STYLE)
def curves(panels: Mapping[str, Mapping[str, Curve]], labels: Sequence[str], axis: str) -> Figure:
    """A panel per dataset. A label has the same colour and marker in every panel of every figure."""
    styles: dict[str, Any] = {
        label: {'color': COLOURS[i % len(COLOURS)], 'marker': MARKERS[i % len(MARKERS)], 'markersize': 3.5}
        for i, label in enumerate(labels)
    }
    columns = min(len(panels), COLUMNS)
    rows, width = -(-len(panels) // columns), max(3.0 * columns, 5.5)
    drawn = [label for label in labels if any(label in lines for lines in panels.values())]
    names = [textwrap.fill(label, int(width * 12)) for label in drawn]
    across = max(int(width / (0.7 + 0.075 * max(map(len, names)))), 1)
    legend = 0.2 * -(-sum(name.count('\n') + 1 for name in names) // across)
    figure = Figure((width, 2.5 * rows + 0.4 + legend), layout='constrained')
    for i, (title, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, i + 1)
        for label, (x, mean, std, finished) in lines.items():
            axes.plot(x, mean, linestyle='-' if finished else ':', linewidth=1.4, **styles[label])
            axes.fill_between(x, mean - std, mean + std, color=styles[label]['color'], alpha=0.15, lw=0)
        axes.set(title=title, xlabel=axis, ylabel='success (%)' * (i % columns == 0), xlim=(0, None), ylim=(-2, 102))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if axis == 'updates':
            axes.xaxis.set_major_formatter(EngFormatter(sep=''))
    handles = [Line2D([], [], **styles[label]) for label in drawn]
    figure.legend(handles, names, loc='outside lower center', ncols=across, frameon=False)
    return figure


@mpl.rc_context(STYLE)
def intervals(estimates: Mapping[str, Estimate], axis: str) -> Figure:
    names = [textwrap.fill(label, 50) for label in estimates]
    lines = 1 + max((name.count('\n') for name in names), default=0)
    figure = Figure((7.5, 0.8 + (0.1 + 0.15 * lines) * len(names)), layout='constrained')
    axes = figure.add_subplot()
    for y, (value, interval) in enumerate(estimates.values()):
        if interval:
            axes.plot(interval, (y, y), color='C0', alpha=0.45, linewidth=8, solid_capstyle='butt')
        axes.plot(value, y, '|', color='black', markersize=11)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=axis, xlim=(-1, 101), ylim=(len(names) - 0.4, -0.6))
    return figure


@mpl.rc_context(STYLE)
def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')  # The tables spell such a name out.
        for suffix, metadata in (('png', {}), ('pdf', {'CreationDate': None})):
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=150, metadata=metadata)
            figure.set_layout_engine('none')  # Laying out is half the work, and once is enough.
            files[suffix] = file.getvalue()
    return files
