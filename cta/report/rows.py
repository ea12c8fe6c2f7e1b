"""Which runs may be pooled. A row is one agent under one set of conditions, and its label says what sets it apart."""

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from cta.report.results import Result


@dataclasses.dataclass(frozen=True)
class Reference:
    """What was published. The command supplies it, since nothing here knows an agent by name."""

    source: str
    figures: Mapping[str, Mapping[str, tuple[int, int]]]  # Mean and deviation, by agent and then by dataset.
    means: Mapping[str, float]  # Over all of an agent's datasets.
    stand_ins: Mapping[str, str]  # For an agent with no figures, whose are shown beside it.
    protocol: Mapping[str, str]  # The conditions behind the figures.
    seeds: int
    defaults: Callable[[Result], Mapping[str, str]]  # A run's conditions and settings had no flag been given.

    def beside(self, agent: str) -> str:
        return self.stand_ins.get(agent, agent)

    def figure(self, agent: str, dataset: str) -> tuple[int, int] | None:
        return self.figures.get(self.beside(agent), {}).get(dataset)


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
    label: str
    cells: Mapping[str, Cell]  # By dataset.


@dataclasses.dataclass(frozen=True)
class Grid:
    rows: Sequence[Row]
    datasets: Sequence[str]
    repeats: Mapping[Path, str]  # Runs left out because their seed is already counted, each with the reason.

    @property
    def cells(self) -> list[tuple[Row, str, Cell]]:
        return [(row, dataset, cell) for row in self.rows for dataset, cell in row.cells.items()]


def group[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def arrange(runs: Sequence[Result], reference: Reference) -> Grid:
    defaults: dict[Result, Mapping[str, str]] = {}
    # Runs that could share a cell are held to the same defaults, so that unequal values never both pass as default.
    for alike in group(runs, lambda run: (_family(run), run.dataset, run.conditions['data'])).values():
        defaults |= dict.fromkeys(alike, reference.defaults(max(alike, key=lambda run: len(run.defaults))))
    labels = _labels(runs, defaults)
    datasets = _in_order({run.dataset for run in runs}, (x for row in reference.figures.values() for x in row))
    agents = _in_order({run.agent for run in runs}, reference.figures)
    rows = []
    repeats: dict[Path, str] = {}
    for (_, label), members in sorted(group(runs, lambda run: (agents.index(run.agent), labels[run])).items()):
        cells = {}
        for index, pooled in sorted(group(members, lambda run: datasets.index(run.dataset)).items()):
            kept = []
            for seed, twins in sorted(group(pooled, lambda run: run.seed).items()):
                *others, last = sorted(twins, key=lambda run: (run.finished, run.reached, run.folder))
                repeats |= {run.folder: f'it repeats seed {seed} of {last.folder}' for run in others}
                kept.append(last)
            usual = defaults[kept[0]]
            cells[datasets[index]] = Cell(kept, {k: x for k, x in kept[0].settings.items() if usual.get(k, x) != x})
        rows.append(Row(members[0].agent, label, cells))
    return Grid(rows, datasets, repeats)


def _family(run: Result) -> tuple[str, ...]:
    """Settings are compared only within a family. Between two, nearly all differ, and one word says why."""
    return run.agent, run.conditions['trainer'], run.conditions['preset']


def _labels(runs: Sequence[Result], defaults: Mapping[Result, Mapping[str, str]]) -> dict[Result, str]:
    """Each value that is not the same in all runs, unless it is the default on that run's dataset."""
    conditions, labels = _varying([run.conditions for run in runs]), {}
    # Data of one origin and size may still differ.
    data = {key: {run.fingerprint for run in alike} - {''} for key, alike in group(runs, _data).items()}
    for family in group(runs, _family).values():
        settings = _varying([run.settings for run in family])
        for run in family:
            values = [(key, value) for key, value in run.conditions.items() if key in conditions]
            values += sorted((key, value) for key, value in run.settings.items() if key in settings)
            parts = [f'{key}={value}' for key, value in values if defaults[run].get(key) != value]
            if run.fingerprint and len(data[_data(run)]) > 1:
                parts.append(f'fingerprint={run.fingerprint}')
            labels[run] = f'{run.agent} ({", ".join(parts)})' if parts else run.agent
    return labels


def _data(run: Result) -> tuple[str, ...]:
    return run.dataset, *(run.conditions[key] for key in ('data', 'dataset_episodes', 'mujoco'))


def _varying(records: Sequence[Mapping[str, str]]) -> set[str]:
    return {key for key in set().union(*records) if len({record.get(key) for record in records}) > 1}


def _in_order(names: set[str], first: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys([*first, *sorted(names)]) if name in names]
