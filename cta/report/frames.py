"""Runs and their evaluations as pandas DataFrames."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cta.options import ReportOptions
from cta.report.load import load
from cta.report.results import OVERALL, Result


def results(options: ReportOptions) -> pd.DataFrame:
    heads, tasks, tails = [], [], []
    for names, run in _runs(options):
        score = run.score() if run.finished else math.nan
        heads.append(names | {'score': score, 'finished': run.finished, 'step': run.reached})
        tasks.append(_tasks('score', {task: run.score(task) for task in run.success.get(run.last_due, {})}))
        tails.append({'parameters': run.parameters, 'folder': run.folder, **run.values})
    return pd.concat(map(pd.DataFrame, (heads, tasks, tails)), axis='columns')


def curves(options: ReportOptions) -> pd.DataFrame:
    rows = [
        names | {'step': step, 'seconds': run.seconds_at(step), 'success': tasks[OVERALL]} | _tasks('success', tasks)
        for names, run in _runs(options)
        for step, tasks in sorted(run.success.items())
    ]
    return pd.DataFrame(
        rows, columns=None if rows else ['label', 'agent', 'dataset', 'seed', 'step', 'seconds', 'success']
    )


def _runs(options: ReportOptions) -> Iterator[tuple[dict[str, Any], Result]]:
    grid, _ = load(options)
    for row, dataset, cell in grid.cells:
        for run in cell.runs:
            yield {'label': row.label, 'agent': row.agent, 'dataset': grid.datasets[dataset], 'seed': run.seed}, run


def _tasks(prefix: str, success: Mapping[str, float]) -> dict[str, float]:
    return {f'{prefix}/{task}': value for task, value in success.items() if task != OVERALL}
