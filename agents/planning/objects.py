"""Find the objects among a dataset's resting columns. An object column keeps its value until a skill sets another."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from agents.planning.rest import settled
from agents.planning.skill_set import SkillSet
from utils.data.dataset import Dataset

INVOLVED = 0.05  # A segment involves a column that ranges over more standard deviations than this, and than its noise.
MIN_CHANGE = 0.3  # A change of fewer standard deviations is no outcome.
MIN_COUNT = 5  # What happens less often than this is not learned from.
FOLLOWS = 0.6  # One column follows another if their changes correlate by more than this.


def starts(dataset: Dataset, last: np.ndarray) -> np.ndarray:
    """A segment starts where the one before it ends, or else where its episode starts."""
    episode_starts = dataset.first_rows[np.searchsorted(dataset.last_rows, last)]
    return np.maximum(episode_starts, np.append(0, last)[:-1])


def involved(dataset: Dataset, found: SkillSet, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A mask (segments, D) of the columns that move between the time steps `first` and `last`."""
    states, bounds = dataset.observations, np.column_stack([first, last]).ravel()
    low, high = (extreme(extreme.reduceat(states, bounds)[::2], states[last]) for extreme in (np.minimum, np.maximum))
    return np.asarray(high - low > np.maximum(INVOLVED * found.std, 2 * found.tolerance))


def restless(dataset: Dataset, found: SkillSet) -> np.ndarray:
    """A mask (D,) of the columns that go on moving while the objects are still, as a shaky gripper does."""
    states, steps = dataset.observations, dataset.sampled_rows
    moving = np.abs(states[steps + 1] - states[steps]) > found.tolerance
    still = ~moving[:, found.object_columns].any(1)
    return np.asarray(found.resting & (moving[still].sum(0) > still.sum() / 3))


def find_objects(dataset: Dataset, rest: SkillSet) -> SkillSet | None:
    """`rest` with the object columns: their scales, which are binary, which form one object, and what carries them."""
    if not len(columns := _lasting(dataset, rest)):
        return None
    last = settled(rest.periods, 2 * rest.settle_steps)
    first = starts(dataset, last)
    moved, (before, after) = involved(dataset, rest, first, last), dataset.observations[[first, last]]
    binary, sums = _two_values(np.concatenate([after, dataset.observations[dataset.sampled_rows]]), rest.tolerance)
    carriers, fit = _carriers(dataset, rest, columns)
    fit[0, binary[columns]] = 0
    kept = binary[columns] | ~_always_moves(moved[:, columns], binary[columns] | (fit[0] != 0))
    columns, carriers, fit = columns[kept], carriers[kept], fit[:, kept]

    # Continuous columns are one object if they mostly move together. Binary ones must always flip together.
    binary = binary[columns]
    labels = connected_components(_overlap(moved[:, columns]) > np.where(binary | binary[:, None], 0.99, 0.5))[1]
    same_object = labels == labels[:, None]

    # Of an object that the arm carries, only the columns that follow the arm can be steered. A cube's angle cannot.
    free = [_goes_anywhere(before[moved[:, i], i], after[moved[:, i], i]) for i in columns]
    outcomes = (np.abs(after - before) > MIN_CHANGE * rest.std).sum(0)
    kept = np.where(same_object @ (fit[0] != 0), fit[0] != 0, free & (outcomes > moved.sum(0) / 3)[columns])
    if not kept.any():
        return None
    columns = columns[kept]
    found = SkillSet(**vars(rest), object_columns=columns, carriers=carriers[kept], carry_fit=fit[:, kept])
    found.object_mean, found.object_std = after.mean(0)[columns], np.maximum(after.std(0), rest.std / 4)[columns]
    found.binary, found.same_object = binary[kept], same_object[kept][:, kept]
    found.binary_sum = (sums[columns] - 2 * found.object_mean) / found.object_std
    return found


