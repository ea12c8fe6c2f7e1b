"""What a run takes as its goal: a whole state, or some columns of one."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from agents.parts.agent import Spec
from cta.experiments.experiment import Experiment
from cta.experiments.preflight import goal_columns_fault
from cta.options import TrainOptions, parse_goal_columns
from utils.console import say
from utils.data.catalog import DATASETS, DatasetSpec, lookup, plain_name
from utils.data.dataset import Dataset
from utils.environments.episodes import Spaces, networks_goal_columns
from utils.environments.fit import achieved_columns, check_goals, goal_bank
from utils.errors import UserError
from utils.training.state import Arrays

Columns = tuple[int, ...] | None  # None stands for the whole state.
AGENT_FIX = 'End the keys of its goals in `goals`, and cut a state with `self.as_goal` before it serves as a goal.'


def named(env_name: str | None) -> tuple[str | None, Columns]:
    """The plain name of an environment, and the goal columns that an `oraclerep` name stands for."""
    if not env_name or ':' in env_name:
        return env_name, None
    dataset_spec = lookup(plain_name(env_name))
    if dataset_spec.name == env_name:
        return env_name, None
    if dataset_spec.pixels or not dataset_spec.official:
        raise UserError(f"Oracle goals are columns of OGBench's states, which {dataset_spec.name} does not have.")
    return dataset_spec.name, dataset_spec.oracle_columns


def are_oracle(columns: Columns, env_name: str | None) -> bool:
    dataset_spec = DATASETS.get(env_name or '')
    return bool(columns and dataset_spec and dataset_spec.official and columns == dataset_spec.oracle_columns)


def resolved(options: TrainOptions) -> tuple[TrainOptions, DatasetSpec | None]:
    """The options with an `oraclerep` name spelt as goal columns, and the dataset that they name."""
    env_name, oracle = named(options.env_name)
    if oracle and options.goal_columns is not None:
        raise UserError(f'{options.env_name} has its own goal columns. To choose others, pass --env_name={env_name}')
    if oracle:
        options = dataclasses.replace(options, env_name=env_name, goal_columns=','.join(map(str, oracle)))
    dataset_spec = DATASETS.get(env_name or '')
    columns = None if options.goal_columns is None else parse_goal_columns(options.goal_columns)
    if columns and dataset_spec and not dataset_spec.pixels:
        _check_within(columns, dataset_spec.observation_size, dataset_spec.name)
    return options, dataset_spec


def _check_within(columns: tuple[int, ...], width: int, name: str) -> None:
    if max(columns) >= width:
        raise UserError(f'--goal_columns names column {max(columns)}, but {name} has columns 0 to {width - 1}.')
    if len(columns) == width and columns != tuple(range(width)):  # A goal could not be told from a state.
        raise UserError(f'--goal_columns only reorders the columns of {name}. Leave it out.')


def constants(
    experiment: Experiment, train: Dataset, action_dim: int, spaces: Spaces | None, earlier: Sequence[Arrays]
) -> Arrays:
    """`goal_columns` where goals are partial, and `goal_bank` too where the networks still take whole states.

    `earlier` holds the constants of the checkpoints that training goes on from. Their networks keep their goals.
    """
    width, asked = train.observations.shape[-1], experiment.goal_columns
    achieved = achieved_columns(width, spaces) if spaces else []
    if asked:
        _check_within(asked, width, train.name)
        if not np.ptp(train.observation_range, axis=0)[list(asked)].any():
            raise UserError(f'--goal_columns names no column that varies in {train.name}, clocks aside.')
    columns = asked or next(iter(achieved), None)
    taken = _kept(earlier, asked, achieved) if earlier else columns
    if spaces:
        check_goals(width, taken or columns, spaces)
    if taken and experiment.agent.file:
        spec = Spec(train.observations.shape[1:], action_dim, goal_columns=taken)
        if fault := goal_columns_fault(experiment, spec, train):
            problem = f'{experiment.agent.name} works only with whole states as goals ({fault}). {AGENT_FIX}'
            if asked:
                raise UserError(problem)
            if earlier:
                raise UserError(
                    f'{problem} Or do without the earlier run, whose goal is columns {list(taken)}: under another '
                    '--run_group, a first stage is trained anew.'
                )
            say(problem)
            taken = None
    if taken:
        say(f'A goal is columns {list(taken)} of a state.')
        return {'goal_columns': np.array(taken, np.int32)}
    if not columns:
        return {}
    say('These networks take whole states as goals, so the nearest row of the data completes each desired_goal.')
    return {'goal_columns': np.array(columns, np.int32), 'goal_bank': goal_bank(train)}


def _kept(earlier: Sequence[Arrays], asked: Columns, achieved: Sequence[Columns]) -> Columns:
    kept, *others = set(map(networks_goal_columns, earlier))
    if others:
        raise UserError('These seeds take goals of different columns. Resume each alone, with --seed.')
    if kept != asked and (asked or kept not in achieved):
        fix = f'Pass --goal_columns={",".join(map(str, kept))}' if kept else 'Leave out --goal_columns.'
        raise UserError(
            f'The earlier run takes {f"columns {list(kept)}" if kept else "a whole state"} as its goal. {fix}'
        )
    return kept
