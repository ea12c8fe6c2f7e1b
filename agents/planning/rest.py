"""Which columns of a dataset rest, how noisy their sensors are, and when all of them are still."""

import numpy as np

from agents.planning.skill_set import SkillSet
from utils.data.dataset import Dataset, chunks
from utils.data.motion import explained

WINDOW = 10  # Steps over which a column must be still to count as resting.
RESOLUTION = 0.01  # Even without noise, a step of less than this many standard deviations is no motion.
FINE = 0.05  # Values this few standard deviations apart are a sensor's rounding, and not the places of a grid.
NOISE_BOUND = 6  # Two readings of a still sensor differ by this many of its standard deviations once in 45,000 steps.


def find_rest(dataset: Dataset) -> SkillSet:
    """Each column's `std` and `tolerance`, and whether it is `resting`."""
    states, steps, std = dataset.observations, dataset.sampled_rows, dataset.moments()[1]
    varies, std = std > 0, np.where(std > 0, std, 1)
    starts = steps[steps + WINDOW + 2 <= dataset.episode_ends(steps)]
    actions = dataset.actions[[starts + WINDOW, starts + WINDOW + 1]]
    actions = np.hstack(actions[..., None] == np.unique(actions) if actions.ndim == 2 else actions)
    found = SkillSet(std=std, tolerance=RESOLUTION * std, resting=~varies)
    for column in np.flatnonzero(varies & (len(starts) > 0)):
        windows = states[starts[:, None] + np.arange(WINDOW + 3), column]
        found.tolerance[column] = max(found.tolerance[column], NOISE_BOUND * _sensor_noise(windows, std[column]))
        found.resting[column] = _rests(windows, actions, found.tolerance[column])
    return with_timing(dataset, found)


def with_timing(dataset: Dataset, rest: SkillSet) -> SkillSet:
    """`rest` with its `periods`, the `home` pose, and the times that follow from how long a typical rest lasts."""
    states, steps, found = dataset.observations, dataset.sampled_rows, SkillSet(**vars(rest))
    still = steps[~found.in_motion(states[steps], states[steps + 1])]
    found.home = np.median(states[still if len(still) else steps], axis=0)

    found.periods = rest_periods(dataset, found)
    lengths = np.diff(found.periods, axis=0)[0]
    typical = np.quantile(lengths, 0.5, weights=lengths, method='inverted_cdf') if len(lengths) else 0
    found.settle_steps = found.open_loop_steps = max(round(typical / 8), _pause_steps(dataset), 1)
    found.back_off_steps = max(round(typical / 2), 1)
    return found


def settled(periods: np.ndarray, steps: int) -> np.ndarray:
    """The time steps at which everything has just been still for so many steps, after a motion."""
    first, last = periods
    return np.asarray((first + steps)[first + steps <= last])


def rest_periods(dataset: Dataset, found: SkillSet) -> np.ndarray:
    """The first and the last time step (2, any) of each rest that follows a motion in its episode."""
    states = dataset.observations
    moving = [found.in_motion(states[start : start + len(after)], after) for start, after in chunks(states[1:])]
    first = np.flatnonzero(np.concatenate(moving) & dataset.starts_transition[:-1]) + 1
    last = np.minimum(np.append(first[1:] - 1, len(states)), dataset.episode_ends(first))
    return np.array([first, last])[:, last > first]


def _pause_steps(dataset: Dataset) -> int:
    """How long the actions pause, at the most. A pause ends no skill, and a clone that looks again in it stalls."""
    if dataset.actions.ndim == 1:
        return 0
    sizes = np.linalg.norm(dataset.actions, axis=1)
    idle = np.pad(sizes < np.quantile(sizes, 0.9) / 4, 1)
    lengths = np.diff(np.flatnonzero(np.diff(idle)))[::2]
    return int(np.quantile(lengths, 0.9)) if len(lengths) else 0


def _sensor_noise(windows: np.ndarray, std: float) -> float:
    """The standard deviation of a reading, from the middle step of the twentieth of windows that are stillest.

    That step has no say in which windows are stillest, or the choice would make the noise look smaller than it is.
    """
    middle = WINDOW // 2
    spread = np.ptp(np.delete(windows, [middle, middle + 1], axis=1), axis=1)
    stillest = windows[spread <= np.quantile(spread, 0.05)]
    noise = np.median(np.abs(stillest[:, middle + 1] - stillest[:, middle])) / (0.6745 * 2**0.5)
    # A sensor that rounds finely flickers by a few of its units, even though most of its readings repeat.
    unit = np.diff(np.unique(windows[:, 0])).min(initial=std)
    return float(max(noise, 0.6 * unit * (unit < FINE * std)))


def _rests(windows: np.ndarray, actions: np.ndarray, tolerance: float) -> bool:
    """A resting column is either still or clearly moving, and the actions alone do not say when it starts to move.

    An arm's column fails one test or the other: it slows down by degrees, or else it obeys the actions at any time.
    """
    spread = np.ptp(windows[:, : WINDOW + 1], axis=1)
    still = spread <= tolerance
    if still.mean() < 0.05 or still.sum() < 0.5 * (spread <= 10 * tolerance).sum():
        return False
    change = windows[still, -1] - windows[still, WINDOW]
    bound = max(np.quantile(np.abs(change), 0.99), tolerance)  # A rare jump must not decide.
    return bool(explained(change.clip(-bound, bound).astype(float), actions[still]) <= 0.4)
