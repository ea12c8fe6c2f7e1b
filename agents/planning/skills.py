"""Skill discovery: find the objects in a dataset, cut its episodes into skill segments, and group those into skills.

An object column keeps its value until a skill sets another. A skill segment runs from one rest of all objects to the
next, and a skill is the set of object columns that its segments change. Changes are in a column's standard deviations.
"""

import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans

from utils.data.dataset import Dataset, chunks
from utils.data.sampler import Segments
from utils.errors import UserError

REST, REST_STEPS = 5e-4, 10  # A column rests if, a quarter of the time, it changes by less than this in these steps.
MOTION, SETTLE_STEPS = 0.01, 5  # The objects have settled once no resting column has moved by this for these steps.
INVOLVED = 0.05  # A segment involves a column that ranges further than this.
MIN_CHANGE = 0.3  # A smaller change from one rest to the next does not end a segment.
MAX_CORRELATION = 0.5  # Skills set a column if its values before and after them correlate by less than this.
RARE = 0.1  # A skill that is rarer than this fraction of the commonest is an outlier.
SLOW = 1.3  # So is a segment that takes this many times its skill's median duration.
NEVER = 0.05  # A binary value forbids a skill that starts from it less than this fraction of the expected times.
MAX_SKILLS, MEASURED_STEPS, CLUSTERED_SEGMENTS = 100, 200_000, 2000

# The arrays of a `SkillSet`, each with its key in a checkpoint's `constants`. There are D observation columns, O object
# columns, K skills and C candidates. A candidate is a skill with a target, and is one step of a plan.
STORED = {
    'std': 'spread',  # (D,)
    'resting': 'resting',  # (D,) A mask. The other columns are the arm's.
    'home': 'home',  # (D,) The median state while no object moves.
    'stride': 'stride',  # () The length of a segment where no column rests.
    'object_columns': 'things',  # (O,) Indices into an observation.
    'object_mean': 'thing_centre',  # (O,)
    'object_std': 'thing_scale',  # (O,)
    'binary': 'switches',  # (O,) A mask of the object columns with two values, which a skill can only flip.
    'binary_sum': 'switch_sum',  # (O,) The sum of those two values.
    'continuous': 'movables',  # The indices of the other object columns.
    'masks': 'kinds',  # (K, O) The object columns that each skill changes.
    'durations': 'durations',  # (K,) The median length of its segments.
    'forbidden': 'barred',  # (K, O, 2) Its preconditions: whether a binary column's low, or high, value forbids it.
    'positions': 'bodies',  # (K, any) The padded indices of the continuous columns that it changes.
    'same_type': 'alike',  # (K, K) Whether two skills move different objects with the same number of columns.
    'controller_inputs': 'views',  # (K + 1, any) Padded indices of the columns involved. The last is the arm alone.
    'controller_targets': 'aims',  # (K + 1, D) A mask of the columns whose target the controller is given.
    'candidate_skills': 'move_kinds',  # (C,)
    'candidate_to_goal': 'move_to_goal',  # (C,) Whether the target is the goal's value.
    'candidate_targets': 'move_places',  # (C, O) The target otherwise.
}


class SkillSet(types.SimpleNamespace):
    """What scout measures in a dataset before it trains: the arrays of `STORED`, of NumPy or of JAX."""

    @classmethod
    def load(cls, constant: Callable[[str], Any]) -> 'SkillSet':
        return cls(**{name: constant(key) for name, key in STORED.items()})

    def objects(self, states: Any) -> Any:
        """The standardised object columns (..., O) of states (..., D)."""
        return (states[..., self.object_columns] - self.object_mean) / self.object_std

    def unstandardize(self, objects: Any) -> Any:
        return objects * self.object_std + self.object_mean

    def in_motion(self, states: Any, next_states: Any) -> Any:
        """Whether any resting column differs between two arrays of states (..., D)."""
        return (self.resting & (abs(next_states - states) > MOTION * self.std)).any(-1)


def discover(dataset: Dataset, num_targets: int, stride: int) -> SkillSet:
    """Each skill gets up to `num_targets` typical targets. Where no column rests, a segment is `stride` steps."""
    found = SkillSet(**vars(_find_objects(dataset)), stride=np.array(stride))
    first, last, ranges = _cut(dataset, found)
    masks, labels, counts = np.unique(_involved(ranges, found), axis=0, return_inverse=True, return_counts=True)
    common = np.flatnonzero(counts >= RARE * counts.max())
    if len(common) > MAX_SKILLS:
        raise UserError(
            f'scout takes up to {MAX_SKILLS} skills, and {dataset.name} has {len(common):,}: its objects change in '
            'too many combinations. Use another agent.'
        )
    found.masks, members, arm = masks[common], [labels == skill for skill in common], ~found.resting
    found.durations = np.array([np.median((last - first)[member]) for member in members], np.float32)
    found.object_mean = dataset.observations[last][:, found.object_columns].mean(0)
    before, after = (found.objects(dataset.observations[ends]) for ends in (first, last))

    low, high = after.min(0), after.max(0)
    found.binary, found.binary_sum = ((after == low) | (after == high)).all(0) & found.resting.any(), low + high
    values = np.stack([before == low, before == high], axis=-1)
    expected = np.array([member.sum() * values.mean(0) for member in members])
    found.forbidden = (np.array([values[x].sum(0) for x in members]) < NEVER * expected - 1) & found.binary[:, None]

    moved = found.masks & ~found.binary
    found.continuous, found.positions = np.flatnonzero(~found.binary), _pack(moved)
    found.same_type = (moved.sum(1) == moved.sum(1)[:, None]) & ~(moved @ moved.T) & moved.any(1)
    found.controller_inputs = _pack(np.array([*(arm | ((ranges[x] > MOTION).mean(0) > 0.5) for x in members), arm]))
    found.controller_targets = np.array([*np.zeros((len(members), len(arm)), bool), arm])
    found.controller_targets[:-1, found.object_columns] = found.masks
    candidates = zip(*_candidates(moved, [after[member] for member in members], num_targets), strict=True)
    found.candidate_skills, found.candidate_to_goal, found.candidate_targets = map(np.array, candidates)
    return found


