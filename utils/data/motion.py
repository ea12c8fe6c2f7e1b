"""Measure how observations move from row to row, whatever their units. Every measure looks at a sample of the rows."""

import math

import numpy as np

FEATURES = 64  # At most this many columns or pixels stand for an observation.
ANCHORS, MAX_LAG = 48, 1024


def sample(total: int, count: int) -> np.ndarray:
    """At most `count` numbers below `total`, in order. They are random, so that they miss no period in the data."""
    return np.sort(np.random.default_rng(0).choice(total, min(count, total), replace=False))


def thinned(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[sample(len(rows), count)]


def features(observations: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The observations at `rows`, of any shape, as float64 vectors along one more axis."""
    shape = observations.shape[1:]
    columns = np.unravel_index(sample(math.prod(shape), FEATURES), shape)
    return np.asarray(observations[rows[..., None], *columns], np.float64)


def changes(observations: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The absolute differences between two arrays of features, in standard deviations, for each feature that varies."""
    std = features(observations, sample(len(observations), 2000)).std(0)
    return np.abs(after - before)[..., std > 0] / std[std > 0]


def typical_step(observations: np.ndarray, rows: np.ndarray, later_rows: np.ndarray | None = None) -> float:
    """The median distance from each of `rows` to the next row, or to its counterpart in `later_rows`."""
    pairs = thinned(np.stack([rows, rows + 1 if later_rows is None else later_rows], axis=1), 2000)
    distances = changes(observations, *(features(observations, x) for x in pairs.T)).sum(-1)
    return float(np.median(distances)) if len(distances) else 0.0


def distances_by_lag(observations: np.ndarray, targets: np.ndarray, lags: int = MAX_LAG) -> np.ndarray:
    """For each lag from 1, the median distance from `targets[t]` to `observations[t + lag]`."""
    lags = max(min(lags, MAX_LAG, len(observations) // 2), 1)
    rows = sample(len(observations) - lags, ANCHORS)[:, None]
    later = features(observations, rows + np.arange(1, lags + 1))
    return np.median(changes(observations, features(targets, rows), later).sum(-1), axis=0)


def explained(targets: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    """The adjusted R² of a linear regression on `inputs`, for targets of shape (rows,) or (rows, size)."""
    design, targets = np.column_stack(inputs).astype(np.float64), targets - targets.mean(0)
    design = (design - design.mean(0)) / np.where(design.std(0) > 0, design.std(0), 1)
    residuals = targets - design @ np.linalg.lstsq(design, targets)[0]
    unexplained = residuals.var(0) * len(design) / max(len(design) - design.shape[1], 1)
    return np.where(targets.var(0) > 0, 1 - unexplained / np.maximum(targets.var(0), 1e-300), 0)
