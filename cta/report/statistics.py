"""Summaries over seeds and datasets, after Agarwal et al. (2021). A sample is one dataset's scores, one per seed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 2000
Samples = Sequence[Sequence[float]]


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%. One seed says nothing of the spread, so it gives none.

    def __str__(self) -> str:
        return f'{self.value:.1f}' + (' [{:.1f}, {:.1f}]'.format(*self.interval) if self.interval else '')


def sample_std(scores: Sequence[float]) -> float | None:
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else None


def mean_and_std(scores: Sequence[float]) -> str:
    std = sample_std(scores)
    return f'{np.mean(scores):.1f}' + ('' if std is None else f' ± {std:.1f}')


def interquartile_mean(samples: Samples) -> Estimate:
    """The mean of the middle half of all runs."""
    return _estimate(samples, lambda *x, axis: stats.trim_mean(np.concatenate(x, axis), 0.25, axis))


def improvement(ours: Samples, theirs: Samples) -> Estimate | None:
    """The probability, in percent, that a run of ours beats one of theirs on a random dataset. A tie counts half.

    It is None unless every sample has at least two seeds.
    """

    def probability(*x: np.ndarray, axis: int) -> np.ndarray:
        pairs = zip(x[: len(ours)], x[len(ours) :], strict=True)
        return 50 + 50 * np.mean([np.sign(a[..., :, None] - b[..., None, :]).mean((-2, -1)) for a, b in pairs], 0)

    return _estimate([*ours, *theirs], probability) if min(map(len, [*ours, *theirs]), default=0) > 1 else None


def _estimate(samples: Samples, statistic: Callable[..., np.ndarray]) -> Estimate:
    """SciPy resamples each sample on its own, which is the stratified bootstrap."""
    arrays = [np.sort(sample) for sample in samples]
    value = float(statistic(*arrays, axis=-1))
    if min(map(len, arrays)) < 2:
        return Estimate(value, None)
    result = stats.bootstrap(arrays, statistic, n_resamples=RESAMPLES, batch=500, method='percentile', rng=0)
    return Estimate(value, (float(result.confidence_interval.low), float(result.confidence_interval.high)))
