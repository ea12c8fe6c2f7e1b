"""The states among which the nearest to a subgoal is sought."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cta.experiments.source import ARRAYS, Source
from cta.options import DiagnoseOptions
from cta.policy import Policy
from utils.data.catalog import DATASETS
from utils.data.npz import validation_path
from utils.data.read import read
from utils.errors import UserError

STATES, IMAGES = 8192, 512  # How many are compared with each subgoal.


def candidates_of_data(
    options: DiagnoseOptions, flags: Mapping[str, Any], policy: Policy
) -> tuple[Path, np.ndarray] | None:
    """A file of data and a sample of its states, or None if the run's data is not here. None is ever fetched."""
    directory = options.dataset_dir.expanduser()
    if not (path := options.dataset.expanduser() if options.dataset else _own_file(flags, directory)):
        return None
    data = read(path, flags['agent']['discrete'], cache=directory / 'unpacked')
    rows = _rows(len(data.actions), data.pixels)
    states = policy.view.frame(data.observations[rows]) if data.pixels else data.precise(rows)
    if states.shape[1:] != (expected := policy.learner.agent.spec.observation_shape):
        raise UserError(
            f'{path} has observations of shape {states.shape[1:]}, but the run was trained on {expected}. '
            'Name data of that shape with --dataset.'
        )
    return path, states


def sample(episodes: Sequence[np.ndarray]) -> np.ndarray:
    states = [state for episode in episodes for state in episode]
    return np.array([states[row] for row in _rows(len(states), states[0].ndim > 1)])


def _rows(count: int, pixels: bool) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, IMAGES if pixels else STATES), replace=False))


def _own_file(flags: Mapping[str, Any], directory: Path) -> Path | None:
    """The validation file is preferred, as it is quicker to read."""
    if flags['dataset'] == ARRAYS:
        return None
    mujoco, dataset_spec = flags['data']['provenance'].get('mujoco'), DATASETS.get(flags['env_name'])
    source = Source(
        flags['dataset'], dataset_spec, flags['dataset_episodes'], directory, '', mujoco, flags.get('dataset_shards')
    )
    path = source.on_disk()
    return validation_path(path) if path and validation_path(path).exists() else path
