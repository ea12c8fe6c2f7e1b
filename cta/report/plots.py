"""The report's figures, at the size that a paper prints them. They need no screen and leave no global state."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from cta.options import ReportOptions
from cta.report.statistics import Estimate

STYLE: Any = {
    'text.parse_math': False,  # A name with dollar signs is not a formula.
    'text.usetex': False,
    'pdf.fonttype': 42,  # Publishers refuse Type 3 fonts.
    'ps.fonttype': 42,
    'savefig.bbox': 'standard',  # A file is as wide as its figure.
    'font.size': 9,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.grid': True,
    'axes.axisbelow': True,
    'grid.color': '#e8e8e8',
}
PRINT: Any = STYLE | {
    'font.size': 7,
    'axes.titlesize': 'medium',
    'axes.titlepad': 3,
    'axes.linewidth': 0.6,
    'grid.linewidth': 0.5,
    'lines.linewidth': 1.1,
    'lines.markersize': 3,
    'xtick.major.size': 2,
    'ytick.major.size': 2,
    'legend.columnspacing': 1,
    'legend.handlelength': 2.6,
    'legend.handletextpad': 0.4,
    'legend.labelspacing': 0.3,
}
COLUMN = ReportOptions.figure_width
CHARACTER, LINE = 0.06, 0.125  # Inches that the type of `PRINT` takes.
PANEL = 1.5  # The least width of a panel, in inches.
# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
COLOURS = ('#0072B2', '#D55E00', '#000000', '#56B4E9', '#E69F00', '#009E73', '#CC79A7')
MARKERS = 'os^DvP'  # Six against seven colours, so that 42 labels each get a pair of their own.
DASHES = ('-', '--', '-.')  # For each time round the colours.


class PaperFigure(Figure):
    """Keeps its fonts embedded when the user saves it, and shows in a notebook that has not imported pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(PRINT):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format='png', dpi=180)
        return file.getvalue()


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    finished: bool = True


Panels = Mapping[str, Mapping[str, Curve]]  # By title, and then by label.


@mpl.rc_context(PRINT)
def curves(panels: Panels, labels: Sequence[str], axis: str, width: float) -> Figure:
    figure = _panels(panels, labels, axis, width)
    for axes, (x, mean, std, finished), style in _lines(figure, panels, labels):
        style |= {} if finished else {'linestyle': ':'}
        axes.plot(x, mean, markevery=-(-len(x) // 10), **style)
        axes.fill_between(x, mean - std, mean + std, color=style['color'], alpha=0.15, linewidth=0)
    for axes in figure.axes:
        axes.set_xlim(0, 1.04 * axes.dataLim.x1 if axes.dataLim.x1 > 0 else None)
        axes.xaxis.set_major_locator(MaxNLocator(4 if len(figure.axes) > 1 else 6, steps=[1, 2, 5, 10]))
        if axis == 'updates':
            axes.xaxis.set_major_formatter(EngFormatter(sep=''))
    return figure


@mpl.rc_context(PRINT)
def ablation(panels: Panels, labels: Sequence[str], axis: str, ticks: Sequence[str], width: float) -> Figure:
    """A curve's `x` indexes `ticks`."""
    room = width / min(sum(map(bool, panels.values())), max(int(width / PANEL), 1)) - 0.4
    longest = CHARACTER * max(map(len, ticks))
    upright = (longest + CHARACTER) * len(ticks) > room
    figure = _panels(panels, labels, axis, width, below=longest * upright)
    for axes, (x, mean, std, _), style in _lines(figure, panels, labels):
        axes.errorbar(x, mean, std, elinewidth=0.7, capsize=1.5, capthick=0.7, **style)
    for axes in figure.axes:
        axes.set_xticks(range(len(ticks)), ticks, rotation=90 * upright)
        axes.set_xlim(-0.4, len(ticks) - 0.6)
    return figure


@mpl.rc_context(PRINT)
def intervals(estimates: Mapping[str, Estimate], axis: str, width: float) -> Figure:
    names = [_wrapped(label, width / 2) for label in estimates]
    heights = np.array([0.05 + LINE * (1 + name.count('\n')) for name in names])
    places = np.cumsum(heights) - heights / 2
    figure = PaperFigure((width, 0.45 + heights.sum()), layout='constrained')
    axes = figure.add_subplot()
    for y, (value, interval) in zip(places, estimates.values(), strict=True):
        if interval:
            axes.plot(interval, (y, y), color=COLOURS[0], alpha=0.5, linewidth=6, solid_capstyle='butt')
        axes.plot(value, y, '|', color='black', markersize=8)
    axes.set_yticks(places, names)
    axes.set(xlabel=axis, xlim=(-1, 101), ylim=(heights.sum(), 0))
    return figure


@mpl.rc_context(STYLE)
def render(figure: Figure, dpi: int = 150) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')  # The tables spell such a name out.
        for suffix, metadata in (('png', {}), ('pdf', {'CreationDate': None})):
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=dpi, metadata=metadata)
            figure.set_layout_engine('none')  # Laying out is half the work, and once is enough.
            files[suffix] = file.getvalue()
    return files


def _panels(panels: Panels, labels: Sequence[str], axis: str, width: float, below: float = 0) -> Figure:
    """Axes for each panel that has a curve, and the legend. `below` is more room under each, in inches."""
    titles = [title for title, lines in panels.items() if lines]
    columns = min(len(titles), max(int(width / PANEL), 1))
    rows = -(-len(titles) // columns)
    titles = [_wrapped(title, (width - 0.45) / columns - 0.1) for title in titles]
    names = {x: _wrapped(x, width - 0.6) for x in labels if any(x in lines for lines in panels.values())}
    longest = max(len(line) for name in names.values() for line in name.splitlines())
    across = max(int((width - 0.1) / (0.4 + CHARACTER * longest)), 1)
    legend = max(sum(x.count('\n') + 1 for x in part) for part in np.array_split(list(names.values()), across))
    panel = min(0.6 * width / columns, 1.6) + LINE * (1 + max(title.count('\n') + 1 for title in titles)) + below
    figure = PaperFigure((width, rows * panel + LINE * (legend + 2.5)), layout='constrained')
    for i, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, i + 1)
        axes.set(title=title, ylim=(-2, 102), yticks=range(0, 101, 25))
        axes.set(xlabel=axis * (i + columns >= len(titles)), ylabel='success (%)' * (i % columns == 0))
        axes.tick_params(labelleft=i % columns == 0)
    handles = [Line2D([], [], **_style(labels.index(label))) for label in names]
    figure.legend(handles, names.values(), loc='outside lower center', ncols=across, frameon=False)
    return figure


def _lines(figure: Figure, panels: Panels, labels: Sequence[str]) -> Iterator[tuple[Axes, Curve, dict[str, Any]]]:
    """A label has the same style in every panel of every figure."""
    for axes, lines in zip(figure.axes, filter(None, panels.values()), strict=True):
        for label, curve in lines.items():
            yield axes, curve, _style(labels.index(label)) | {'label': label}


def _style(i: int) -> dict[str, Any]:
    turn, colour = divmod(i, len(COLOURS))
    return {'color': COLOURS[colour], 'marker': MARKERS[i % len(MARKERS)], 'linestyle': DASHES[turn % len(DASHES)]}


def _wrapped(name: str, width: float) -> str:
    return textwrap.fill(name, int(width / CHARACTER))
