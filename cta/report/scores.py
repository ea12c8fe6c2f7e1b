"""Tables of scores with one column per dataset: in full for the report, and in short for a paper."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cta.report.rows import Cell, Grid, group
from cta.report.section import NOTHING, Best, Table
from cta.report.statistics import mean_and_std
from utils.data.catalog import DATASETS

CAPTION = 'Success in percent: mean ± standard deviation (finished seeds).'


class Line(NamedTuple):
    names: Sequence[str]  # Its first cells.
    cells: Mapping[str, Cell]  # By dataset.
    rivals: Hashable  # Lines with the same value compete for bold type.


def header(grid: Grid) -> list[str]:
    return [*grid.datasets.values(), *['mean'] * (len(grid.datasets) > 1)]


def summaries(grid: Grid, cells: Mapping[str, Cell], seeds: bool = True) -> list[str]:
    """The cells under `header`."""
    found = [cells.get(dataset) for dataset in grid.datasets]
    means = [float(np.mean(cell.scores)) if cell and cell.scores else None for cell in found]
    return [*(_summary(cell, seeds) for cell in found), *[mean(means)] * (len(found) > 1)]


def mean(values: Sequence[float | None]) -> str:
    """Only over every dataset: a mean over some would not compare with the other rows'."""
    return NOTHING if None in values else f'{np.mean(np.array(values)):.1f}'


def episodes(cells: Sequence[Cell]) -> str:
    return '/'.join(dict.fromkeys(cell.conditions['eval_episodes'] for cell in cells))


def paper_table(grid: Grid, names: Sequence[str], lines: Sequence[Line], bold: str) -> Table:
    """For finished runs. What all cells share goes to the caption, which has the sentence `bold` if a cell is."""
    cells = [cell for line in lines for cell in line.cells.values()]
    seeds = {len(cell.runs) for cell in cells}
    rows = [summaries(grid, line.cells, seeds=len(seeds) > 1) for line in lines]
    for rivals in group(range(len(lines)), lambda i: lines[i].rivals).values():
        for j in range(len(header(grid))):
            shown = {i: float(rows[i][j].split()[0]) for i in rivals if rows[i][j] != NOTHING}
            for i, value in shown.items():
                if value == max(shown.values()) > min(shown.values()):
                    rows[i][j] = Best(rows[i][j])

    caption = CAPTION
    if len(seeds) == 1:
        over = 'of one seed' if seeds == {1} else f'as mean ± standard deviation over {max(seeds)} seeds'
        caption = f'Success in percent, {over}.'
    caption += f' Each evaluation has {episodes(cells)} episodes per task.'
    caption += f' {bold}' * any(isinstance(cell, Best) for row in rows for cell in row)
    titles = header(grid)
    kinds = {DATASETS[name].kind if name in DATASETS else None for name in grid.datasets.values()}
    if len(grid.datasets) > 1 and len(kinds) == 1 and None not in kinds:
        suffix = f'-{kinds.pop()}-v0'
        titles = [title.removesuffix(suffix) for title in titles]
        caption += f" The datasets' names end in {suffix}."
    return Table(caption, [*names, *titles], [[*line.names, *row] for line, row in zip(lines, rows, strict=True)])


def _summary(cell: Cell | None, seeds: bool) -> str:
    if not cell:
        return NOTHING
    waiting = len(cell.runs) - len(cell.finished)
    if not cell.finished:
        return f'{waiting} unfinished'
    return mean_and_std(cell.scores) + f' ({len(cell.finished)}{f"; {waiting} unfinished" * bool(waiting)})' * seeds