def segments(dataset: Dataset, found: SkillSet) -> Segments:
    """Each segment with its skill. Outliers, and the steps after an episode's last segment, have the label -1."""
    first, last, ranges = _cut(dataset, found)
    known = {mask.tobytes(): skill for skill, mask in enumerate(found.masks)}
    skills = np.array([known.get(mask.tobytes(), -1) for mask in _involved(ranges, found)], int)
    ends = np.union1d(last, dataset.last_rows)
    labels = np.full(len(ends), -1, np.int32)
    labels[np.searchsorted(ends, last)] = np.where(last - first > SLOW * found.durations[skills], -1, skills)
    return Segments(_starts(dataset, ends).astype(np.int32), ends.astype(np.int32), labels)


def _find_objects(dataset: Dataset) -> SkillSet:
    """Object columns are the resting columns that skills set, unlike a spring or a drifting angle. Or else all."""
    states, std = dataset.observations, dataset.moments()[1]
    steps = np.flatnonzero(dataset.starts_transition)
    steps = steps[:: -(-len(steps) // MEASURED_STEPS)]
    later = np.minimum(steps + REST_STEPS, dataset.episode_ends(steps))
    resting = np.quantile(np.abs(states[later] - states[steps]), 0.25, axis=0) < REST * std
    std = np.where(std > 0, std, 1)
    found = SkillSet(resting=resting, std=std)
    still = steps[~found.in_motion(states[steps], states[steps + 1])]
    found.home = np.median(states[still if len(still) else steps], axis=0)

    if len(last := _settled_steps(dataset, found)):
        first, scale = _starts(dataset, last), states[last].std(0)
        involved = resting & (_ranges(states, first, last) > INVOLVED * std)
        patterns, labels, counts = np.unique(involved, axis=0, return_inverse=True, return_counts=True)

        def is_set(column: np.integer) -> bool:
            usual = labels == (counts * patterns[:, column]).argmax()
            before, after = states[first[usual], column], states[last[usual], column]
            large = np.quantile(np.abs(after - before), 0.95) > max(INVOLVED * std[column], MIN_CHANGE * scale[column])
            return large and np.square(after - before).mean() > (1 - MAX_CORRELATION) * (before.var() + after.var())

        if columns := list(filter(is_set, np.flatnonzero(resting & (scale > INVOLVED * std)))):
            return SkillSet(**vars(found), object_columns=np.array(columns), object_std=scale[columns])
    found.resting, found.object_columns, found.object_std = np.zeros_like(resting), np.arange(len(std)), std
    return found


def _settled_steps(dataset: Dataset, found: SkillSet) -> np.ndarray:
    states = dataset.observations
    moving = [found.in_motion(states[start : start + len(after)], after) for start, after in chunks(states[1:])]
    steps = np.flatnonzero(np.concatenate(moving) & dataset.starts_transition[:-1]) + 1
    ends = dataset.episode_ends(steps)
    return steps[steps + SETTLE_STEPS < np.minimum(np.append(steps[1:], len(states)), ends + 1)] + SETTLE_STEPS


def _cut(dataset: Dataset, found: SkillSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's first and last time step (N,), and how far each column ranges between them (N, D)."""
    states = dataset.observations
    if found.resting.any():
        last = _settled_steps(dataset, found)
        change = np.abs(states[last] - states[_starts(dataset, last)])[:, found.object_columns]
        last = last[(change > MIN_CHANGE * found.object_std).any(1)]
    else:
        strides = np.arange(found.stride, len(states), found.stride)
        last = np.union1d(strides[dataset.starts_transition[strides - 1]], dataset.last_rows)
    first = _starts(dataset, last)
    return first, last, _ranges(states, first, last) / found.std


def _starts(dataset: Dataset, last: np.ndarray) -> np.ndarray:
    """A segment starts where the one before it ends, or else where its episode starts."""
    starts = np.append(0, dataset.last_rows + 1)[np.searchsorted(dataset.last_rows, last)]
    return np.maximum(starts, np.append(0, last)[:-1])


def _ranges(states: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    ranges = [np.ptp(states[start : end + 1], axis=0) for start, end in zip(first, last, strict=True)]
    return np.reshape(ranges, (-1, states.shape[1]))


def _involved(ranges: np.ndarray, found: SkillSet) -> np.ndarray:
    return (ranges[:, found.object_columns] > INVOLVED) | ~found.resting.any()


def _pack(masks: np.ndarray) -> np.ndarray:
    """The indices of each mask's true entries, padded with an index past the last."""
    size = masks.shape[1]
    return np.sort(np.where(masks, np.arange(size), size), axis=1)[:, : masks.sum(1).max()]


def _candidates(moved: np.ndarray, outcomes: list[np.ndarray], num_targets: int) -> Iterator[tuple[int, bool, Any]]:
    """Each skill with the goal as its target, and with the outcomes in the data that are nearest to k-means centres."""
    for skill, seen in enumerate(outcomes):
        yield skill, True, seen[0]
        if moved[skill].any():
            sample = seen[:: -(-len(seen) // CLUSTERED_SEGMENTS)] * moved[skill]
            for centre in kmeans(sample, min(num_targets, len(sample)), iter=3, rng=0)[0]:
                yield skill, False, sample[np.square(sample - centre).sum(1).argmin()]
