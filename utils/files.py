"""Files that appear whole or not at all, and where cached ones are kept."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from utils.console import say


def cache_folder() -> Path:
    return Path(os.environ.get('XDG_CACHE_HOME') or '~/.cache').expanduser() / 'cta'


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add `path` to an OSError, because a failed write, as on a full disk, does not name its file."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = str(path)
        raise


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once the block has ended without an error. It allows one writer only."""
    partial = path.with_name(f'.{path.name}.partial')
    try:
        with naming(path), partial.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


@contextlib.contextmanager
def sole_maker(path: Path, wait: bool = True) -> Iterator[None]:
    """Wait until no other process is making `path`, or raise `filelock.Timeout`; then keep others out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(f'.{path.name}.lock'))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        if not wait:
            raise
        say(f'Waiting for another process that is making {path}')
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
