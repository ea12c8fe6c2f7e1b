"""Refuse data that is well formed, but would train a wrong policy."""

import re
from typing import Any

import numpy as np

from utils.data import motion
from utils.data.dataset import Dataset
from utils.data.order import refuse_interleaved
from utils.errors import UserError

PLACEHOLDER = re.compile(r'99+(\.9+)?|3276[78]|65535|214748\d{4}|429496\d{4}|1e\+\d+|.*e\+[23]\d')
SEARCHED_ROWS = 50_000  # Unmarked resets are looked for in this many rows from the start.


def refuse_faults(dataset: Dataset) -> None:
    lengths = dataset.lengths
    _refuse_short_episodes(dataset)
    _refuse_sentinels(dataset)
    refuse_interleaved(dataset.name, dataset.observations, lengths.max())
    # If most episodes have the greatest length, then the time limit is marked and the flags are in their places.
    if (lengths == lengths.max()).sum() < max(len(lengths) / 2, 2):
        _refuse_shuffled(dataset)
        _refuse_unmarked_time_limit(dataset)


def _refuse_short_episodes(dataset: Dataset) -> None:
    pairs = dataset.lengths == 2
    if pairs.sum() > 0.5 * (dataset.lengths - 1).sum():
        raise UserError(
            f"{dataset.name}: array 'terminals' cuts the data into episodes of two rows, as in row "
            f'{dataset.last_rows[pairs][0]}. Goals are later states of an episode, and these have none. Store whole '
            "episodes, or one row per transition with its 'next_observations'."
        )


def _refuse_sentinels(dataset: Dataset) -> None:
    tables: dict[str, Any] = (
        {} if dataset.pixels else {'observations': (dataset.observations, dataset.observation_range, True)}
    )
    if dataset.actions.ndim == 2:
        tables['actions'] = dataset.actions, dataset.action_range(), dataset.starts_transition
    for key, (table, extremes, used) in tables.items():
        sample = table[dataset.sampled_rows]
        for column, pair in enumerate(np.transpose(extremes).astype(np.float32)):
            # Only a value that stands out in the sample can stand out among all rows.
            for value in (x for x in pair if _is_sentinel(x, sample[:, column], pair)):
                values, where = table[:, column], np.broadcast_to(used, len(table))
                if _is_sentinel(value, values[where], pair):
                    raise UserError(
                        f'{dataset.name}: array {key!r} holds {value:g} in row {np.argmax((values == value) & where)}, '
                        f'column {column}, far from all its other values, as if it stood for a missing one. Put the '
                        'real value there, or remove such rows and end the episode before each.'
                    )


def _is_sentinel(value: np.float32, values: np.ndarray, extremes: np.ndarray) -> bool:
    """Whether a gap separates the value from the rest. A heavy tail reaches as far, but leaves no such gap."""
    if np.ptp(extremes.astype(np.float64)) < 50:
        return False
    rest = values[(values != extremes[0]) & (values != extremes[1])].astype(np.float64)
    placeholder = bool(PLACEHOLDER.fullmatch(f'{float(str(abs(value))):.10g}'))
    if not len(rest):
        return placeholder and abs(value) >= 999 and abs(value) == np.abs(extremes).max()
    centre = np.median(rest)
    deviations, distance = np.abs(rest - centre), abs(value - centre)
    reach = deviations.max()
    if placeholder:  # A second placeholder among the rest must not hide this one.
        reach = deviations[(np.abs(rest) != 999) & (np.abs(rest) != 9999)].max(initial=0)
        return bool(distance > max(3 * reach, 50))
    light_tail = reach <= 10 * np.quantile(deviations, 0.9)
    return bool(reach > 0 and distance > max(reach * (100 if light_tail else 10_000), 50))


def _refuse_shuffled(dataset: Dataset) -> None:
    rows = motion.thinned(dataset.sampled_rows, 5000)
    before, after = (motion.features(dataset.observations, x) for x in (rows, rows + 1))
    if len(rows) >= 1000 and after.std(0).any() and motion.explained(after, before, dataset.actions[rows]).max() < 0.02:
        raise UserError(
            f"{dataset.name}: array 'observations' seems shuffled: from row {rows[0]} on, neither a row nor its action "
            "says anything about the next row. Store each episode in order, or add 'next_observations'."
        )


def _refuse_unmarked_time_limit(dataset: Dataset) -> None:
    """Refuse jumps of most columns at a fixed period from each episode's start. Teleports keep no such period."""
    rows = np.flatnonzero(dataset.starts_transition[:SEARCHED_ROWS])
    steps = motion.changes(dataset.observations, *(motion.features(dataset.observations, x) for x in (rows, rows + 1)))
    if not steps.size:
        return
    sizes = np.quantile(steps, 0.5, axis=1, method='lower')
    jumps = rows[sizes > 2.5 * np.quantile(sizes, 0.85)]
    if len(jumps) < 8:
        return
    since_start = jumps - np.append(-1, dataset.last_rows)[np.searchsorted(dataset.last_rows, jumps)]
    period = np.bincount(np.minimum(np.diff(jumps, prepend=-1), since_start)).argmax()
    on_time = since_start % period == 0
    if period >= 8 and on_time.mean() > 0.8:
        raise UserError(
            f"{dataset.name}: array 'observations' jumps after row {jumps[on_time][0]}, and again every {period} rows, "
            "as at a time limit that no flag marks. Add 'timeouts', with 1 in each episode's last row."
        )
