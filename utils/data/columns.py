"""Decide for each column of the observations whether to keep it as it is, to rescale it, or to ignore it."""

import numpy as np

from utils.console import say
from utils.data import motion
from utils.data.dataset import Dataset
from utils.data.units import rescaling
from utils.errors import UserError

ORDINARY = 0.05, 10  # The agents' defaults suit a column whose spread lies in this range.
EPOCH = 1e8  # A larger number that never falls is a time since 1970.


def measure_units(dataset: Dataset) -> dict[str, np.ndarray]:
    """The conversion that brings states to the order of 1. It is empty if they are there already."""
    rows, (low, high) = dataset.sampled_rows, dataset.observation_range
    before, after = dataset.precise(rows), dataset.precise(rows + 1)
    (bottom, centre, top), extent = np.quantile(before, [0.01, 0.5, 0.99], axis=0), high - low
    steps, columns = after - before, range(len(extent))
    monotonic = ((steps >= 0).all(0) | (steps <= 0).all(0)) & steps.any(0) & (len(rows) >= 30)
    clocks = np.array([monotonic[j] and _is_clock(dataset, j) for j in columns])
    unit = min(extent[~clocks].max(initial=0), 1)
    constant = ~clocks & [
        _is_constant(before[:, j], after[:, j], dataset.actions[rows], extent[j], unit) for j in columns
    ]
    ignored = clocks | (constant & ((extent > 0) | (np.abs(centre) > ORDINARY[1])))

    coarse = ~clocks & ~constant & (np.spacing(np.abs(centre).astype(np.float32)) > extent / 32)
    for column in set(np.flatnonzero(coarse).tolist()) - dataset.float64_columns.keys():
        raise UserError(
            f"{dataset.name}: array 'observations' holds {before[0, column]:.9g} in row {rows[0]}, column {column}, "
            f'where float32 is too coarse for a range of {extent[column]:g}. Log that array as float64.'
        )
    # Quantiles keep a heavy tail from setting the scale. The extent keeps a rare event from being blown up.
    spread = np.maximum(top - bottom, np.minimum(extent, 1)) / 4
    ordinary = (spread >= ORDINARY[0]) & (spread <= ORDINARY[1]) & (np.abs(centre) <= 1 + 10 * spread)
    rescaled = ~(ordinary | clocks | constant)
    for chosen, what in (
        (clocks, 'count time, and are ignored'),
        (ignored & ~clocks, 'are constant but for rounding, and are ignored'),
        (rescaled, 'are not of the order of 1, and are rescaled'),
    ):
        if chosen.any():
            say(f'Columns {np.flatnonzero(chosen).tolist()} of the observations {what}.')
    if not (rescaled | ignored).any():
        return {}
    return rescaling(np.where(rescaled, centre, 0), ~ignored / np.where(rescaled, spread, 1))


def _is_clock(dataset: Dataset, column: int) -> bool:
    """Whether a column that moves only one way is a time or a step count, and not the place of something that moves."""
    values, rows = dataset.column(column), dataset.sampled_rows
    rows = rows[dataset.starts_transition[rows + 1]]
    if not len(rows):
        return False
    earlier, steps = np.diff([values[rows + i].astype(np.float64) for i in range(3)], axis=0)
    tick, magnitude = steps.mean(), np.abs(values[rows]).max()
    regular = steps.std() <= 0.01 * abs(tick) + np.spacing(magnitude)
    if not regular and motion.explained(steps, earlier, dataset.actions[rows + 1]) > 0.4:
        return False  # It has momentum, or the actions drive it.
    # A clock starts anew in each episode, or runs on through them.
    starts = values[dataset.first_rows].astype(np.float64)
    runs_on = (np.diff(starts) * np.sign(tick) >= -2 * abs(tick)).all()
    runs_on |= np.ptp(starts) > 10 * abs(tick) * dataset.lengths.mean()
    return bool(magnitude > EPOCH or (runs_on and (steps != 0).mean() > 0.9))


def _is_constant(before: np.ndarray, after: np.ndarray, actions: np.ndarray, extent: float, unit: float) -> bool:
    """Whether a column varies by rounding at most. `unit` is the extent of the widest column, up to 1."""
    magnitude = np.abs(before).max()
    if extent <= 2 * np.finfo(np.float32).eps * unit:
        return True
    if extent > 1e-3 * max(magnitude, unit):
        return False
    if extent < min(1e-5 * magnitude, 1e-3) and (len(np.unique(before)) <= 32 or (before == after).all()):
        return True
    # A state in small units or far from the origin follows from the step before it, and jitter does not.
    return bool(after.std() > 0 and motion.explained(after, before, actions) < 0.1)
