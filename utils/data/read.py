"""Open a dataset file: OGBench's `.npz`, HDF5 as D4RL or robomimic writes it, or a local Minari dataset."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from utils.console import say
from utils.data import layout, npz
from utils.data.check import MAX_BYTES, checked, is_read
from utils.data.dataset import Dataset, flatten_observation
from utils.data.shard_files import training_files
from utils.errors import UserError


def read(
    path: Path,
    discrete: bool = False,
    episodes: int | None = None,
    cache: Path | None = None,
    room: np.ndarray | None = None,
) -> Dataset:
    """Large images are unpacked into `cache` and mapped from there. States are read into `room`, where they fit."""
    if not path.exists():
        raise UserError(f'{path} does not exist. --dataset takes official, generated, or the path of a dataset.')
    if path.is_file() and not path.stat().st_size:
        raise UserError(f'{path} is empty.')
    if path.is_dir() and (shards := training_files(path)):
        raise UserError(f'{path} is a folder of shards. Name one of them here, such as {shards[0]}')
    minari = path.is_dir() or path.name == 'main_data.hdf5'
    opener = _minari if minari else _hdf5 if path.suffix.lower() in ('.hdf5', '.h5') else _npz
    with opener(path) as arrays:
        return checked(str(path), arrays, discrete, episodes, cache, room)


def from_arrays(name: str, data: Mapping[str, Any], discrete: bool) -> Dataset:
    try:
        arrays = {key: np.asarray(data[key]) if is_read(key) else None for key in data}
    except ValueError as error:
        raise UserError(f'{name} must hold arrays of numbers, with episodes laid end to end ({error})') from None
    return checked(name, arrays, discrete)


@contextlib.contextmanager
def _needs_formats(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UserError(f'Reading {path} needs `uv pip install ".[formats]"` in the checkout ({error}).') from None


def _check_size(path: Path, steps: int, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{path}: array 'observations' declares {steps:,} steps, {size / 2**30:,.1f} GiB. "
            f'The limit is {MAX_BYTES // 2**30} GiB.'
        )


@contextlib.contextmanager
def _npz(path: Path) -> Iterator[dict[str, Any]]:
    yield {key: npz.Member.inspect(path, key) if is_read(key) else None for key in npz.keys(path)}


@contextlib.contextmanager
def _hdf5(path: Path) -> Iterator[dict[str, Any]]:
    with _needs_formats(path):
        import h5py
    try:
        with h5py.File(path, 'r') as file:
            if 'observations' not in file and isinstance(file.get('data'), h5py.Group):
                yield _robomimic(path, file['data'])
            else:
                yield {key: file[key] for key in file if isinstance(file.get(key), h5py.Dataset)}
    except OSError as error:
        raise UserError(f'{path} is not a whole HDF5 file ({error}).') from None


def _robomimic(path: Path, group: Any) -> dict[str, np.ndarray]:
    """Each demonstration is one episode. Its `dones` mark success, and so are not read."""
    try:
        demos = [group[key] for key in sorted(group, key=lambda key: (len(key), key))]
        parts = demos[0]['obs']
        keys = sorted(key for key in parts if parts[key].ndim <= 2) or list(parts)
        if len(keys) > 1 and parts[keys[0]].ndim > 2:
            raise UserError(f"{path}: group 'obs' holds only images, of several cameras: {keys}. Keep one of them.")
        say(f'{path}: an observation is {", then ".join(keys)}.')
        arrays = [[demo['obs'][key] for key in keys] for demo in demos]
        size = sum(x.nbytes for row in arrays for x in row) + sum(demo['actions'].nbytes for demo in demos)
        _check_size(path, sum(len(row[0]) for row in arrays), size)
        episodes = (
            {'observations': np.column_stack([x[:] for x in row]), 'actions': demo['actions'][:]}
            for demo, row in zip(demos, arrays, strict=True)
        )
        return layout.join(str(path), episodes)
    except (KeyError, IndexError, ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not in robomimic's format, where each data/demo_N holds 'actions' and a group 'obs' ({error})."
        ) from None


@contextlib.contextmanager
def _minari(path: Path) -> Iterator[dict[str, Any]]:
    folder = path.parent if path.is_file() else path / 'data' if (path / 'data').is_dir() else path
    if not (folder / 'metadata.json').exists():
        raise UserError(f'{path} holds no .npz shards, and is not a Minari dataset: it has no data/metadata.json.')
    try:
        with _needs_formats(path):
            import minari

            dataset = minari.MinariDataset(folder)
        steps = dataset.total_steps
        _check_size(path, steps, steps * flatten_observation(dataset.observation_space.sample()).nbytes)
        episodes = (
            {'observations': flatten_observation(episode.observations), 'actions': episode.actions}
            for episode in dataset.iterate_episodes()
        )
        arrays = layout.join(str(path), episodes)
    except (OSError, ValueError, KeyError, TypeError, AssertionError) as error:
        raise UserError(f'{path} cannot be read as a Minari dataset ({type(error).__name__}: {error}).') from None
    yield arrays
