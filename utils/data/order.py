"""Put rows in the order in which they happened, as `next_observations` shows it."""

from typing import Any

import numpy as np

from utils.data import motion
from utils.data.dataset import chunks
from utils.errors import UserError

MOSTLY = 0.8  # An order is accepted if it explains this share of the transitions. The others are unmarked resets.
TOLERANCE = 0.25  # Two readings of one state may differ by this share of a column's mean step.


def follow(name: str, observations: np.ndarray, following: Any, ends: np.ndarray) -> tuple[Any, np.ndarray]:
    """Find the order of the rows from `following`, which holds each row's next observation.

    Returns:
        An index that puts the rows in order, and for each row of the file whether no row continues it.
    """
    breaks = _breaks(observations, following, 1)
    if ends.all() or breaks[:-1][~ends[:-1]].sum() <= (1 - MOSTLY) * (~ends).sum():
        return slice(None), breaks
    row = np.argmax(breaks & ~ends)
    with np.errstate(over='ignore'):
        following = np.asarray(following).astype(observations.dtype).reshape(observations.shape)
    found = _interleaved(observations, following, ends) or _shuffled(observations, following, ends)
    if found:
        order, breaks = found
        steps = np.flatnonzero(~(breaks | ends)[order][:-1])
        # Observations that lie several steps ahead also form chains, but those are less smooth than the file's order.
        before = motion.typical_step(observations, np.flatnonzero(~ends[:-1]))
        if motion.typical_step(observations, order[steps], order[steps + 1]) < before:
            return order, breaks
    raise UserError(
        f"{name}: array 'next_observations' differs in row {row} from row {row + 1} of 'observations', as in many "
        'rows, and does not show a single order for them. Store each episode in order, one after the other. '
        "If they are in order already, remove 'next_observations'."
    )


def refuse_interleaved(name: str, observations: np.ndarray, longest_episode: int) -> None:
    """Refuse rows that are much closer to a later row than to the next one."""
    distances = motion.distances_by_lag(observations, observations, longest_episode // 2)
    if len(observations) < 200 or not 0 < distances.min() < 0.4 * distances[0]:
        return
    lag = np.argmax(distances < 0.4 * distances[0]) + 1
    rows = motion.sample(len(observations) - lag, 2000)
    here, *later = (motion.features(observations, rows + steps) for steps in (0, 1, lag))
    near, far = (motion.changes(observations, here, x).mean(0) for x in later)
    # In ordered rows, some columns may cycle, as in powderworld. The others are then closest in the next row.
    if (far > 1.5 * near).sum() <= max(0.1 * len(near), 1):
        raise UserError(
            f"{name}: array 'observations' continues row 0 in row {lag}, and so on, as if {lag} parallel environments "
            "were interleaved. Store each episode in order, one after the other, or add 'next_observations'."
        )


def _breaks(observations: np.ndarray, following: Any, lag: int) -> np.ndarray:
    """For each row, whether its next observation differs from the observation `lag` rows later."""
    breaks, tolerance = np.ones(len(observations), bool), None
    for start, chunk in chunks(following):
        later = observations[start + lag : start + lag + len(chunk)]
        with np.errstate(over='ignore', invalid='ignore'):
            chunk = chunk[: len(later)].astype(later.dtype, copy=False).reshape(later.shape)
            if tolerance is None:
                steps = np.abs(np.subtract(chunk, observations[: len(chunk)], dtype=np.float32))
                tolerance = TOLERANCE * np.nan_to_num(steps, posinf=0).sum(0) / max(len(steps), 1)
            axes = tuple(range(1, later.ndim))
            differs = (chunk != later).any(axes)
            gaps = np.abs(np.subtract(chunk[differs], later[differs], dtype=np.float32))
        differs[differs] = ~(gaps <= tolerance).all(axes)
        breaks[start : start + len(later)] = differs
    return breaks


def _interleaved(observations: np.ndarray, following: np.ndarray, ends: np.ndarray) -> tuple[Any, np.ndarray] | None:
    """The order of rows that a fixed number of parallel environments wrote in turn."""
    lag = int(motion.distances_by_lag(observations, np.nan_to_num(following)).argmin()) + 1
    breaks = _breaks(observations, following, lag)
    if breaks[:-lag][~ends[:-lag]].sum() > (1 - MOSTLY) * (~ends[:-lag]).sum():
        return None
    return np.argsort(np.arange(len(ends)) % lag, kind='stable'), breaks


def _shuffled(observations: np.ndarray, following: np.ndarray, ends: np.ndarray) -> tuple[Any, np.ndarray] | None:
    """The order of rows in any arrangement, provided that no next observation occurs in more than one row."""
    rows = len(ends)
    both = np.concatenate([observations, following]).reshape(2 * rows, -1)
    states, next_states = np.unique(both.view(f'V{both[0].nbytes}').ravel(), return_inverse=True)[1].reshape(2, rows)
    counts, row_of = np.bincount(states, minlength=2 * rows), np.full(2 * rows, -1)
    row_of[states] = np.arange(rows)
    successors = np.where(ends, -1, row_of[next_states])
    linked = successors >= 0
    predecessors = np.bincount(successors[linked], minlength=rows)
    if linked.sum() < MOSTLY * (~ends).sum() or (counts[next_states[linked]] > 1).any() or predecessors.max() > 1:
        return None
    # All episodes are walked together, one time step after the other. A row that is never reached lies on a cycle.
    current = np.flatnonzero(predecessors == 0)
    visited, episodes = [current], [current]
    while (going_on := linked[current]).any():
        current = successors[current[going_on]]
        visited.append(current)
        episodes.append(episodes[-1][going_on])
    order = np.concatenate(visited)[np.argsort(np.concatenate(episodes), kind='stable')]
    return (order, ~linked) if len(order) == rows else None
