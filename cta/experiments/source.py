"""Where a run's data comes from. One source never stands in for another."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from utils.data import npz
from utils.data.catalog import DATASETS, DatasetSpec
from utils.data.dataset import Dataset
from utils.data.download import download
from utils.data.read import from_arrays, read
from utils.errors import UserError
from utils.generation.generate import generate, generated_path

ARRAYS = 'arrays'  # In place of a path, for data that a program passes in.


@dataclasses.dataclass(frozen=True)
class Data:
    train: Dataset
    validation: Dataset | None
    origin: str  # official, generated, file or arrays.
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_arrays(cls, train: Mapping[str, Any], validation: Mapping[str, Any] | None, discrete: bool) -> Self:
        held_out = None if validation is None else from_arrays('validation', validation, discrete)
        return cls(from_arrays('data', train, discrete), held_out, ARRAYS)

    @property
    def dataset_spec(self) -> DatasetSpec | None:
        """The OGBench dataset that this is or was cut from, as the file's own note or its official name says."""
        noted = self.provenance.get('generated') or self.provenance.get('ooc', {}).get('env_name')
        return DATASETS.get(noted or Path(self.train.name).stem.removesuffix('-val'))

    def record(self) -> dict[str, Any]:
        """What `flags.json` says of it."""
        return {
            'origin': self.origin,
            'fingerprint': self.train.fingerprint,
            'episodes': len(self.train.last_rows),
            'rows': len(self.train.actions),
            'provenance': self.provenance,
        }


@dataclasses.dataclass(frozen=True)
class Source:
    dataset: str  # official, generated, or a path.
    dataset_spec: DatasetSpec | None
    episodes: int | None
    directory: Path
    url: str
    mujoco: str | None = None  # The version that generated the data of a run that has already started.

    def prepare(self, workers: int) -> Path:
        """Download or generate what is missing, and give the training file."""
        if self.dataset_spec and self.dataset == 'official':
            return download(self.dataset_spec, self.directory, self.url)
        if self.dataset_spec and self.dataset == 'generated':
            episodes = self.episodes or self.dataset_spec.episodes
            path = generated_path(self.directory, self.dataset_spec, episodes)
            if (own := generated_path(self.directory, self.dataset_spec, episodes, mujoco=self.mujoco)) != path:
                if own.exists():
                    return own
                if self.dataset_spec.uses_mujoco:
                    raise UserError(
                        f'This run was started on {own}, which is gone, and only MuJoCo {self.mujoco} generates that '
                        'data. Put the file back, or start again under another --run_group.'
                    )
            generate(self.dataset_spec, path, episodes, workers)
            return path
        return Path(self.dataset)

    def load(self, discrete: bool, workers: int) -> Data:
        path, cache = self.prepare(workers), self.directory / 'unpacked'
        train, validation = read(path, discrete, self.episodes, cache), None
        if len(train.last_rows) < (self.episodes or 0):
            raise UserError(f'--dataset_episodes={self.episodes}, but {path} has only {len(train.last_rows)}.')
        if path.is_file() and npz.validation_path(path).exists():
            validation = read(npz.validation_path(path), discrete, self.episodes and max(self.episodes // 10, 1), cache)
        origin = self.dataset if self.dataset in ('official', 'generated') else 'file'
        return Data(train, validation, origin, npz.provenance(path))
