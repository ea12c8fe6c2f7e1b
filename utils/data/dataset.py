"""A dataset that has passed every check."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from utils.errors import UserError

CHUNK_BYTES = 2**24


def flatten_observation(observation: Any) -> np.ndarray:
    """A dictionary observation as one vector, with its achieved goal last. Any other is returned as it is."""
    if not isinstance(observation, Mapping):
        return np.asarray(observation)
    if not {'observation', 'achieved_goal'} <= observation.keys():
        raise UserError(f"A dictionary observation needs 'observation' and 'achieved_goal', not {sorted(observation)}.")
    return np.concatenate([observation['observation'], observation['achieved_goal']], axis=-1)


def chunks(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Consecutive slices, each with its first row, so that no temporary array is as large as the data."""
    rows = max(CHUNK_BYTES // max(array[:1].nbytes, 1), 1)
    return ((start, array[start : start + rows]) for start in range(0, len(array), rows))


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Episodes laid end to end. Row t holds the state before action t; an episode's last action is never read."""

    name: str  # For messages.
    observations: np.ndarray  # float32 (rows, size), or uint8 (rows, height, width, channels).
    actions: np.ndarray  # float32 (rows, size), or int32 (rows,) where they are discrete.
    last_rows: np.ndarray  # Each episode's last row.
    checksum: int | None = None  # Stands for observations that are mapped from disk.

    @property
    def pixels(self) -> bool:
        return self.observations.ndim == 4

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.last_rows, prepend=-1)

    @functools.cached_property
    def starts_transition(self) -> np.ndarray:
        """Per row: whether another row of its episode follows."""
        mask = np.ones(len(self.actions), bool)
        mask[self.last_rows] = False
        return mask

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.observations.shape, self.actions.shape, self.checksum)).encode())
        for array in (self.last_rows, self.actions, self.observations)[: 3 if self.checksum is None else 2]:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def episode_ends(self, rows: np.ndarray) -> np.ndarray:
        """The last row of each row's episode."""
        return self.last_rows[np.searchsorted(self.last_rows, rows)]

    def action_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest action taken, per column."""
        actions, taken = self.actions.reshape(len(self.actions), -1), self.starts_transition[:, None]
        return actions.min(0, where=taken, initial=actions.max()), actions.max(0, where=taken, initial=actions.min())

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each observation column's mean and standard deviation."""
        mean = self.observations.mean(0, dtype=np.float64)
        squares = sum(np.square(chunk - mean).sum(0) for _, chunk in chunks(self.observations))
        return mean.astype(np.float32), np.sqrt(squares / len(self.observations)).astype(np.float32)

    def describe(self) -> str:
        lengths, (low, high) = self.lengths, self.action_range()
        values = 'uint8' if self.pixels else f'from {self.observations.min():.3g} to {self.observations.max():.3g}'
        return (
            f'{self.name}: {len(lengths):,} episodes of {lengths.min():,} to {lengths.max():,} rows, '
            f'{lengths.sum():,} in all; observations {self.observations.shape[1:]}, {values}; '
            f'actions {self.actions.shape[1:] or "discrete"}, from {low.min():.3g} to {high.max():.3g}'
        )
