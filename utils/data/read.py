"""Open a dataset file: OGBench's `.npz`, D4RL-style HDF5, or a local Minari dataset."""

import contextlib
import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from utils.data import npz
from utils.data.check import KEYS, MAX_BYTES, checked
from utils.data.dataset import Dataset, flatten_observation
from utils.errors import UserError


def read(path: Path, discrete: bool = False, episodes: int | None = None, cache: Path | None = None) -> Dataset:
    """Large images are unpacked into `cache` and mapped from there."""
    if not path.exists():
        raise UserError(f'{path} does not exist. --dataset takes official, generated, or the path of a dataset.')
    if path.is_file() and not path.stat().st_size:
        raise UserError(f'{path} is empty.')
    minari = path.is_dir() or path.name == 'main_data.hdf5'
    opener = _minari if minari else _hdf5 if path.suffix.lower() in ('.hdf5', '.h5') else _npz
    with opener(path) as arrays:
        return checked(str(path), arrays, discrete, episodes, cache)


def from_arrays(name: str, data: Mapping[str, Any], discrete: bool) -> Dataset:
    try:
        arrays = {key: np.asarray(data[key]) if key in KEYS else None for key in data}
    except ValueError as error:
        raise UserError(f'{name} must hold arrays of numbers, with episodes laid end to end ({error})') from None
    return checked(name, arrays, discrete)


def _extra(package: str, path: Path) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError:
        raise UserError(f'Reading {path} needs {package}: run `uv pip install ".[formats]"` in the checkout.') from None


@contextlib.contextmanager
def _npz(path: Path) -> Iterator[dict[str, Any]]:
    yield {key: npz.Member.inspect(path, key) if key in KEYS else None for key in npz.keys(path)}


@contextlib.contextmanager
def _hdf5(path: Path) -> Iterator[dict[str, Any]]:
    h5py = _extra('h5py', path)
    try:
        with h5py.File(path, 'r') as file:
            yield {key: file[key] for key in file if isinstance(file.get(key), h5py.Dataset)}
    except OSError as error:
        raise UserError(f'{path} is not a whole HDF5 file ({error}).') from None


@contextlib.contextmanager
def _minari(path: Path) -> Iterator[dict[str, Any]]:
    folder = path.parent if path.is_file() else path / 'data' if (path / 'data').is_dir() else path
    if not (folder / 'metadata.json').exists():
        raise UserError(f'{path} is not a Minari dataset: it has no data/metadata.json.')
    columns: dict[str, list[np.ndarray]] = {'observations': [], 'actions': [], 'terminals': []}
    try:
        dataset = _extra('minari', path).MinariDataset(folder)
        size = flatten_observation(dataset.observation_space.sample()).nbytes * dataset.total_steps
        if size > MAX_BYTES:
            raise UserError(
                f"{path}: array 'observations' declares {dataset.total_steps:,} steps, {size / 2**30:,.1f} GiB. "
                f'The limit is {MAX_BYTES // 2**30} GiB.'
            )
        for episode in dataset.iterate_episodes():
            observations = flatten_observation(episode.observations)
            columns['observations'].append(observations)
            # Minari stores the last observation, but no action for it.
            columns['actions'].append(np.concatenate([episode.actions, episode.actions[-1:]]))
            columns['terminals'].append(np.arange(len(observations)) == len(observations) - 1)
        arrays = {key: np.concatenate(columns.pop(key)) for key in list(columns)}
    except (OSError, ValueError, KeyError, TypeError, AssertionError) as error:
        raise UserError(f'{path} cannot be read as a Minari dataset ({type(error).__name__}: {error}).') from None
    yield arrays
