"""The figures of a diagnosis, as PNGs. Each is narrow enough to be read on a phone."""

import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator

from cta.diagnosis.objects import GRIPPER, Objects, metres
from cta.diagnosis.readout import Plan, Values
from cta.diagnosis.rollouts import Rollout
from cta.report.plots import STYLE

WIDTH = 4.6  # In inches.
MOST_ROWS = 24  # Of objects or columns in one figure.
BLUE, VERMILION, GREEN, PURPLE, PALE = '#0072b2', '#d55e00', '#009e73', '#8f6bc2', '#eef1f4'
OUTCOMES = {True: ('success', BLUE), False: ('failure', VERMILION)}
AWAY = LinearSegmentedColormap.from_list('away', [PALE, VERMILION])
DISTANCE = LinearSegmentedColormap.from_list('distance', ['#d9c8f0', PURPLE]).with_extremes(bad=PALE)


@mpl.rc_context(STYLE)
def curves(title: str, lines: Mapping[str, tuple[np.ndarray, np.ndarray]], step: int, **limits: Any) -> bytes:
    """Logged values against updates. A vertical line marks the checkpoint at `step`."""
    figure = Figure((2.8, 2.1), layout='constrained')
    axes = figure.add_subplot(xlabel='updates', **limits)
    for (label, line), style in zip(lines.items(), ((BLUE, '-'), ('black', '--')), strict=False):
        axes.plot(*line, color=style[0], linestyle=style[1], marker='.' * (len(line[0]) < 12), label=label)
    axes.axvline(step, color='grey', linewidth=0.8)
    axes.set_xlim(left=0)
    axes.xaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter=EngFormatter(sep=''))
    if len(lines) > 1:
        axes.legend(loc='lower center', bbox_to_anchor=(0.5, 0.96), ncols=2, frameon=False, columnspacing=1)
    axes.set_title(title, pad=18)
    return _png(figure)


@mpl.rc_context(STYLE)
def task_timeline(objects: Objects, rollouts: Sequence[Rollout], values: Sequence[Values | None]) -> bytes | None:
    """Every episode's value, above the share of the failures in which each object is away from its goal."""
    failures = [x for x in rollouts if not x.success]
    steps = np.arange(max(x.steps for x in rollouts) + 1)
    rows = {
        item.name: np.mean([item.differs(x.states, x.goal)[np.minimum(steps, x.steps)] for x in failures], 0)
        for item in (objects.items if failures else ())
    }
    figure, top, bottom = _timeline(any(values), _worst(rows), len(steps))
    if top:
        _values(top, rollouts, values)
    if bottom:
        image = _strips(bottom, _worst(rows), AWAY)
        bar = figure.colorbar(image, ax=bottom, location='bottom', aspect=40, shrink=0.7, format='{x:.0%}')
        bar.set_label('share of the failures with the object away from its goal')
    return _png(figure) if top or bottom else None


@mpl.rc_context(STYLE)
def episode_timeline(objects: Objects, rollout: Rollout, values: Values | None) -> bytes | None:
    """One episode's value, above each object's distance from its goal, with a mark where the gripper is at it."""
    rows = {}
    for item in objects.items:
        gaps = item.gap(rollout.states, rollout.goal)
        rows[item.name] = np.where(gaps > item.tolerance, gaps / (gaps.max() or 1), np.nan)
    rows = _worst(rows)
    figure, top, bottom = _timeline(bool(values), rows, len(rollout.states))
    if top:
        _values(top, [rollout], [values])
    if bottom:
        _strips(bottom, rows, DISTANCE)
        _gripper_marks(bottom, objects, rollout.states, list(rows))
    return _png(figure) if top or bottom else None


@mpl.rc_context(STYLE)
def changes(objects: Objects, states: np.ndarray, first: int) -> bytes:
    """How far each object is from where it began, in states (T, size) whose steps count from `first`."""
    gaps = {item.name: (item.gap(states, states[0]), item.tolerance) for item in objects.items}
    rows = _worst({name: np.where(x > tolerance, x / (x.max() or 1), np.nan) for name, (x, tolerance) in gaps.items()})
    figure, _, bottom = _timeline(False, rows, len(states), first)
    assert bottom
    _strips(bottom, rows, DISTANCE, first)
    _gripper_marks(bottom, objects, states, list(rows), first)
    return _png(figure)


