"""The rows and datasets that the user asks for, in the user's order and under the user's names."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping

from cta.options import Names
from cta.report.results import text
from cta.report.rows import Cell, Grid, Row
from utils.errors import UserError, unknown

OUTSIDE = r'(?![^()]*\))'  # Follows a separator, which counts only outside parentheses.


def choose(grid: Grid, agents: str | Names | None, env_names: str | Names | None) -> Grid:
    """An entry of `agents` is an agent, for all its rows, or one row's label. `cta ()` is the row labelled `cta`."""
    if agents is None and env_names is None:
        return grid
    if not grid.rows:
        raise UserError('--agents and --env_names choose among evaluated runs, and there are none.')
    datasets = dict(grid.datasets)
    if env_names is not None:
        datasets = {}
        for dataset, name in _names('env_names', env_names).items():
            if dataset not in grid.datasets:
                raise unknown('dataset', dataset, grid.datasets)
            datasets[dataset] = name or dataset
    rows, by_label = (list(grid.rows), []) if agents is None else _rows(grid, _names('agents', agents))

    def cells(row: Row) -> dict[str, Cell]:
        return {dataset: row.cells[dataset] for dataset in datasets if dataset in row.cells}

    rows = [row for row in rows if cells(row)]
    if not rows:
        raise UserError('None of --agents has a run on any of --env_names.')
    # What set these rows apart from those that were left out need no longer be said.
    shared = set.intersection(*(set(row.differences) - set(row.marks) for row in rows))
    chosen = []
    for row in rows:
        differences = tuple(x for x in row.differences if x not in shared or row in by_label)
        chosen.append(dataclasses.replace(row, differences=differences, cells=cells(row)))
    datasets = {dataset: name for dataset, name in datasets.items() if any(dataset in row.cells for row in chosen)}
    _check_distinct('agents', {row.agent: row.name for row in chosen}.values())
    _check_distinct('rows', (row.label for row in chosen))
    _check_distinct('datasets', datasets.values())
    return Grid(chosen, datasets, grid.repeats)


def _rows(grid: Grid, names: Mapping[str, str]) -> tuple[list[Row], list[Row]]:
    """The chosen rows, and those of them that were chosen by their label."""
    keys = {row: f'{row.agent} ({", ".join(row.differences)})' for row in grid.rows}
    rows, by_label = [], []
    for key, name in names.items():
        if key not in {*keys.values(), *(row.agent for row in keys)}:
            raise unknown('agent or row', key, [*(row.agent for row in keys), *keys.values()])
        for row in grid.rows:
            renamed = dataclasses.replace(row, name=names.get(row.agent) or row.agent)
            if keys[row] == key:
                by_label.append(dataclasses.replace(renamed, title=name or None))
                rows.append(by_label[-1])
            elif row.agent == key and keys[row] not in names:
                rows.append(renamed)
    return rows, by_label


def _names(flag: str, given: str | Names) -> dict[str, str]:
    """Each entry with the name to show, which is empty where the user gave none."""
    if isinstance(given, str):
        entries = (re.split(f'={OUTSIDE}', entry, maxsplit=1) for entry in re.split(f',{OUTSIDE}', given))
        pairs = [(key.strip(), ''.join(name).strip()) for key, *name in entries]
    else:
        pairs = list(given.items()) if isinstance(given, Mapping) else [(key, '') for key in given]
    if not pairs or not all(key for key, _ in pairs):
        raise UserError(f'--{flag} has an empty entry. It takes entries with commas between, each as KEY or KEY=NAME.')
    for key, count in collections.Counter(key for key, _ in pairs).items():
        if count > 1:
            raise UserError(f'--{flag} has {key!r} twice.')
    return {text(key): text(name or '') for key, name in pairs}


def _check_distinct(kind: str, names: Iterable[str]) -> None:
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise UserError(f'{count} {kind} would be named {name!r}. Give each a name of its own.')
