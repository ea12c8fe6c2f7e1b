"""A dataset that is too large for memory: many `.npz` files of whole episodes, which are read one at a time."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from utils.console import Progress, say
from utils.data import npz
from utils.data.catalog import DatasetSpec, identify
from utils.data.check import is_read
from utils.data.dataset import Dataset
from utils.data.faults import refuse_faults
from utils.data.read import read
from utils.data.shard_sample import Piece, Sample, extreme_pieces, joined, spread_pieces
from utils.errors import UserError
from utils.files import cache_folder, sole_maker

READERS = 2  # Shards that are checked at once.
SURVEY_FORMAT = 1  # Raise it when the checks or the sample change, so that folders are checked again.


class Size(NamedTuple):
    rows: int
    episodes: int


@dataclasses.dataclass(frozen=True)
class Shards:
    checksums: Mapping[Path, str]  # Of each shard, in the order in which training takes them.
    discrete: bool
    episodes: int | None  # How many are kept of each shard.
    cache: Path  # Where large images are unpacked.
    sizes: Sequence[Size] = ()
    observation_shape: tuple[int, ...] = ()

    @classmethod
    def open(cls, files: Sequence[Path], discrete: bool, episodes: int | None, cache: Path) -> tuple[Self, Sample]:
        """Check every byte of every shard, and sample them. The result is reused until a file is written to."""
        shards = cls({file: _checksum(file) for file in files}, discrete, episodes, cache)
        folder, fingerprint = files[0].parent, _digest(list(shards.checksums.values()), episodes)
        stats = [(file.name, file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in files]
        state = _digest(SURVEY_FORMAT, fingerprint, stats)
        survey = cache_folder() / 'shards' / f'{_digest(str(folder.resolve()), len(files), discrete, episodes)}.npz'
        with sole_maker(survey):
            sample = None
            if npz.provenance(survey).get('state') == state:
                with contextlib.suppress(UserError):
                    sample = read(survey, discrete)
            if not sample:
                sizes, pieces = shards._survey()
                npz.write(survey, joined(pieces) | {'sizes': np.array(sizes)}, {'state': state})
                sample = read(survey, discrete)
            sizes = [Size(*size) for size in np.asarray(npz.Member.inspect(survey, 'sizes')).tolist()]
        fields = {field.name: getattr(sample, field.name) for field in dataclasses.fields(sample)}
        fields |= {'name': str(folder), 'fingerprint': fingerprint}
        return dataclasses.replace(shards, sizes=sizes, observation_shape=sample.observations.shape[1:]), Sample(
            **fields
        )

    @property
    def files(self) -> list[Path]:
        return list(self.checksums)

    @property
    def total(self) -> Size:
        return Size(*map(sum, zip(*self.sizes, strict=True)))

    def provenance(self) -> dict[str, Any]:
        """What all shards record alike."""
        first, *others = map(npz.provenance, self.files)
        return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}

    def dataset_spec(self) -> DatasetSpec | None:
        """The OGBench dataset that all shards are of, if there is one."""
        specs = {identify(file, npz.provenance(file)) for file in self.files}
        return specs.pop() if len(specs) == 1 else None

    def describe(self) -> str:
        rows = [size.rows for size in self.sizes]
        return (
            f'{self.files[0].parent}: {len(rows):,} shards of {min(rows):,} to {max(rows):,} rows, '
            f'{self.total.rows:,} in all, in {self.total.episodes:,} episodes'
        )

    def load(self, file: Path, room: np.ndarray | None = None) -> Dataset:
        shard = read(file, self.discrete, self.episodes, self.cache, room) if file.exists() else None
        if not shard or _checksum(file) != self.checksums[file]:
            raise UserError(f'{file} has changed or gone since training began. Put it back, and the run resumes.')
        return shard

    def _survey(self) -> tuple[list[Size], list[Piece]]:
        """Each shard's size, and the pieces of the sample."""
        files, known = self.files, self.dataset_spec()
        _refuse_mixed_environments(files)
        stored = {file: npz.stored(file).get('observations', (0, 0))[0] for file in files}

        def examine(file: Path) -> tuple[Size, list[Piece], list[tuple[float, Piece]]]:
            shard = self.load(file)
            shard.require_episodes(self.episodes)
            if not known:
                refuse_faults(shard)
            size = Size(len(shard.actions), len(shard.last_rows))
            return size, spread_pieces(shard, stored[file] / sum(stored.values())), extreme_pieces(shard)

        say(f'Checking {len(files):,} shards in {files[0].parent}. This is done once.')
        sizes, pieces, furthest = [], list[Piece](), list[tuple[float, Piece]]()
        with contextlib.ExitStack() as stack:
            progress, pool = stack.enter_context(Progress('check', len(files), 'shard')), ThreadPoolExecutor(READERS)
            stack.callback(pool.shutdown, cancel_futures=True)
            for file, (size, spread, extremes) in zip(files, pool.map(examine, files), strict=True):
                sizes.append(size)
                pieces += spread
                for key in ('observations', 'actions'):
                    if (shape := spread[0][key].shape[1:]) != (first := pieces[0][key].shape[1:]):
                        raise UserError(f'{file}: array {key!r} has rows of shape {shape}, but {files[0]} has {first}.')
                pairs = zip(furthest or extremes, extremes, strict=True)
                furthest = [max(pair, key=lambda extreme: extreme[0]) for pair in pairs]
                progress.advance()
        # A piece that holds several extremes is taken once.
        distinct = {piece['actions'].tobytes(): piece for _, piece in furthest}
        return sizes, [*pieces, *distinct.values()]


def _refuse_mixed_environments(files: Sequence[Path]) -> None:
    found = {spec.environment: file for file in files if (spec := identify(file, npz.provenance(file)))}
    if len(found) > 1:
        which = ' and '.join(f'{file.name} is of {name}' for name, file in list(found.items())[:2])
        raise UserError(f'{files[0].parent} is not one dataset: {which}. Name one file, or a folder of its shards.')


def _checksum(file: Path) -> str:
    """It comes from the archive's directory, and stands for the arrays because reading them tests their CRCs."""
    return _digest(sorted((key, *entry) for key, entry in npz.stored(file).items() if is_read(key)))


def _digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
