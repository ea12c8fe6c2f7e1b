"""Make a run's data ready for training: refuse what would give a wrong result, and convert its units."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from cta.experiments import goals
from cta.experiments.experiment import Experiment
from cta.experiments.source import Data
from utils.data.catalog import DATASETS
from utils.data.columns import measure_units
from utils.data.dataset import Dataset
from utils.data.faults import refuse_faults
from utils.data.units import converted, is_channels_first, units_in
from utils.environments import mismatch
from utils.environments.episodes import Spaces, View, networks_goal_columns
from utils.environments.fit import check_validation, fit, goal_bank
from utils.errors import UserError
from utils.training.state import Arrays


@dataclasses.dataclass(frozen=True)
class Prepared:
    """The data in the networks' units, and the constants that a policy needs in order to act in the environment's."""

    train: Dataset
    validation: Dataset | None
    action_dim: int
    constants: Arrays

    @property
    def goal_columns(self) -> tuple[int, ...] | None:
        return networks_goal_columns(self.constants)


def prepare(
    experiment: Experiment, data: Data, spaces: Spaces | None, earlier: Sequence[Arrays] = (), started: bool = False
) -> Prepared:
    """OGBench's own datasets are left as the paper has them.

    Args:
        earlier: The constants of the checkpoints that training goes on from. Their networks keep their units.
        started: Whether every seed has a checkpoint, so that the data has been accepted before.
    """
    theirs, ours = data.dataset_spec, DATASETS.get(experiment.env_name or '')
    check_validation(data.train, data.validation)
    if not started and not theirs and not data.shards:  # Each shard has been searched on its own.
        refuse_faults(data.train)
    units = _kept_units(data.train, earlier) if earlier else {} if theirs or ours else _new_units(data.train, spaces)
    train, validation = converted(units, data.train), data.validation and converted(units, data.validation)
    action_dim, constants = fit(train, validation, spaces, units)
    constants |= goals.constants(experiment, train, action_dim, spaces, earlier)
    if spaces and not started:
        if not theirs:
            mismatch.refuse_normalised_actions(train, spaces)
        if experiment.schedule.evaluated and theirs and ours and theirs.environment != ours.environment:
            raise UserError(f'{train.name} is data of {theirs.environment}, not of {ours.environment}. {mismatch.FIX}')
        if experiment.schedule.evaluated and not (theirs and ours):
            columns = constants.get('goal_columns')
            view = View(train.observations.shape[-1], 1, None if columns is None else goal_bank(train), columns, units)
            mismatch.refuse_other_states(train, spaces, view)
    return Prepared(train, validation, action_dim, constants | units)


def _new_units(train: Dataset, spaces: Spaces | None) -> Arrays:
    if not train.pixels:
        return measure_units(train)
    shape = train.observations.shape[1:]
    channels_first = is_channels_first(spaces.observation_shape if spaces else shape)
    return {'units_channels_first': np.array(channels_first)} if channels_first or is_channels_first(shape) else {}


def _kept_units(train: Dataset, earlier: Sequence[Arrays]) -> Arrays:
    units, *others = map(units_in, earlier)
    if any(x.keys() != units.keys() or not all(np.array_equal(x[key], units[key]) for key in x) for x in others):
        raise UserError(f'These seeds convert the units of {train.name} differently. Resume each alone, with --seed.')
    if 'units_gain' in units and (shape := units['units_gain'].shape) != train.observations.shape[1:]:
        raise UserError(f'The earlier run was trained on observations of shape {shape}, not on those of {train.name}.')
    return units
