"""A dataset in the form that training reads."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from utils.data.motion import sample
from utils.errors import UserError

CHUNK_BYTES = 2**24
ALIGNMENT = 64  # XLA wants arrays to start at a multiple of this many bytes.


def flatten_observation(observation: Any) -> np.ndarray:
    """A dictionary observation as one vector, with its achieved goal last. Any other is returned as it is."""
    if not isinstance(observation, Mapping):
        return np.asarray(observation)
    if not {'observation', 'achieved_goal'} <= observation.keys():
        raise UserError(f"A dictionary observation needs 'observation' and 'achieved_goal', not {sorted(observation)}.")
    return np.concatenate([observation['observation'], observation['achieved_goal']], axis=-1)


def chunks(array: Any) -> Iterator[tuple[int, np.ndarray]]:
    """Consecutive slices, each with its first row, so that no temporary array is as large as the data."""
    if hasattr(array, 'read_chunks'):
        return array.read_chunks()
    rows = max(CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
    return ((start, array[start : start + rows]) for start in range(0, len(array), rows))


def aligned_table(rows: int, columns: int) -> np.ndarray:
    """An empty float32 table that JAX can use on a CPU where it lies, without a copy."""
    size = 4 * rows * columns
    room = np.empty(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(np.float32).reshape(rows, columns)


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Episodes laid end to end. Row t holds the state before action t; an episode's last action is never read."""

    name: str  # Messages call the dataset by this name.
    observations: np.ndarray  # float32 (rows, size), or uint8 (rows, height, width, channels).
    actions: np.ndarray  # float32 (rows, size), or int32 (rows,) where they are discrete.
    last_rows: np.ndarray  # Each episode's last row.
    checksum: int | None = None  # It stands for observations that are mapped from disk.
    # These columns of the observations lie so far from 0 that float32 rounds their variation away.
    float64_columns: Mapping[int, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def pixels(self) -> bool:
        return self.observations.ndim == 4

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.last_rows, prepend=-1)

    @property
    def first_rows(self) -> np.ndarray:
        return self.last_rows - self.lengths + 1

    @functools.cached_property
    def starts_transition(self) -> np.ndarray:
        """For each row, whether another row of its episode follows."""
        mask = np.ones(len(self.actions), bool)
        mask[self.last_rows] = False
        return mask

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.observations.shape, self.actions.shape, self.checksum)).encode())
        for array in (self.last_rows, self.actions, self.observations)[: 3 if self.checksum is None else 2]:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    @functools.cached_property
    def sampled_rows(self) -> np.ndarray:
        """Rows that start a transition. They are enough for statistics, and the same on every call."""
        count = min(max(2_000_000 // self.observations[0].size, 2000), 20_000)
        transitions = np.cumsum(self.lengths - 1)
        numbers = sample(transitions[-1], count)
        return numbers + np.searchsorted(transitions, numbers, side='right')

    @functools.cached_property
    def observation_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each column of the states, in float64."""
        low, high = self.observations.min(0).astype(np.float64), self.observations.max(0).astype(np.float64)
        for column, values in self.float64_columns.items():
            low[column], high[column] = values.min(), values.max()
        return low, high

    def require_episodes(self, count: int | None) -> None:
        if len(self.last_rows) < (count or 0):
            raise UserError(f'--dataset_episodes={count}, but {self.name} has only {len(self.last_rows)}.')

    def column(self, number: int) -> np.ndarray:
        """One column of the states, with the precision that the file gave it."""
        return self.float64_columns.get(number, self.observations[:, number])

    def precise(self, rows: np.ndarray | slice) -> np.ndarray:
        """The states at these rows in float64, with the precision that the file gave them."""
        states = self.observations[rows].astype(np.float64)
        for column, values in self.float64_columns.items():
            states[:, column] = values[rows]
        return states

    def episode_ends(self, rows: np.ndarray) -> np.ndarray:
        """The last row of each row's episode."""
        return self.last_rows[np.searchsorted(self.last_rows, rows)]

    def action_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest action taken, per column."""
        return self._action_range

    @functools.cached_property
    def _action_range(self) -> tuple[np.ndarray, np.ndarray]:
        actions, taken = self.actions.reshape(len(self.actions), -1), self.starts_transition[:, None]
        return actions.min(0, where=taken, initial=actions.max()), actions.max(0, where=taken, initial=actions.min())

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each observation column's mean and standard deviation."""
        mean = self.observations.mean(0, dtype=np.float64)
        squares = sum(np.square(chunk - mean).sum(0) for _, chunk in chunks(self.observations))
        return mean.astype(np.float32), np.asarray(np.sqrt(squares / len(self.observations)), np.float32)

    def describe(self) -> str:
        lengths, (low, high) = self.lengths, self.action_range()
        values = 'uint8'
        if not self.pixels:
            values = f'from {self.observation_range[0].min():.3g} to {self.observation_range[1].max():.3g}'
        return (
            f'{self.name}: {len(lengths):,} episodes of {lengths.min():,} to {lengths.max():,} rows, '
            f'{lengths.sum():,} in all; observations {self.observations.shape[1:]}, {values}; '
            f'actions {self.actions.shape[1:] or "discrete"}, from {low.min():.3g} to {high.max():.3g}'
        )
