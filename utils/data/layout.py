"""Lay episodes end to end that were stored one by one, or along an axis of their own."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from utils.data import motion
from utils.data.boundaries import is_end_flag
from utils.errors import UserError


def join(name: str, episodes: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Concatenate the episodes' arrays, and mark each episode's last row.

    An episode may have one more observation than it has of anything else. Its other last rows are then repeated.
    """
    columns: dict[str, list[np.ndarray]] = {}
    for number, episode in enumerate(episodes):
        rows = len(episode['observations'])
        for key, array in {**episode, 'episode/last': np.arange(rows) == rows - 1}.items():
            if len(array) not in (rows, rows - 1):
                raise UserError(
                    f"{name}: array {key!r} has {len(array)} rows in episode {number}, but 'observations' has {rows}."
                )
            parts = columns.setdefault(key, [])
            parts += [array, array[-1:]] if len(array) < rows else [array]
    return {key: np.concatenate(columns.pop(key)) for key in list(columns)}


def has_episode_axis(arrays: Mapping[str, Any]) -> bool:
    """Whether the arrays have the shape (episodes, steps, ...)."""
    shape = arrays['observations'].shape
    per_step = [x for key, x in arrays.items() if is_end_flag(key)] or [arrays['actions']]
    return (
        len(shape) in (3, 5) and all(x.shape[1:2] in ((shape[1],), (shape[1] - 1,)) for x in per_step) and shape[1] > 2
    )


def unstack(name: str, arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Join arrays of the shape (episodes, steps, ...), without the padding that follows a shorter episode."""
    arrays = {key: np.asarray(x) for key, x in arrays.items()}
    observations = arrays['observations']
    count, steps = observations.shape[:2]
    for key, array in arrays.items():
        if array.shape[1:2] not in ((steps,), (steps - 1,)):
            raise UserError(f"{name}: array {key!r} has shape {array.shape}, but 'observations' has {steps} steps.")
    flags = {key: x.reshape(count, -1) == 1 for key, x in arrays.items() if is_end_flag(key)}
    flagged = np.zeros((count, steps), bool)
    for x in flags.values():
        flagged[:, steps - x.shape[1] :] |= x  # With one observation more, a flag belongs to the state that follows it.
    lengths = np.array([_length(*episode) for episode in zip(observations, flagged, strict=True)])
    if not flagged[:, -1].all() and (lengths == steps).all():
        _refuse_time_major(name, observations)
    kept = {key: x for key, x in arrays.items() if key not in flags and x.shape[1] == steps} | {
        'actions': arrays['actions'],
        'terminals': flagged,
    }
    return join(name, ({key: x[i, :length] for key, x in kept.items()} for i, length in enumerate(lengths) if length))


def _length(observations: np.ndarray, flagged: np.ndarray) -> int:
    """An episode's rows without padding, which is NaN, zeros, or one row that repeats after the episode's flag."""
    rows = observations.reshape(len(observations), -1)
    blank = np.isnan(rows).all(1) | ~rows.any(1)
    filler = blank if blank[-1] else (rows == rows[-1]).all(1)
    start = len(rows) - int(np.argmin(np.append(filler[::-1], False)))  # The filler at the end begins in this row.
    if start and flagged[start - 1] and blank[-1]:
        return start
    if start < len(rows) - 1 and flagged[max(start - 1, 0) : start + 1].any():
        return start + 1 - int(start > 0 and flagged[start - 1])
    # A single row of zeros may be a real state.
    return start if blank[-1] and (start < len(rows) - 1 or np.isnan(rows[-1]).all()) else len(rows)


def _refuse_time_major(name: str, observations: np.ndarray) -> None:
    count, steps = observations.shape[:2]
    flat, rows = observations.reshape(count * steps, *observations.shape[2:]), np.arange((count - 1) * steps)
    if count > 1 and motion.typical_step(flat, rows, rows + steps) < 0.5 * motion.typical_step(flat, rows):
        raise UserError(
            f"{name}: array 'observations' has shape {observations.shape}, and is smoother along its first axis than "
            'along its second. If it is (steps, environments, size), swap those two axes in every array. If it is '
            "(episodes, steps, size), set 'terminals' in each episode's last step."
        )
