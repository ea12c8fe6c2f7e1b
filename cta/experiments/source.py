"""Where a run's data comes from. One source never stands in for another."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from utils.data import npz
from utils.data.catalog import LARGE, DatasetSpec, identify
from utils.data.dataset import Dataset
from utils.data.download import download
from utils.data.read import from_arrays, read
from utils.data.shard_files import holds_shards, numbered, shard_files, training_files
from utils.data.shards import Shards
from utils.errors import UserError
from utils.generation.generate import (
    check_can_generate,
    default_episodes,
    generate,
    generate_shards,
    generated_path,
    shards_folder,
)

ARRAYS = 'arrays'  # In place of a path, for data that a program passes in.


@dataclasses.dataclass(frozen=True)
class Data:
    train: Dataset  # Where there are `shards`, this is a sample of them, and has their fingerprint.
    validation: Dataset | None
    origin: str  # official, generated, file or arrays.
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)
    shards: Shards | None = None

    @classmethod
    def of_arrays(cls, train: Mapping[str, Any], validation: Mapping[str, Any] | None, discrete: bool) -> Self:
        held_out = None if validation is None else from_arrays('validation', validation, discrete)
        return cls(from_arrays('data', train, discrete), held_out, ARRAYS)

    @property
    def dataset_spec(self) -> DatasetSpec | None:
        """The OGBench dataset that this is or was cut from, as the file's own note or its official name says."""
        return self.shards.dataset_spec() if self.shards else identify(Path(self.train.name), self.provenance)

    def record(self) -> dict[str, Any]:
        """What `flags.json` says of it."""
        record = {
            'origin': self.origin,
            'fingerprint': self.train.fingerprint,
            'episodes': len(self.train.last_rows),
            'rows': len(self.train.actions),
            'provenance': self.provenance,
        }
        if not self.shards:
            return record
        checksums = {file.name: checksum for file, checksum in self.shards.checksums.items()}
        return record | self.shards.total._asdict() | {'shards': checksums}


def is_sharded(dataset: str, shards: int | None) -> bool:
    if dataset in ('official', 'generated'):
        return bool(shards)
    return dataset != ARRAYS and holds_shards(Path(dataset).expanduser())


def check_source(dataset: str, dataset_spec: DatasetSpec | None, shards: int | None, interval: int | None) -> None:
    """Refuse data that cannot be had, and flags for shards where there are none."""
    missing = dataset not in ('official', 'generated', ARRAYS) and not Path(dataset).exists()  # Reading says so.
    if (shards or interval) and not missing and not is_sharded(dataset, shards):
        flag = 'dataset_shards' if shards else 'dataset_replace_interval'
        raise UserError(f'--{flag} has no effect: the data is not a folder of .npz shards.')
    if dataset_spec and dataset == 'generated':
        check_can_generate(dataset_spec)
    if not dataset_spec or dataset != 'official':
        return
    name, most = dataset_spec.name, dataset_spec.official_shards
    if shards and not most:
        raise UserError(f'OGBench has no shards of {name}. It has those of {", ".join(LARGE)}.')
    if (shards or 0) > most or (not shards and dataset_spec.size == 'octuple'):
        raise UserError(
            f'OGBench has {name} as {most} shards. Pass --dataset_shards={most} or fewer, or name a folder of them '
            'with --dataset.'
        )


@dataclasses.dataclass(frozen=True)
class Source:
    dataset: str  # official, generated, or a path.
    dataset_spec: DatasetSpec | None
    episodes: int | None
    directory: Path
    url: str
    mujoco: str | None = None  # The version that generated the data of a run that has already started.
    shards: int | None = None  # How many to take. Of a user's folder, all are taken by default.
    replace_interval: int | None = None

    @property
    def sharded(self) -> bool:
        return is_sharded(self.dataset, self.shards)

    def prepare(self, workers: int) -> Path:
        """Download or generate what is missing, and give the training file, or the first shard."""
        return self._files(workers)[0]

    def on_disk(self) -> Path | None:
        """The file that `prepare` gives, if it is there already."""
        if self.dataset_spec and self.dataset == 'official':
            path = self._official(self.dataset_spec)[0]
        elif self.dataset_spec and self.dataset == 'generated':
            path = self._generated(self.dataset_spec, self.mujoco)
        else:
            path = Path(self.dataset)
        if holds_shards(path):
            return next(iter(training_files(path)), None)
        return path if path.exists() else None

    def load(self, discrete: bool, workers: int) -> Data:
        """Of shards, the first one's validation file serves the whole run."""
        files, cache = self._files(workers), self.directory / 'unpacked'
        path, origin = files[0], self.dataset if self.dataset in ('official', 'generated') else 'file'
        if self.sharded:
            shards, sample = Shards.open(files, discrete, self.episodes, cache)
            return Data(sample, self._validation(path, discrete, cache), origin, shards.provenance(), shards)
        train = read(path, discrete, self.episodes, cache)
        train.require_episodes(self.episodes)
        return Data(train, self._validation(path, discrete, cache), origin, npz.provenance(path))

    def _validation(self, path: Path, discrete: bool, cache: Path) -> Dataset | None:
        if not path.is_file() or not npz.validation_path(path).exists():
            return None
        return read(npz.validation_path(path), discrete, self.episodes and max(self.episodes // 10, 1), cache)

    def _files(self, workers: int) -> list[Path]:
        if self.dataset_spec and self.dataset == 'official':
            return self._download(self.dataset_spec)
        if self.dataset_spec and self.dataset == 'generated':
            return self._generate(self.dataset_spec, workers)
        return shard_files(Path(self.dataset), self.shards) if self.sharded else [Path(self.dataset)]

    def _official(self, spec: DatasetSpec) -> list[Path]:
        if self.shards:
            return numbered(self.directory / spec.large_name, spec.name, self.shards)
        return [self.directory / f'{spec.name}.npz']

    def _generated(self, spec: DatasetSpec, mujoco: str | None) -> Path:
        episodes = self.episodes or default_episodes(spec, self.shards)
        path = generated_path(self.directory, spec, episodes, mujoco=mujoco)
        return shards_folder(path) if self.shards else path

    def _download(self, spec: DatasetSpec) -> list[Path]:
        for file in self._official(spec):
            download(spec, file, f'{self.url.rstrip("/")}/{spec.large_name}' if self.shards else self.url)
        return self._official(spec)

    def _generate(self, spec: DatasetSpec, workers: int) -> list[Path]:
        episodes = self.episodes or default_episodes(spec, self.shards)
        path, own = self._generated(spec, None), self._generated(spec, self.mujoco)
        if own != path:
            if own.exists():
                return shard_files(own, self.shards) if self.shards else [own]
            if spec.uses_mujoco:
                raise UserError(
                    f'This run was started on {own}, which is gone, and only MuJoCo {self.mujoco} generates that '
                    'data. Put the file back, or start again under another --run_group.'
                )
        if self.shards:
            return generate_shards(spec, path, self.shards, episodes, workers)
        generate(spec, path, episodes, workers)
        return [path]
