"""Success against one setting, among runs that differ in nothing else."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cta.report import plots, scores
from cta.report.results import Result, text
from cta.report.rows import Cell, Grid, label_of
from cta.report.section import Plot, Section, Table
from cta.report.statistics import sample_std
from utils.errors import UserError, unknown


def ablation_section(grid: Grid, setting: str, width: float = plots.COLUMN) -> Section:
    """`setting` is one of the agent's, with or without `agent.`, or a flag such as `dataset_episodes`."""
    key = setting.removeprefix('--').removeprefix('agent.')
    columns, lines = _lines(grid, key)
    if not lines:
        raise _nothing_to_ablate(grid, key)
    rows = [[*line.names, *scores.summaries(columns, line.cells)] for line in lines]
    table = Table(scores.CAPTION, ['agent', key, *scores.header(columns)], rows)
    finished = grid.finished()
    columns, lines = _lines(finished, key)
    paper = scores.paper_table(columns, ['agent', key], lines, "Each agent's highest mean is in bold.")
    caption = f'Success by {key}: mean and standard deviation over finished seeds.'
    figures = [Plot('ablation', caption, _figure(finished, key, width))] if lines else []
    paragraph = (
        f'The runs of one agent here differ in nothing but {key} and the seed. Agents that were run with only one '
        'value are left out. In the figure, the values are evenly spaced.'
    )
    return Section('ablation', f'Ablation: {key}', [paragraph], [table], figures, paper=paper)


def _lines(grid: Grid, key: str) -> tuple[Grid, list[scores.Line]]:
    """A table's lines, and the grid with only the datasets that they have."""
    lines = [
        scores.Line([name, text(value)], by_value[value], name)
        for name, by_value in _series(grid, key).items()
        for value in sorted(by_value, key=_order)
    ]
    return dataclasses.replace(grid, datasets=grid.used(line.cells for line in lines)), lines


def _figure(grid: Grid, key: str, width: float) -> Figure:
    series = _series(grid, key)
    values = sorted(set().union(*series.values()), key=_order)
    panels: dict[str, dict[str, plots.Curve]] = {title: {} for title in grid.datasets.values()}
    for dataset, title in grid.datasets.items():
        for name, by_value in series.items():
            cells = {x: by_value.get(value, {}).get(dataset) for x, value in enumerate(values)}
            if points := [(x, np.mean(cell.scores), sample_std(cell.scores) or 0) for x, cell in cells.items() if cell]:
                panels[title][name] = plots.Curve(*np.transpose(points))
    return plots.ablation(panels, list(series), key, list(map(text, values)), width)


def _series(grid: Grid, key: str) -> dict[str, dict[Any, dict[str, Cell]]]:
    """Cells by their label without the setting, then by its value, then by dataset.

    The value is each cell's own, because a row on its defaults may have another value on each dataset.
    """
    series: dict[str, dict[Any, dict[str, Cell]]] = {}
    for row, dataset, cell in grid.cells:
        values = cell.runs[0].values
        if full_key := next((x for x in (f'agent.{key}', key) if x in values), None):
            others = [x for x in row.differences if not x.startswith(f'{key}=')]
            series.setdefault(label_of(row.name, others), {}).setdefault(values[full_key], {})[dataset] = cell
    return {
        name: by_value
        for name, by_value in series.items()
        if any(sum(dataset in cells for cells in by_value.values()) > 1 for dataset in grid.datasets)
    }


def _order(value: Any) -> tuple[float, tuple[Any, ...], str]:
    """Numbers come first, then tuples of numbers such as layer sizes, then the rest."""
    numbers = value if isinstance(value, tuple) else (value,)
    if all(isinstance(x, int | float) for x in numbers):
        return len(numbers), numbers, ''
    return math.inf, (), text(value)


def _nothing_to_ablate(grid: Grid, key: str) -> UserError:
    known = _keys(run for *_, cell in grid.cells for run in cell.runs)
    if known and key not in known:
        return unknown('setting', key, known)
    varied = ', '.join(x for x in known if _series(grid, x))
    advice = f'Runs here differ in one of: {varied}.' if varied else "The rows' labels show what else differs."
    return UserError(f'--ablation={key} needs runs of one agent on one dataset that differ in {key} alone. {advice}')


def _keys(runs: Iterable[Result]) -> list[str]:
    return sorted({key.removeprefix('agent.') for run in runs for key in run.values})
