"""Which shard each update draws from, and reading the next one while the updates run."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from utils.console import say
from utils.data.dataset import Dataset, aligned_table
from utils.data.sampler import Index
from utils.data.shards import Shards
from utils.data.units import Units, converted

NEVER = 2**31
STALL_SECONDS, STALL_SHARE = 10.0, 0.1  # Waiting for shards is reported once it exceeds both.


class Loaded(NamedTuple):
    """A shard, and its arrays with as many rows as the largest shard has, so that one compiled program serves all."""

    shard: Dataset
    states: np.ndarray | None  # This is None for images.
    actions: np.ndarray


@dataclasses.dataclass(frozen=True)
class Rotation:
    """Shards take turns in a cycle. The shard depends on the step alone, so a checkpoint need not record it."""

    shards: Shards
    interval: int  # Updates in the turn of a shard of average size.
    units: Units

    @property
    def granularity(self) -> int:
        """Every turn is a multiple of this many updates, so that an accelerator can run them in blocks."""
        return math.gcd(self.interval // 20, 50) if self.interval % 20 == 0 else 1

    @functools.cached_property
    def turn_ends(self) -> np.ndarray:
        """The step at which each shard's first turn ends. Turns are in proportion to the shards' transitions."""
        transitions = np.array([size.rows - size.episodes for size in self.shards.sizes])
        blocks = np.maximum(np.round(self.interval / self.granularity * transitions / transitions.mean()), 1)
        return np.cumsum(blocks.astype(np.int64) * self.granularity)

    def turn(self, step: int) -> tuple[int, int]:
        """The shard that the update from `step` draws on, and the step at which its turn ends."""
        ends = self.turn_ends
        cycles, within = divmod(step, int(ends[-1]))
        number = int(np.searchsorted(ends, within, side='right'))
        return number, int(cycles * ends[-1] + ends[number]) if len(ends) > 1 else NEVER

    def load(self, number: int) -> Loaded:
        """States are read and rescaled within their padded table, so a shard is never in memory twice."""
        file, rows = self.shards.files[number], max(size.rows for size in self.shards.sizes)
        if len(self.shards.observation_shape) > 1:
            shard = converted(self.units, self.shards.load(file))
            return Loaded(shard, None, _extended(shard.actions, rows))
        table = aligned_table(rows, *self.shards.observation_shape)
        shard = self.shards.load(file, table)
        used = len(shard.actions)
        table[:used], table[used:] = shard.observations, 0  # This copies only if reading has reordered the rows.
        shard = converted(self.units, dataclasses.replace(shard, observations=table[:used]), in_place=True)
        return Loaded(shard, table, _extended(shard.actions, rows))

    def padded_index(self, index: Index) -> Index:
        """The last episode is repeated, and a repeat is never drawn because it adds no transition.

        The number of segments is not known ahead, so it is rounded up to a power of two.
        """
        episodes = max(size.episodes for size in self.shards.sizes)
        segments = jax.tree.map(lambda x: _extended(x, 1 << (len(x) - 1).bit_length()), index.segments)
        return jax.tree.map(lambda x: _extended(x, episodes), index._replace(segments=None))._replace(segments=segments)


def _extended(values: Any, length: int) -> np.ndarray:
    widths = [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1)
    return values if len(values) == length else np.pad(values, widths, mode='edge')


class Feed[T]:
    """Gives each turn's shard, as `place` makes it ready. A thread reads one shard ahead."""

    def __init__(self, rotation: Rotation, place: Callable[[Loaded], T], step: int, last_step: int) -> None:
        self._rotation, self._place, self._last_step = rotation, place, last_step
        self.turn_end = step  # The step from which the next shard is needed.
        self._reader = ThreadPoolExecutor(1)
        self._ahead: Future[T] | None = None
        self._began, self._waited, self._reported = time.monotonic(), 0.0, False

    def next(self) -> T:
        """The caller has let go of the shard before, because reading the one after begins at once."""
        number, self.turn_end = self._rotation.turn(self.turn_end)
        shard = self._wait(self._ahead) if self._ahead else self._read(number)
        self._ahead = None
        if self.turn_end < self._last_step:
            self._ahead = self._reader.submit(self._read, self._rotation.turn(self.turn_end)[0])
        return shard

    def _read(self, number: int) -> T:
        return self._place(self._rotation.load(number))

    def _wait(self, ahead: Future[T]) -> T:
        start = time.monotonic()
        shard, now = ahead.result(), time.monotonic()
        self._waited += now - start
        if not self._reported and self._waited > max(STALL_SECONDS, STALL_SHARE * (now - self._began)):
            self._reported = True
            say(
                f'Updates have waited for shards {self._waited / (now - self._began):.0%} of the time. A run with a '
                'larger --dataset_replace_interval, or with uncompressed shards on a local disk, would be faster.'
            )
        return shard
