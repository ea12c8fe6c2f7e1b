"""The details of the main table: tasks, parameters, videos, and each cell and run as plain numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from cta.report import published
from cta.report.results import OVERALL, UNSET, Result, text
from cta.report.rows import Cell, Grid, group
from cta.report.section import NOTHING, Section, Table, Video
from cta.report.statistics import mean_and_std, sample_std

VIDEO_BYTES = 20_000_000  # Videos are embedded in the page, which must stay small enough to send.


def tasks_section(grid: Grid) -> Section:
    tables = []
    for dataset, title in grid.datasets.items():
        rows = {row.label: cell.finished for row, name, cell in grid.cells if name == dataset and cell.finished}
        names = (task for runs in rows.values() for run in runs for task in run.success[run.last_due])
        tasks = [task for task in dict.fromkeys(names) if task != OVERALL]
        if tasks:
            lines = [[label, *(_task(runs, task) for task in tasks)] for label, runs in rows.items()]
            tables.append(Table(f'{title}: percent, mean ± standard deviation.', ['agent', *tasks], lines))
    return Section('tasks', 'Success per task', [], tables)


def _task(runs: Sequence[Result], task: str) -> str:
    scores = [run.score(task) for run in runs]
    return NOTHING if np.isnan(scores).any() else mean_and_std(scores)


def parameters_section(grid: Grid) -> Section:
    def count(cell: Cell | None) -> str:
        return _distinct(run.parameters and f'{run.parameters:,}' for run in (cell.runs if cell else ()))

    lines = [[row.label, *(count(row.cells.get(dataset)) for dataset in grid.datasets)] for row in grid.rows]
    caption = "Trained parameters, without target networks or a frozen representation. OGBench's trainer records none."
    return Section('parameters', 'Parameters', [], [Table(caption, ['agent', *grid.datasets.values()], lines)])


def videos_section(grid: Grid) -> Section:
    candidates = []
    for row, dataset, cell in grid.cells:
        for run in cell.runs:
            names = sorted(path.name for path in run.folder.glob('videos/step*.mp4') if path.is_file())
            found = filter(None, map(re.compile(r'step(\d+)-(.*)\.mp4').fullmatch, names))
            if by_step := group(found, lambda match: int(match[1])):
                for turn, match in enumerate(by_step[max(by_step)]):
                    caption = f'{row.label}, {grid.datasets[dataset]}, seed {run.seed}, step {max(by_step):,}'
                    candidates.append((turn, Video(f'{caption}: {text(match[2])}', run.folder / 'videos' / match[0])))
                break
    shown, room = set(), VIDEO_BYTES
    for _, video in sorted(candidates, key=lambda candidate: candidate[0]):  # Each cell gets one before any gets two.
        if (size := video.path.stat().st_size) <= room:
            shown.add(video)
            room -= size
    paragraph = "The newest videos of each cell's first seed that has any, with the goal on the left."
    if len(shown) < len(candidates):
        paragraph += (
            f" {len(candidates) - len(shown)} more did not fit in the page; they are in the runs' videos folders."
        )
    videos = [video for _, video in candidates if video in shown]
    return Section('videos', 'Videos', [paragraph] * bool(candidates), [], videos=videos)


def cells_section(grid: Grid) -> Section:
    conditions = ('eval_episodes', 'train_steps', 'data', 'dataset_episodes', 'preset', 'mujoco', 'run_group')
    header = ['agent', 'dataset', 'mean', 'std', 'seeds', 'unfinished', 'scored_at']
    header += ['published_agent', 'published_mean', 'published_std', *conditions, 'device']
    header += ['goals', 'published_source', 'precision']
    lines = []
    for row, dataset, cell in grid.cells:
        scores, figure = cell.scores, published.figure(row.agent, dataset)
        line = [row.label, dataset, _number(np.mean(scores).item() if scores else None), _number(sample_std(scores))]
        line += [str(len(scores)), str(len(cell.runs) - len(scores)), _distinct(map(_scored_at, cell.finished))]
        quoted = (published.compared_with(row.agent), figure.mean, figure.std) if figure else (None,) * 3
        line += [NOTHING if x is None else str(x) for x in quoted]
        line += [NOTHING if cell.conditions[key] == UNSET else cell.conditions[key] for key in conditions]
        line += [_distinct(run.device for run in cell.runs), cell.conditions['goals']]
        lines.append([*line, figure.source.name if figure else NOTHING, cell.conditions['precision']])
    table = Table('Each cell of the main table, and how it was run.', header, lines, records=True)
    return Section('cells', 'Cells', [], [table])


def runs_section(grid: Grid) -> Section:
    header = ['agent', 'dataset', 'seed', 'score', 'scored_at', 'folder']
    lines = [
        [row.label, dataset, str(run.seed), _number(run.score()), _scored_at(run), text(run.folder)]
        for row, dataset, cell in grid.cells
        for run in cell.finished
    ]
    return Section('runs', 'Runs', [], [Table('Each finished run.', header, lines, records=True)] * bool(lines))


def unfinished_section(grid: Grid) -> Section:
    header = ['agent', 'dataset', 'seed', 'step', 'train_steps', 'latest_success', 'folder']
    lines = []
    for row, dataset, cell in grid.cells:
        for run in (run for run in cell.runs if not run.finished):
            latest = _number(run.success[max(run.success)][OVERALL] if run.success else None)
            lines.append([row.label, dataset, *map(text, (run.seed, run.reached, run.train_steps, latest, run.folder))])
    table = Table('Runs that have not made their last evaluation, and so are not counted.', header, lines, records=True)
    return Section('unfinished', 'Unfinished runs', [], [table] * bool(lines))


def skipped_section(skipped: Mapping[Path, str]) -> Section:
    lines = [[text(folder), text(reason)] for folder, reason in sorted(skipped.items())]
    table = Table('Folders that this report leaves out.', ['folder', 'reason'], lines)
    return Section('skipped', 'Skipped folders', [], [table] * bool(lines))


def _scored_at(run: Result) -> str:
    return ' '.join(map(str, run.score_steps))


def _number(value: float | None) -> str:
    return NOTHING if value is None else f'{value:.3f}'


def _distinct(values: Iterable[str | int | None]) -> str:
    return ' / '.join(str(value) for value in dict.fromkeys(values) if value) or NOTHING
