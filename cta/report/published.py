"""What a report compares runs with: published figures, their protocols, and each dataset's default settings."""

import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from agents.parts import authors, published
from cta.options import REPLACE_INTERVAL, TrainOptions
from cta.report.results import FOREIGN, STATE_STEPS, UNSET, WHOLE_GOALS, Result, text
from utils.data.catalog import DATASETS, TABLE1

STAND_INS = {'scout': 'cta'}  # For an agent with no published figures, the agent whose figures are shown beside it.
OOC = {  # The CTA paper's out-of-combination study: direct (total) success in percent.
    'scene-play-v0': {
        'hiql': '19 ± 10 (42 ± 12)',
        'gciql_dual': '51 ± 10 (63 ± 11)',
        'hiql_dual': '45 ± 11 (87 ± 7)',
        'hiql_analogy': '48 ± 14 (86 ± 6)',
        'cta': '73 ± 9 (94 ± 4)',
    },
    'puzzle-4x4-play-v0': {
        'hiql': '37 ± 11 (69 ± 9)',
        'gciql_dual': '44 ± 11 (55 ± 12)',
        'hiql_dual': '35 ± 17 (62 ± 13)',
        'hiql_analogy': '66 ± 11 (95 ± 4)',
        'cta': '80 ± 8 (100 ± 1)',
    },
}
PROTOCOL: dict[str, Any] = {  # OGBench's, on states.
    'goals': WHOLE_GOALS,
    'data': 'official',
    'dataset_episodes': None,
    'dataset_shards': None,
    'dataset_replace_interval': REPLACE_INTERVAL,
    'preset': 'paper',
    'precision': 'float32',
    'train_steps': 1_000_000,
    'eval_episodes': 50,
    'eval_temperature': 0,
} | dict.fromkeys(('eval_tasks', 'eval_gaussian', 'dual_steps', 'dual_from', 'restore_path', 'restore_epoch'))


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """A part of a paper's table whose figures share one protocol."""

    name: str
    about: str
    protocol: dict[str, Any]  # Conditions, and any of the agent's settings.
    seeds: int
    scored_at: tuple[int, ...]


class Figure(NamedTuple):
    mean: int
    std: int | None  # None where the source gives an interval.
    text: str
    source: Source


def _read() -> tuple[dict[tuple[str, str], Figure], dict[str, float]]:
    content = tomllib.loads(Path(__file__).with_suffix('.toml').read_text('utf-8'))
    figures, means = {}, dict[str, float]()
    for table in content['table']:
        source = Source(
            **content['papers'][table['paper']],
            protocol=PROTOCOL | table.get('protocol', {}),
            seeds=table.get('seeds', 8),
            scored_at=tuple(table.get('scored_at', STATE_STEPS)),
        )
        means |= zip(table['agents'], table.get('means', ()), strict=False)
        for dataset, line in table['figures'].items():
            for agent, cell in zip(table['agents'], line.split(), strict=True):
                mean, *spread = map(int, re.findall(r'\d+', cell))
                std, form = (spread[0], '{} ± {}') if '±' in cell else (None, '{} [{}, {}]')
                figures[agent, dataset] = Figure(mean, std, form.format(mean, *spread), source)
    return figures, means


FIGURES, MEANS = _read()  # By agent and dataset, and each agent's mean over the CTA paper's Table 1.
AGENTS = tuple(dict.fromkeys(agent for agent, _ in FIGURES))


def renamed(run: Result) -> Result:
    """A run of the CTA authors' trainer, under the name that its agent has here."""
    if run.conditions['trainer'] != FOREIGN:
        return run
    return dataclasses.replace(run, agent=authors.our_name(run.agent, run.settings))


def defaults(run: Result) -> dict[str, str]:
    """A run's conditions and settings had no flag been given: those that its folder records, or else the published."""
    dataset_spec = DATASETS.get(run.dataset)
    values: dict[str, Any] = FIGURES['cta', TABLE1[0]].source.protocol | {'trainer': 'cta', 'agent_file': None}
    values |= {'eval_interval': 100_000, 'run_group': TrainOptions.run_group}
    values |= published.defaults(run.agent) | (published.for_dataset(run.agent, dataset_spec) if dataset_spec else {})
    if run.conditions['trainer'] == FOREIGN:
        values['mujoco'] = None
    texts = {key: text(value) for key, value in values.items()} | dict(run.defaults)
    if not dataset_spec or run.conditions['data'] != 'generated':
        texts['dataset_episodes'] = UNSET
    elif texts['dataset_episodes'] == UNSET:
        texts['dataset_episodes'] = text(dataset_spec.episodes)
    return texts


def compared_with(agent: str) -> str:
    return STAND_INS.get(agent, agent)


def figure(agent: str, dataset: str) -> Figure | None:
    """The published figure that stands beside an agent's result on a dataset."""
    return FIGURES.get((compared_with(agent), dataset))
