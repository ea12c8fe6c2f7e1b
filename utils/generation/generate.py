"""Make a dataset in OGBench's file format, on all cores, with the same bytes however the work is split."""

import contextlib
import importlib.metadata
import json
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from utils.console import Progress, say
from utils.data.catalog import DATASETS, DatasetSpec
from utils.data.npz import provenance, validation_path
from utils.data.shard_files import archives, declare, numbered
from utils.errors import UserError
from utils.files import atomic_write, sole_maker
from utils.generation import protocol
from utils.workers import Worker, WorkerLost, distribute

SIMULATOR = ('ogbench', 'mujoco', 'dm_control')


def check_can_generate(dataset_spec: DatasetSpec) -> None:
    if not dataset_spec.can_generate:
        raise UserError(
            f'{dataset_spec.name} cannot be generated: it needs an expert policy that OGBench does not ship. '
            'Use --dataset=official.'
        )


def default_episodes(dataset_spec: DatasetSpec, shards: int | None) -> int:
    """As many as the official file has, or as an official shard has."""
    return 1000 if shards else dataset_spec.episodes


def generated_path(
    directory: Path, dataset_spec: DatasetSpec, episodes: int, seed: int = 0, mujoco: str | None = None
) -> Path:
    """The path of the file that this version of MuJoCo generates. By default, that is the installed version."""
    physics = mujoco or importlib.metadata.version('mujoco')
    return directory / 'generated' / f'{dataset_spec.name}-{episodes}ep-seed{seed}-mujoco{physics}.npz'


def shards_folder(path: Path) -> Path:
    """Where shards go that are each as large as the generated file `path`."""
    return path.with_name(f'{path.stem}-shards')


def generate_shards(
    dataset_spec: DatasetSpec, folder: Path, shards: int, episodes: int, workers: int, seed: int = 0
) -> list[Path]:
    """Write what is missing of the first `shards` shards. Processes that run this together share the work."""
    check_can_generate(dataset_spec)
    if folder.suffix == '.npz' or folder.is_file():
        raise UserError(f'With --dataset_shards, --out names a folder, not a file such as {folder}.')
    files = numbered(folder, 'shard', shards)
    for file in archives(folder):
        shard = provenance(file).get('shard') if file.name.startswith('shard-') else None
        _check_holds(file, _recipe(dataset_spec, episodes, seed, shard or 0))
    with sole_maker(folder / 'shards'):
        declare(folder, shards)
    for wait in (False, True):
        for shard, file in enumerate(files):
            with contextlib.suppress(filelock.Timeout):
                generate(dataset_spec, file, episodes, workers, seed, shard, wait)
    return files


def generate(
    dataset_spec: DatasetSpec,
    path: Path,
    episodes: int,
    workers: int,
    seed: int = 0,
    shard: int | None = None,
    wait: bool = True,
) -> None:
    """Write `path` and its validation file, unless they are there. An interrupted call resumes where it stopped.

    Args:
        shard: Its number, if the file is a shard. Each shard takes up the episodes where the one before left off.
        wait: Whether to wait for another process that is making the file, or else to raise `filelock.Timeout`.
    """
    check_can_generate(dataset_spec)
    if path.suffix != '.npz':
        raise UserError(f'{path} must end in .npz.')
    if path.stem.removesuffix('-val') in DATASETS:
        raise UserError(f'{path.name} is the name of an official file, and would be taken for it. Choose another.')
    recipe, files = _recipe(dataset_spec, episodes, seed, shard), (path, validation_path(path))
    parts = path.with_name(f'.{generated_path(path, dataset_spec, episodes, seed).stem}.{path.stem}.parts')

    def finished() -> bool:
        for file in filter(Path.exists, files):
            _check_holds(file, recipe)
        return all(file.exists() for file in files)

    if finished() and not parts.exists():
        return
    with sole_maker(path, wait):
        if not finished():
            say(f'Generating {episodes} episodes of {dataset_spec.name} into {path}')
            splits = [
                {(seed, split, (shard or 0) * count + index): parts / f'{split}-{index}.npz' for index in range(count)}
                for split, count in enumerate((episodes, max(episodes // 10, 1)))
            ]
            parts.mkdir(exist_ok=True)
            try:
                _collect(dataset_spec, splits[0] | splits[1], workers)
            except WorkerLost as error:
                raise UserError(f'{error} Finished episodes are kept, and the same command goes on.') from None
            for file, split in zip(files, splits, strict=True):
                _join(list(split.values()), file, recipe, compress=dataset_spec.pixels)
        shutil.rmtree(parts, ignore_errors=True)


def _recipe(dataset_spec: DatasetSpec, episodes: int, seed: int, shard: int | None) -> dict[str, Any]:
    recipe: dict[str, Any] = {'generated': dataset_spec.name, 'episodes': episodes, 'seed': seed}
    recipe |= {} if shard is None else {'shard': shard}
    recipe |= {'oracle': protocol.oracle(dataset_spec), 'noise': protocol.noise(dataset_spec)}
    return recipe | {package: importlib.metadata.version(package) for package in SIMULATOR}


def _check_holds(file: Path, recipe: dict[str, Any]) -> None:
    made = provenance(file)
    if any(made.get(key) != recipe.get(key) for key in ('generated', 'episodes', 'seed', 'shard', 'mujoco')):
        raise UserError(f'{file} exists and holds other data, or is damaged. Move it, or choose another --out.')


def _collect(dataset_spec: DatasetSpec, parts: dict[Any, Path], workers: int) -> None:
    from utils.generation.collect import Collector

    missing = [episode_seed for episode_seed, part in parts.items() if not part.exists()]
    with contextlib.ExitStack() as stack:
        pool = [stack.enter_context(contextlib.closing(Worker(Collector, dataset_spec))) for _ in missing[:workers]]
        for worker in pool:
            worker.patience *= 20 if dataset_spec.visual else 1  # Without a GPU, rendering one episode takes minutes.
        progress = stack.enter_context(Progress('generate', len(parts), 'episode', len(parts) - len(missing)))
        for episode_seed, episode in distribute(pool, 'episode', missing):
            with atomic_write(parts[episode_seed]) as file:
                (np.savez_compressed if dataset_spec.pixels else np.savez)(file, **episode)
            progress.advance()


def _join(parts: Sequence[Path], path: Path, recipe: dict[str, Any], compress: bool) -> None:
    """Concatenate episodes of equal length into one archive, reading one at a time. It has no timestamps."""
    with np.load(parts[0]) as first:
        headers = {key: np.lib.format.header_data_from_array_1_0(first[key]) for key in first}
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with atomic_write(path) as file, zipfile.ZipFile(file, 'w', method, compresslevel=1) as archive:
        archive.comment = json.dumps(recipe).encode()
        for key, header in headers.items():
            length, *rest = header['shape']
            with archive.open(f'{key}.npy', 'w', force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header | {'shape': (length * len(parts), *rest)})
                for part in parts:
                    with np.load(part) as episode:
                        member.write(episode[key].tobytes())