@mpl.rc_context(STYLE)
def paths(
    objects: Objects,
    lines: Sequence[tuple[np.ndarray, bool]],
    goals: Sequence[np.ndarray] = (),
    plans: Sequence[Plan] = (),
) -> bytes | None:
    """Episodes seen from above, each as its states and its success. `plans` are the first one's, or its subgoals."""
    if not objects.plane:
        return None
    figure = Figure((WIDTH, 2.9 if objects.has_gripper else 3.7), layout='constrained')
    axes = figure.add_subplot()

    def xy(states: np.ndarray) -> np.ndarray:
        return (100 * metres(states[:, GRIPPER])[:, [1, 0]] if objects.has_gripper else states[:, objects.plane]).T

    if objects.walls is not None:
        axes.set_facecolor('#8b939c')
        axes.grid(False)
        for x, y, half in objects.walls:
            axes.add_patch(Rectangle((x - half, y - half), 2 * half, 2 * half, color='white', zorder=0))
    for states, success in lines:
        axes.plot(*xy(states), color=OUTCOMES[success][1], linewidth=1, alpha=0.8)
        axes.plot(*xy(states[-1:]), 'X', color=OUTCOMES[success][1], markeredgecolor='white', markersize=8)
    handles = axes.plot(*xy(np.array([states[0] for states, _ in lines])), 'ko', markersize=4, label='start')
    handles.append(Line2D([], [], color='black', marker='X', linestyle='', label='end'))
    if objects.has_gripper:
        _handles(axes, objects, lines[0][0][-1])
    else:
        if goals:
            handles += axes.plot(
                *xy(np.array(goals)), '*', color='gold', markeredgecolor='black', markersize=11, label='goal'
            )
        for step, states in plans:
            for start, end in itertools.pairwise(xy(np.concatenate([lines[0][0][step, None], states])).T):
                axes.annotate(
                    '', end, start, arrowprops={'arrowstyle': '->', 'color': GREEN, 'shrinkA': 0, 'shrinkB': 0}
                )
                axes.update_datalim([end])
        if plans:
            handles.append(Line2D([], [], color=GREEN, label='subgoals'))
        names = (f'column {i}' for i in objects.plane) if objects.estimated else 'xy'
        axes.set(**dict(zip(('xlabel', 'ylabel'), names, strict=True)))
    axes.set_aspect('auto' if objects.estimated else 'equal')
    figure.legend(handles=handles, loc='outside lower center', ncols=4, frameon=False)
    return _png(figure)


def _handles(axes: Axes, objects: Objects, state: np.ndarray) -> None:
    """The table as the camera sees it, with each object where it is in `state`."""
    for number, item in enumerate(objects.items):
        assert item.handle
        x, y, _ = 100 * item.handle(state[None])[0]
        axes.plot(y, x, 'ks', markersize=4, markerfacecolor='white')
        axes.annotate(item.name, (y, x), (0, (5, -11)[number % 2]), textcoords='offset points', ha='center', fontsize=8)
    axes.set(xlabel='y (cm)', ylabel='x (cm)', xlim=(-45, 45), ylim=(65, 20))


def _timeline(
    has_values: bool, rows: Mapping[str, np.ndarray], steps: int, first: int = 0
) -> tuple[Figure, Axes | None, Axes | None]:
    heights = [1.3] * has_values + [0.1 + max(0.17 * len(rows), 0.25)] * bool(rows)
    figure = Figure((WIDTH, sum(heights) + 1), layout='constrained')
    if not heights:
        return figure, None, None
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    panels[-1].set(xlabel='step', xlim=(first - 0.5, first + steps - 0.5))
    panels[-1].xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    return figure, panels[0] if has_values else None, panels[-1] if rows else None


def _values(axes: Axes, rollouts: Sequence[Rollout], values: Sequence[Values | None]) -> None:
    handles, at_goal = {}, [x.at_goal for x in values if x and x.at_goal is not None]
    for rollout, found in zip(rollouts, values, strict=True):
        assert found
        label, colour = OUTCOMES[rollout.success]
        (handles[label],) = axes.plot(found.steps, found.values, color=colour, linewidth=0.9, alpha=0.8)
    if at_goal:
        handles['at the goal, V(g, g)'] = axes.axhline(np.median(at_goal), color='black', linestyle=':', linewidth=1)
    axes.set_ylabel('value V(s, g)')
    axes.legend(handles.values(), handles, loc='lower center', bbox_to_anchor=(0.5, 0.95), ncols=3, frameon=False)


def _worst(rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those that fit in a figure, which are the ones that end highest, in their own order."""
    kept = sorted(rows, key=lambda name: -np.nan_to_num(rows[name][-1]))[:MOST_ROWS]
    return {name: row for name, row in rows.items() if name in kept}


def _strips(
    axes: Axes, rows: Mapping[str, np.ndarray], colours: mpl.colors.Colormap, first: int = 0
) -> mpl.image.AxesImage:
    table = np.array(list(rows.values()))
    extent = first - 0.5, first + table.shape[1] - 0.5, len(rows) - 0.5, -0.5
    axes.set_yticks(range(len(rows)), list(rows))
    axes.hlines(np.arange(len(rows) - 1) + 0.5, *extent[:2], color='white')
    axes.grid(False)
    return axes.imshow(table, colours, vmin=0, vmax=1, aspect='auto', interpolation='nearest', extent=extent)


def _gripper_marks(axes: Axes, objects: Objects, states: np.ndarray, names: list[str], first: int = 0) -> None:
    places = objects.at_gripper(states)
    for index, item in enumerate(objects.items):
        if item.handle and item.name in names:
            row = np.where(places == index, names.index(item.name), np.nan)
            axes.plot(first + np.arange(len(row)), row, color='black', linewidth=2, solid_capstyle='butt')


def _png(figure: Figure) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        figure.savefig(file := io.BytesIO(), format='png', dpi=160)
    return file.getvalue()
