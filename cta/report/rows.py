"""Which runs may be pooled. A row is one agent under one set of conditions, and its label says what sets it apart."""

import collections
import dataclasses
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from cta.report import published
from cta.report.results import PIXEL_STEPS, STATE_STEPS, Result, text
from utils.data.catalog import TABLE1


@dataclasses.dataclass(frozen=True)
class Cell:
    runs: Sequence[Result]  # One per seed.
    changed: Mapping[str, str]  # The settings that are known not to be the dataset's defaults.

    @property
    def finished(self) -> list[Result]:
        return [run for run in self.runs if run.finished]

    @property
    def scores(self) -> list[float]:
        return [run.score() for run in self.finished]

    @property
    def conditions(self) -> Mapping[str, str]:
        return self.runs[0].conditions


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    agent: str
    name: str  # The agent's, as the report shows it.
    differences: tuple[str, ...]  # What sets it apart, each as KEY=VALUE.
    cells: Mapping[str, Cell]  # By dataset.
    title: str | None = None  # The user's name for the row, which stands for the name and the differences.

    @property
    def marks(self) -> list[str]:
        return next(iter(self.cells.values())).runs[0].marks

    @property
    def label(self) -> str:
        return label_of(self.title, self.marks) if self.title else label_of(self.name, self.differences)


@dataclasses.dataclass(frozen=True)
class Grid:
    rows: Sequence[Row]
    datasets: Mapping[str, str]  # Each with the name that the report shows.
    repeats: Mapping[Path, str]  # Runs left out because their seed is already counted, each with the reason.

    @property
    def cells(self) -> list[tuple[Row, str, Cell]]:
        return [(row, dataset, cell) for row in self.rows for dataset, cell in row.cells.items()]

    def finished(self) -> 'Grid':
        """Without unfinished runs, and without the rows and datasets that have no other."""
        rows = []
        for row in self.rows:
            if cells := {x: Cell(cell.finished, cell.changed) for x, cell in row.cells.items() if cell.finished}:
                rows.append(dataclasses.replace(row, cells=cells))
        return Grid(rows, self.used(row.cells for row in rows), self.repeats)

    def used(self, cells: Iterable[Mapping[str, Cell]]) -> dict[str, str]:
        """The datasets that have one of these cells, with their names."""
        datasets = set().union(*cells)
        return {dataset: name for dataset, name in self.datasets.items() if dataset in datasets}

    def names(self, datasets: Iterable[str]) -> str:
        return ', '.join(self.datasets[dataset] for dataset in datasets)


def group[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def arrange(runs: Sequence[Result]) -> Grid:
    defaults: dict[Result, Mapping[str, str]] = {}
    # Runs that could share a cell get the same defaults, so that two unequal values never both count as default.
    for alike in group(runs, lambda run: (_family(run), run.dataset, run.conditions['data'])).values():
        defaults |= dict.fromkeys(alike, published.defaults(max(alike, key=lambda run: len(run.defaults))))
    differences = _differences(runs, defaults)
    labels = {run: label_of(run.agent, differences[run]) for run in runs}
    datasets = _in_order({run.dataset for run in runs}, TABLE1)
    agents = _in_order({run.agent for run in runs}, published.AGENTS)
    rows = []
    repeats: dict[Path, str] = {}
    for _, members in sorted(group(runs, lambda run: (agents.index(run.agent), _sort_key(labels[run]))).items()):
        cells = {}
        for index, pooled in sorted(group(members, lambda run: datasets.index(run.dataset)).items()):
            kept = []
            for seed, copies in sorted(group(pooled, lambda run: run.seed).items()):
                *others, last = sorted(copies, key=lambda run: (run.finished, run.reached, run.folder))
                repeats |= {run.folder: f'it repeats seed {seed} of {last.folder}' for run in others}
                kept.append(last)
            usual = defaults[kept[0]]
            cells[datasets[index]] = Cell(kept, {k: x for k, x in kept[0].settings.items() if usual.get(k, x) != x})
        rows.append(Row(members[0].agent, members[0].agent, tuple(differences[members[0]]), cells))
    return Grid(rows, {dataset: dataset for dataset in datasets}, repeats)


def _sort_key(label: str) -> tuple[tuple[str | float, ...], str]:
    """Numbers within a label sort by their value, so that 5 comes before 10."""
    parts = re.split(r'(\d+(?:\.\d+)?(?:e-\d+)?)', label)
    return tuple(float(part) if i % 2 else part for i, part in enumerate(parts)), label


def _family(run: Result) -> tuple[str, ...]:
    """Settings are compared only within a family. Between two families nearly all differ, so none is listed."""
    return run.agent, run.conditions['trainer'], run.conditions['preset']


def _differences(runs: Sequence[Result], defaults: Mapping[Result, Mapping[str, str]]) -> dict[Result, list[str]]:
    """A label lists each value that is not the same in all runs, unless it is the default on that run's dataset."""
    conditions = varying([run.conditions for run in runs]) - {'goals'}
    parts = {run: run.marks + code for run, code in code_differences(runs).items()}
    # Data of one origin and size may still differ.
    data = {key: {run.fingerprint for run in alike} - {''} for key, alike in group(runs, _data).items()}
    for family in group(runs, _family).values():
        settings = varying([run.settings for run in family])
        for run in family:
            values = [(key, value) for key, value in run.conditions.items() if key in conditions]
            values += sorted((key, value) for key, value in run.settings.items() if key in settings)
            parts[run] += [f'{key}={value}' for key, value in values if defaults[run].get(key) != value]
            if run.fingerprint and len(data[_data(run)]) > 1:
                parts[run].append(f'fingerprint={run.fingerprint}')
    # A run that lacks an evaluation is scored at other steps than the rest of its cell.
    finished = (run for run in runs if run.finished)
    for cell in group(finished, lambda run: (run.agent, run.dataset, *parts[run])).values():
        usual = max((run.score_steps for run in cell), key=lambda x: (x in (STATE_STEPS, PIXEL_STEPS), len(x), x))
        for run in cell:
            parts[run] += [f'scored_at={text(run.score_steps)}'] * (run.score_steps != usual)
    return parts


def label_of(agent: str, differences: Sequence[str]) -> str:
    return f'{agent} ({", ".join(differences)})' if differences else agent


def code_differences(runs: Sequence[Result]) -> dict[Result, list[str]]:
    """Each run's hashes that tell it apart: the agent's among that agent's runs, any other among the dataset's."""
    by_agent = {x: varying([run.code for run in alike]) for x, alike in group(runs, lambda run: run.agent).items()}
    by_dataset = {x: varying([run.code for run in alike]) for x, alike in group(runs, lambda run: run.dataset).items()}

    def differences(run: Result) -> list[str]:
        keys = (by_agent[run.agent] & {'agent'}) | (by_dataset[run.dataset] - {'agent'})
        return [f'{key}_code={run.code[key]}'.removeprefix('agent_') for key in sorted(keys & run.code.keys())]

    return {run: differences(run) for run in runs}


def _data(run: Result) -> tuple[str, ...]:
    return run.dataset, *(run.conditions[key] for key in ('data', 'dataset_episodes', 'dataset_shards', 'mujoco'))


def varying(records: Sequence[Mapping[str, str]]) -> set[str]:
    """The keys whose value is not the same in all records."""
    return {key for key in set().union(*records) if len({record.get(key) for record in records}) > 1}


def _in_order(names: set[str], first: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys([*first, *sorted(names)]) if name in names]
