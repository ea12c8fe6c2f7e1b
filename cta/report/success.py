"""The main table, with the published figures, and how the runs differ from the published protocol."""

import numpy as np

from cta.report import published
from cta.report.results import FOREIGN, STATE_STEPS, text
from cta.report.rows import Cell, Grid, Row, group
from cta.report.section import NOTHING, Section, Table
from cta.report.statistics import mean_and_std
from utils.data.catalog import TABLE1

WORDING = {  # How to say that a condition is not the published one.
    'data': 'the data is {} (published: {})',
    'dataset_episodes': '{} episodes of data',
    'preset': 'the {} preset',
    'mujoco': 'MuJoCo {} (published: {})',
    'train_steps': '{} updates (published: {})',
    'eval_episodes': '{} episodes per task (published: {})',
    'eval_tasks': 'only the first {} tasks',
    'dual_steps': '{} more updates in a first stage',
}


def success_section(grid: Grid) -> Section:
    departures = _departures(grid)
    caption = 'Success in percent: mean ± standard deviation (finished seeds).'
    if departures.rows:
        caption += f' Published rows are from {published.SOURCE}, over {published.SEEDS} seeds.'
        if any(row[-1] != 'none found' for row in departures.rows):
            caption += ' The protocol here differs from the published one.'
    rules = group((run for *_, cell in grid.cells for run in cell.finished), lambda run: len(run.score_steps))
    groups = sorted({cell.conditions['run_group'] for *_, cell in grid.cells})
    paragraphs = [
        f"A run's score is the mean of its last three evaluations (runs here: {len(rules.get(3, []))}); at the "
        'published lengths, of those at 800K, 900K and 1M updates on states, or 300K, 400K and 500K on pixels. Without '
        f'three from 60% of training on, it is the last evaluation (runs here: {len(rules.get(1, []))}). It is never '
        'the best checkpoint. Unfinished runs are not counted. The standard deviation is that of a sample, with n − 1.',
        f'Runs are pooled only if they differ in nothing but the seed. Run groups: {", ".join(groups)}.',
    ]
    tables = [_main(grid, caption), *[departures] * bool(departures.rows)]
    return Section('success', 'Success', paragraphs, tables)


def _main(grid: Grid, caption: str) -> Table:
    lines: list[list[str]] = []
    quoted, several = [], len(grid.datasets) > 1
    for agent, rows in group(grid.rows, lambda row: row.agent).items():
        for row in rows:
            cells = [row.cells.get(dataset) for dataset in grid.datasets]
            mean = _mean([float(np.mean(cell.scores)) if cell and cell.scores else None for cell in cells])
            episodes = '/'.join(dict.fromkeys(cell.conditions['eval_episodes'] for cell in row.cells.values()))
            lines.append([row.label, *map(_summary, cells), *[mean] * several, episodes])
        figures = [published.figure(agent, dataset) for dataset in grid.datasets]
        if any(published.figure(agent, dataset) for row in rows for dataset in row.cells):
            label = f'published {published.compared_with(agent)}' + f' (none for {agent})' * (
                agent in published.STAND_INS
            )
            mean = _mean([figure[0] if figure else None for figure in figures])
            if set(grid.datasets) == set(TABLE1):
                mean = _mean([published.MEANS[published.compared_with(agent)]])  # The source's own rounding.
            texts = ['{} ± {}'.format(*figure) if figure else NOTHING for figure in figures]
            quoted.append(len(lines))
            lines.append([label, *texts, *[mean] * several, text(published.PROTOCOL['eval_episodes'])])
    return Table(caption, ['agent', *grid.datasets, *['mean'] * several, 'episodes per task'], lines, quoted)


def _summary(cell: Cell | None) -> str:
    if not cell:
        return NOTHING
    waiting = len(cell.runs) - len(cell.finished)
    if not cell.finished:
        return f'{waiting} unfinished'
    return f'{mean_and_std(cell.scores)} ({len(cell.finished)}{f"; {waiting} unfinished" * bool(waiting)})'


def _mean(values: list[float | None]) -> str:
    """Only over every dataset: a mean over some would not compare with the other rows'."""
    return NOTHING if None in values else f'{np.mean(np.array(values)):.1f}'


def _departures(grid: Grid) -> Table:
    lines = []
    for row in grid.rows:
        compared = {x: _differences(row, x) for x in row.cells if published.figure(row.agent, x)}
        for differences, datasets in group(compared, compared.__getitem__).items():
            every = len(datasets) == len(grid.datasets) > 1
            lines.append([row.label, 'all' if every else ', '.join(datasets), differences])
    caption = "Where the protocol differs from the published one, as far as the runs' folders show."
    if not all(run.defaults for *_, cell in grid.cells for run in cell.runs):
        caption += ' Where a folder does not record its defaults, only the settings that agents share are checked.'
    return Table(caption, ['agent', 'datasets', 'differences'], lines)


def _differences(row: Row, dataset: str) -> str:
    cell, found = row.cells[dataset], []
    conditions = dict(cell.conditions)
    if row.agent in published.STAND_INS:
        found.append(f'another agent than {published.compared_with(row.agent)}')
    if conditions['trainer'] == FOREIGN:
        found.append("OGBench's trainer does not record the data or the MuJoCo version")
        conditions['mujoco'] = published.PROTOCOL['mujoco']
    for key, value in published.PROTOCOL.items():
        if conditions[key] != text(value):
            found.append(WORDING.get(key, key + '={}').format(conditions[key], value))
    found += [f'{key}={value}' for key, value in cell.changed.items()]
    found += [f'edited {key} code' for key in cell.runs[0].code]
    if len(cell.finished) != published.SEEDS:
        found.append(f'finished seeds: {len(cell.finished)} (published: {published.SEEDS})')
    if cell.finished and (steps := cell.finished[0].score_steps) != STATE_STEPS:
        found.append('only the last evaluation counts' if len(steps) == 1 else f'evaluations at {text(steps)} count')
    return '; '.join(found) or 'none found'
