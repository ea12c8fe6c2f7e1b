"""What a report compares runs with: the CTA paper's figures, its protocol, and each dataset's default settings."""

import dataclasses
from typing import Any

from agents.parts import authors, published
from cta.options import TrainOptions
from cta.report.results import FOREIGN, UNSET, Result, text
from utils.data.catalog import DATASETS, TABLE1

SOURCE, SEEDS = 'Table 1 of the CTA paper', 8
STAND_INS = {'scout': 'cta'}  # For an agent with no published figures, the agent whose figures are shown beside it.
FIGURES = {  # Percent, as mean±standard deviation, in the order of `TABLE1`.
    'gcbc': '5±1 6±2 1±1 1±1 2±0 0±0 0±0 0±0',
    'qrl': '5±1 5±1 1±0 0±0 1±0 0±0 0±0 0±0',
    'crl': '19±2 19±2 10±2 4±1 3±1 0±0 1±0 4±0',
    'gcivl': '42±4 53±4 36±3 1±0 6±1 13±2 7±1 10±1',
    'gciql': '51±4 68±6 40±5 3±1 95±1 26±3 14±1 12±1',
    'hiql': '38±3 15±3 6±2 3±1 12±2 7±2 4±1 3±1',
    'crl_dual': '44±5 60±1 24±5 8±1 6±1 2±0 0±0 0±0',
    'gcivl_dual': '72±6 89±3 60±4 2±0 5±1 23±3 5±1 2±1',
    'gciql_dual': '53±3 87±2 40±5 1±0 42±1 34±2 10±1 6±1',
    'hiql_dual': '87±4 69±3 38±8 18±1 79±12 16±4 5±1 2±1',
    'hiql_analogy': '80±5 74±4 30±3 11±2 72±9 50±5 0±0 0±0',
    'cta': '90±4 86±3 50±5 17±1 94±11 84±3 17±1 12±2',
}
MEANS = dict(zip(FIGURES, (1.9, 1.5, 7.5, 21.0, 38.6, 11.0, 18.0, 32.2, 34.1, 39.3, 39.6, 56.3), strict=True))
OOC = {  # The paper's out-of-combination study: direct (total) success in percent.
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
PROTOCOL: dict[str, Any] = {
    'data': 'official',
    'dataset_episodes': None,
    'preset': 'paper',
    'mujoco': '3.3.7',
    'train_steps': 1_000_000,
    'eval_episodes': 50,
    'eval_temperature': 0,
} | dict.fromkeys(('eval_tasks', 'eval_gaussian', 'dual_steps', 'dual_from', 'restore_path', 'restore_epoch'))


def renamed(run: Result) -> Result:
    """A run of the CTA authors' trainer, under the name that its agent has here."""
    if run.conditions['trainer'] != FOREIGN:
        return run
    return dataclasses.replace(run, agent=authors.our_name(run.agent, run.settings))


def defaults(run: Result) -> dict[str, str]:
    """A run's conditions and settings had no flag been given: those that its folder records, or else the published."""
    dataset_spec = DATASETS.get(run.dataset)
    values: dict[str, Any] = PROTOCOL | {'trainer': 'cta', 'agent_file': None}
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


def figure(agent: str, dataset: str) -> tuple[int, ...] | None:
    """The published mean and standard deviation that stand beside an agent's result on a dataset."""
    if compared_with(agent) not in FIGURES or dataset not in TABLE1:
        return None
    return tuple(map(int, FIGURES[compared_with(agent)].split()[TABLE1.index(dataset)].split('±')))
