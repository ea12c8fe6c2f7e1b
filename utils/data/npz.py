"""OGBench's file format: a zip of `.npy` arrays. Nothing is unpickled, and sizes are known before anything is read."""

import contextlib
import dataclasses
import hashlib
import json
import math
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from utils.errors import UserError
from utils.files import atomic_write, sole_maker

CHUNK_BYTES = 2**20  # A chunk of this size is still in the CPU's cache when it is checked and copied.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, tokenize.TokenError)


def validation_path(path: Path) -> Path:
    return path.with_name(f'{path.stem}-val{path.suffix}')


def provenance(path: Path) -> dict[str, Any]:
    """How `generate` or the `ooc` study made this file. It is empty for any other file."""
    with contextlib.suppress(OSError, TypeError, *DAMAGE), zipfile.ZipFile(path) as archive:
        return dict(json.loads(archive.comment))
    return {}


def write(path: Path, arrays: Mapping[str, np.ndarray], note: dict[str, Any]) -> None:
    """Write an archive whose `provenance` is `note`."""
    with atomic_write(path) as file, zipfile.ZipFile(file, 'w') as archive:
        archive.comment = json.dumps(note).encode()
        for key, array in arrays.items():
            with archive.open(f'{key}.npy', 'w', force_zip64=True) as member:
                np.save(member, array)


@contextlib.contextmanager
def _open(path: Path, key: str) -> Iterator[tuple[IO[bytes], zipfile.ZipInfo]]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f'{key}.npy') as stream:
            yield stream, archive.getinfo(f'{key}.npy')
    except DAMAGE as error:
        raise UserError(f'{path}: array {key!r} is damaged ({error}).') from None


@dataclasses.dataclass(frozen=True)
class Member:
    """An array that has not been read yet."""

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype
    stored_bytes: int
    checksum: int
    offset: int  # The values start at this byte, past the header.
    column_major: bool

    @classmethod
    def inspect(cls, path: Path, key: str) -> 'Member':
        with _open(path, key) as (stream, info):
            first_version = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
            shape, column_major, dtype = header(stream)
            return cls(path, key, shape, dtype, info.file_size - stream.tell(), info.CRC, stream.tell(), column_major)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        with _open(self.path, self.key) as (stream, _):
            return np.lib.format.read_array(stream, allow_pickle=False)

    def read_chunks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Consecutive slices, each with its first row. The checksum is tested as the last is read."""
        if self.column_major:
            yield 0, np.asarray(self)
            return
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        rows = max(CHUNK_BYTES // row_bytes, 1)
        with _open(self.path, self.key) as (stream, _):
            stream.read(self.offset)
            for start in range(0, self.shape[0], rows):
                count = min(rows, self.shape[0] - start)
                yield start, np.frombuffer(stream.read(count * row_bytes), self.dtype).reshape(count, *self.shape[1:])

    def memory_map(self, cache: Path) -> np.ndarray:
        """The array, unpacked once into `cache` and mapped from there."""
        name = hashlib.sha256(repr((self.shape, self.checksum, self.path.stat().st_size)).encode()).hexdigest()[:16]
        unpacked = cache / f'{self.path.stem}-{name}.npy'
        with sole_maker(unpacked):
            if not unpacked.exists():
                if shutil.disk_usage(cache).free < self.stored_bytes:
                    raise UserError(
                        f'{self.path}: unpacking {self.key!r} takes {self.stored_bytes / 2**30:.1f} GiB, '
                        f'more than is free in {cache}. Make room, or choose another --dataset_dir.'
                    )
                with _open(self.path, self.key) as (stream, _), atomic_write(unpacked) as file:
                    shutil.copyfileobj(stream, file, 2**22)
        return np.load(unpacked, mmap_mode='r')


def keys(path: Path) -> list[str]:
    return list(stored(path))


def stored(path: Path) -> dict[str, tuple[int, int]]:
    """Each array's size in bytes and its CRC, from the archive's directory."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = (info for info in archive.infolist() if info.filename.endswith('.npy'))
            return {info.filename.removesuffix('.npy'): (info.file_size, info.CRC) for info in arrays}
    except DAMAGE:
        raise UserError(
            f'{path} is not a whole .npz file: it is cut off, or something else, such as a web page.'
        ) from None


def verify(path: Path) -> None:
    """Read every byte against the archive's own checksums."""
    present = keys(path)
    for key in ('observations', 'actions', 'terminals'):
        if key not in present:
            raise UserError(f'{path} has no array {key!r}.')
    for key in present:
        with _open(path, key) as (stream, _):
            while stream.read(2**22):
                pass
