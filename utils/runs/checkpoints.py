"""Orbax checkpoints of named NumPy arrays, which open on any device. Each is whole or absent, and checksummed."""

import contextlib
import errno
import functools
import logging
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from utils.console import say
from utils.errors import UserError

Stored = dict[str, np.ndarray]
EMPTY = '#empty'  # Orbax refuses an empty array. Under a name that ends so, each of its axes is stored one longer.


class Damaged(UserError):
    """A checkpoint that is there, but cannot be trusted."""


@functools.cache
def _orbax() -> Any:
    import orbax.checkpoint as ocp

    # A failure is reported here in one line. These would add a traceback for each array that was still under way.
    for name in ('absl', 'asyncio'):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    report = sys.unraisablehook
    sys.unraisablehook = lambda error: None if str(error.exc_value) == 'Event loop is closed' else report(error)
    return ocp


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.array([zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode())) for name in sorted(arrays)])


def _cause(error: Exception) -> str:
    text = str(error.__cause__ or error)
    plain = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES))
    return next((cause for cause in plain if cause in text), text.partition('\n')[0][:200])


@contextlib.contextmanager
def _plain_link(folder: Path) -> Iterator[Path]:
    """Give Orbax a link to `folder`, because it reads `[...]` in a path as a pattern and a backslash as a slash."""
    with tempfile.TemporaryDirectory(prefix='cta-') as plain:
        link = Path(plain, 'checkpoints')
        link.symlink_to(folder)
        yield link


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self._folder = run.resolve() / 'checkpoints'

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self._folder.glob('*') if path.name.isdecimal())

    def save(self, step: int, arrays: Stored) -> None:
        arrays = dict((name, x) if x.size else (name + EMPTY, np.pad(x, (0, 1))) for name, x in arrays.items())
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with _plain_link(self._folder) as link:
                _orbax().PyTreeCheckpointer().save(link / str(step), arrays | {'checksum': _checksum(arrays)})
        except (OSError, ValueError) as error:
            self._sweep()
            raise UserError(
                f'Cannot write a checkpoint in {self._folder}: {_cause(error)}. '
                'Earlier ones are intact: make room, and run the same command again.'
            ) from None

    def load(self, step: int) -> Stored:
        path = self._folder / str(step)
        if not path.is_dir():
            raise UserError(f'{self._folder} has no checkpoint of step {step}. It has: {self.steps() or "none"}.')
        checkpointer = _orbax().PyTreeCheckpointer()
        with _plain_link(self._folder) as link:
            try:
                arrays = {name: np.asarray(value) for name, value in checkpointer.restore(link / str(step)).items()}
                if not np.array_equal(arrays.pop('checksum'), _checksum(arrays)):
                    raise ValueError('its checksum is wrong')
            except MemoryError:
                raise
            except Exception as error:  # Orbax and TensorStore report damage in many types.
                raise Damaged(f'The checkpoint {path} is damaged ({_cause(error)}).') from None
        return {
            name.removesuffix(EMPTY): x[(slice(-1),) * x.ndim] if name.endswith(EMPTY) else x
            for name, x in arrays.items()
        }

    def newest(self) -> Stored | None:
        """Load the newest checkpoint that is intact, or return None if none was ever saved."""
        steps = self.steps()
        for step in reversed(steps):
            try:
                return self.load(step)
            except Damaged as error:
                if step == steps[0]:
                    raise Damaged(f'{error} No earlier one is left. Move the run away to start again.') from None
                say(f'{error} Using the one before it.')
        return None

    def set_aside_after(self, step: int) -> None:
        """Make way for steps that will be trained again because their checkpoints are damaged."""
        for later in self.steps():
            if later > step:
                aside = self._folder / f'{later}.damaged'
                shutil.rmtree(aside, ignore_errors=True)
                (self._folder / str(later)).rename(aside)
        self._sweep()

    def prune(self, keep: Callable[[int], bool]) -> None:
        """Delete all but the newest two and those to `keep`."""
        for step in self.steps()[:-2]:
            if not keep(step):
                (self._folder / str(step)).rename(self._folder / f'{step}.tmp')
        self._sweep()

    def _sweep(self) -> None:
        for leftover in self._folder.glob('*tmp*'):
            shutil.rmtree(leftover, ignore_errors=True)
