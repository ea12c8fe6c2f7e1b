"""Render a dataset's states."""

import contextlib
from pathlib import Path

import numpy as np

from utils.data import npz
from utils.data.catalog import DatasetSpec
from utils.data.dataset import Dataset
from utils.environments.make import make_env
from utils.errors import UserError
from utils.generation.collect import SIMULATOR_STATE
from utils.workers import Worker
from utils.worlds import switches


class Camera:
    """Renders simulator states. It runs in a worker process."""

    def __init__(self, dataset_spec: DatasetSpec) -> None:
        options = {'visualize_info': False} if dataset_spec.manipulation else {}
        self._env = make_env(dataset_spec.env_id, renders=True, **options).unwrapped

    def render(self, *state: np.ndarray) -> np.ndarray:
        self._env.set_state(*state)
        return np.array(self._env.render())


def frames(dataset_spec: DatasetSpec | None, data: Dataset, path: Path, indices: np.ndarray) -> list[np.ndarray]:
    """Images (height, width, 3) of the states at `indices`. `path` is the file of `data`, with the simulator states."""
    if data.pixels:
        return [np.array(data.observations[i, ..., :3]).squeeze() for i in indices]
    if dataset_spec and dataset_spec.family == 'switches':
        return [switches.draw(tuple(state)) for state in switches.state_of(data.observations[indices])]
    if not dataset_spec or path.suffix != '.npz' or not {'qpos', 'qvel'} <= set(npz.keys(path)):
        raise UserError(f"{path} holds no states of one of OGBench's simulators. Name a file that does with --dataset.")
    states = [np.asarray(npz.Member.inspect(path, key))[indices] for key in SIMULATOR_STATE if key in npz.keys(path)]
    with contextlib.closing(Worker(Camera, dataset_spec)) as camera:
        return [camera.call('render', *state) for state in zip(*states, strict=True)]