def _lasting(dataset: Dataset, rest: SkillSet) -> np.ndarray:
    """The resting columns that can stay changed through a long rest, unlike a spring or a velocity."""
    last = settled(rest.periods, rest.back_off_steps)
    first = starts(dataset, last)
    first += np.where(np.isin(first, last), 0, rest.back_off_steps // 2)  # After a reset, things sag into place.
    change = np.abs(dataset.observations[last] - dataset.observations[first])
    outcomes = (change > np.maximum(MIN_CHANGE * rest.std, 2 * rest.tolerance)).sum(0)
    needed = np.maximum(MIN_COUNT, 0.02 * involved(dataset, rest, first, last).sum(0))
    return np.flatnonzero(rest.resting & (outcomes >= needed))


def _two_values(states: np.ndarray, tolerance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each column is always at one of two values, up to its noise, and the sum of those two."""
    upper = 2 * states > states.min(0) + states.max(0)
    low, high = (np.where(side, states, 0).sum(0, float) / side.sum(0).clip(1) for side in (~upper, upper))
    return (np.abs(states - np.where(upper, high, low)) <= tolerance).mean(0) > 0.999, low + high


def _overlap(moved: np.ndarray) -> np.ndarray:
    """For each two columns, the share of the segments that involve either in which both move."""
    both = moved.T.astype(float) @ moved
    return np.asarray(both / (both.diagonal() + both.diagonal()[:, None] - both))


def _always_moves(moved: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Among several objects, a column that moves with each of them is a sensor of the arm's, such as that of touch.

    `sure` is a mask of the columns that may stand for those objects.
    """
    follows = moved.T.astype(float) @ moved > 0.5 * moved.sum(0)  # [i, j]: where j moves, i mostly does too.
    several = (~follows & ~follows.T)[sure][:, sure].any()
    return np.asarray(several & follows[:, sure].all(1))


def _goes_anywhere(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a column's value after a change depends little on that before, unlike that of a drifting angle."""
    unrelated = np.random.default_rng(0).permutation(before)
    return bool(np.abs(after - before).mean() > 0.5 * np.abs(after - unrelated).mean())


def _carriers(dataset: Dataset, rest: SkillSet, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `columns`, the arm's column that it follows while it moves, and the slope and intercept."""
    states, arm = dataset.observations[dataset.sampled_rows], np.flatnonzero(~rest.resting)
    steps, carriers = dataset.observations[dataset.sampled_rows + 1] - states, np.zeros(len(columns), int)
    fit = np.zeros((2, len(columns)))
    for i, column in enumerate(columns):
        speeds = np.abs(steps[:, column])
        moving = speeds > rest.tolerance[column]
        if len(arm) == 0 or moving.sum() < 4 * MIN_COUNT:
            continue
        carried = speeds >= np.median(speeds[moving])  # Slower steps are mostly jostling.
        with np.errstate(invalid='ignore', divide='ignore'):  # A column that is constant here correlates with none.
            ranks = rankdata(steps[carried][:, [*arm, column]], axis=0)
            correlations = np.nan_to_num(np.abs(np.corrcoef(ranks, rowvar=False)[-1, :-1]))
        carriers[i] = arm[correlations.argmax()]
        x, y = states[carried][:, [carriers[i], column]].T.astype(float)
        if correlations.max() > FOLLOWS:
            fit[:, i] = _line(x, y)
    return carriers, fit


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Slope and intercept, with drops and bumps left out. Both are 0 unless x tells much about y."""
    inliers = np.ones(len(y), bool)
    for _ in range(5):
        design = np.column_stack([x - x.mean(), np.ones(len(x))])
        slope, centre = np.linalg.lstsq(design[inliers], y[inliers])[0]
        errors = np.abs(y - design @ [slope, centre])
        inliers = errors <= 3 * np.median(errors)
    useful = np.median(errors) < 0.5 * np.median(np.abs(y - np.median(y)))
    return (slope, centre - slope * x.mean()) if useful else (0, 0)
