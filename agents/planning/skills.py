"""Skill discovery: cut a dataset's episodes into skill segments, and group those into skills.

A skill segment runs from one rest of all objects to the next, and a skill is the set of objects that its segments
change. Where nothing rests there is one skill: it changes the goal's columns for a while, and follows a route.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from agents.planning.objects import MIN_CHANGE, MIN_COUNT, find_objects, involved, restless, starts
from agents.planning.recovery import find_back_off
from agents.planning.rest import find_rest, rest_periods, settled, with_timing
from agents.planning.routes import find_routes
from agents.planning.skill_set import SkillSet
from utils.data.dataset import Dataset
from utils.data.sampler import Segments
from utils.errors import UserError

RARE = 0.003  # A smaller share of the segments makes no skill.
SLOW = 1.3  # A segment that takes this many times its skill's median began with something else. Only its end is kept.
NEVER = 0.05  # A binary value forbids a skill that starts from it less than this fraction of the expected times.
GOAL_TOLERANCE = 0.15  # In standard deviations.
MAX_SKILLS, CLUSTERED_SEGMENTS, ROUTED_STEPS = 100, 2000, 300_000


def discover(dataset: Dataset, num_targets: int, stride: int, goal_columns: Sequence[int] | None = None) -> SkillSet:
    """Each skill gets up to `num_targets` typical targets. Where nothing rests, a segment is `stride` steps."""
    rest, columns = find_rest(dataset), np.array(goal_columns or range(dataset.observations.shape[1]))
    found = find_objects(dataset, rest)
    if found and (shaky := restless(dataset, found)).any():  # Left among the resting, they would merge segments.
        rest.resting &= ~shaky
        found = find_objects(dataset, with_timing(dataset, rest))
    if found and np.isin(columns, found.object_columns).any():
        found.goal_tolerance, found.stride = GOAL_TOLERANCE, stride
        found.cells, found.waypoints = np.zeros((1, len(found.binary))), np.full((1, 1), -1)
    else:
        found, num_targets = _without_objects(dataset, rest, columns, stride), 0
    first, last = _cut(dataset, found, found.periods)
    before, after = found.objects(dataset.observations[[first, last]])
    moved = involved(dataset, found, first, last) | ~found.resting.any()
    members, found.masks = _group(found, after - before, moved[:, found.object_columns], dataset.name)

    found.durations = np.array([np.median((last - first)[member]) for member in members])
    found.time_limits, found.patience = 2 * found.durations, found.settle_steps + found.back_off_steps
    find_back_off(dataset, found)
    values = np.stack([2 * before < found.binary_sum, 2 * before > found.binary_sum], axis=-1)
    expected = np.array([member.sum() * values.mean(0) for member in members])
    found.forbidden = (np.array([values[x].sum(0) for x in members]) < NEVER * expected - 1) & found.binary[:, None]

    _compare_objects(dataset, found, after)
    _choose_controller_inputs(found, np.array([moved[member].mean(0) > 0.5 for member in members]))
    outcomes = [after[member] for member in members]
    candidates = zip(*_candidates(found.masks & ~found.binary, outcomes, num_targets), strict=True)
    found.candidate_skills, found.candidate_to_goal, found.candidate_targets = map(np.array, candidates)
    return found


def segments(dataset: Dataset, found: SkillSet) -> Segments:
    """Each segment with its skill. Accidents, and steps that lead to no outcome soon, have the label -1."""
    first, last = _cut(dataset, found, rest_periods(dataset, found))
    before, after = found.objects(dataset.observations[[first, last]])
    known = {pattern.tobytes(): skill for skill, pattern in enumerate(found.masks @ found.same_object)}
    skills = np.array([known.get(pattern.tobytes(), -1) for pattern in _patterns(found, after - before)], int)
    slow = (last - first > SLOW * found.durations[skills]) & (skills >= 0)
    begins = last - np.ceil(found.durations[skills] / 2).astype(int)
    ends = np.unique(np.concatenate([last, dataset.last_rows, begins[slow]]))
    labels = np.full(len(ends), -1, np.int32)
    labels[np.searchsorted(ends, last)] = skills
    return Segments(starts(dataset, ends).astype(np.int32), ends.astype(np.int32), labels)


def _without_objects(dataset: Dataset, rest: SkillSet, columns: np.ndarray, stride: int) -> SkillSet:
    """The goal's columns stand in for one object. Each is measured by how far it typically gets in a segment."""
    states, steps, size = dataset.observations, dataset.sampled_rows, len(columns)
    found = SkillSet(**vars(rest), object_columns=columns, stride=stride, goal_tolerance=0.0)
    found.open_loop_steps = 1
    found.resting, found.object_mean = np.zeros_like(rest.resting), states[steps][:, columns].mean(0)
    travel = np.abs(states[np.minimum(steps + stride, dataset.episode_ends(steps))] - states[steps]).mean(0)
    found.object_std = np.maximum(travel, rest.tolerance)[columns]
    found.binary, found.binary_sum, found.same_object = (
        np.zeros(size, bool),
        np.zeros(size),
        np.ones((size, size), bool),
    )
    found.carriers, found.carry_fit = np.zeros(size, int), np.zeros((2, size))
    steps = np.flatnonzero(dataset.starts_transition)
    steps = steps[:: -(-len(steps) // ROUTED_STEPS)]
    before, after = found.objects(states[[steps, steps + 1]])
    found.cells, found.waypoints = find_routes(before, after, reach=size**0.5 / 2)
    return found


def _cut(dataset: Dataset, found: SkillSet, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's first and last time step."""
    states = dataset.observations
    if not found.resting.any():
        strides = np.arange(found.stride, len(states), found.stride)
        last = np.union1d(strides[dataset.starts_transition[strides - 1]], dataset.last_rows)
        return starts(dataset, last), last
    last = settled(periods, found.settle_steps)
    change = np.abs(found.objects(states[last]) - found.objects(states[starts(dataset, last)]))
    last = last[(change > MIN_CHANGE).any(1)]
    return starts(dataset, last), last


def _patterns(found: SkillSet, changes: np.ndarray) -> np.ndarray:
    """For each segment, a mask (O,) of all the columns of the objects that it changes."""
    return np.asarray(((np.abs(changes) > MIN_CHANGE) | ~found.resting.any()) @ found.same_object)


def _group(found: SkillSet, changes: np.ndarray, moved: np.ndarray, name: str) -> tuple[list[np.ndarray], np.ndarray]:
    """For each skill, a mask of its segments and one of the object columns that it changes. The commonest is first.

    Two commoner changes at once are an accident, as when one cube knocks another. They are a skill only if one object
    takes the other along, as a drawer does its contents.
    """
    patterns, seen, labels, counts = np.unique(_patterns(found, changes), True, True, True, axis=0)
    order = np.lexsort((seen, -counts))[: (counts >= max(min(MIN_COUNT, len(labels)), RARE * len(labels))).sum()]
    members, masks = [], []
    for rank, pattern in enumerate(order):
        commoner, member = patterns[order[:rank]], labels == pattern
        first, second = commoner[:, None], commoner[None]
        combined = (((first ^ second) == patterns[pattern]) & ~(first & second & ~found.binary)).all(-1).any()
        mask = moved[member].mean(0) > 0.5
        if not found.same_object[mask][:, mask].all():  # What is taken along changes in some columns, and is jostled.
            mask &= (np.abs(changes[member]) > MIN_CHANGE).mean(0) > 0.5
        regular = (mask @ found.same_object == patterns[pattern]).all()
        if regular and (not combined or _move_as_one(found, changes[member], patterns[pattern])):
            members.append(member)
            masks.append(mask)
    if not 0 < len(members) <= MAX_SKILLS:
        raise UserError(
            f'scout takes up to {MAX_SKILLS} skills, each seen at least {MIN_COUNT} times. The objects of {name} '
            f'change in {len(patterns):,} combinations, in {len(labels):,} segments. Use more data, or another agent.'
        )
    return members, np.array(masks)


def _move_as_one(found: SkillSet, changes: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the objects of these columns change in a fixed ratio, in most of the segments and in more than a few."""
    if found.binary[columns].any():
        return False
    large = np.ma.masked_inside(changes[:, columns], -MIN_CHANGE, MIN_CHANGE)
    ratios = large[:, :, None] / large[:, None]
    regular = (np.abs(ratios / np.ma.median(ratios, axis=0) - 1) < 1 / 3).filled(False)
    linked = (regular.sum(0) >= max(len(changes) / 2, 2 * MIN_COUNT)) | found.same_object[columns][:, columns]
    return bool(connected_components(linked)[0] == 1)


def _compare_objects(dataset: Dataset, found: SkillSet, outcomes: np.ndarray) -> None:
    """Set which objects are of one type, and put their positions in common units, whatever those of their columns.

    A position is where the arm would be if it carried the object. Its unit is the distance at which two objects touch.
    """
    (slope, intercept), steps = found.carry_fit, dataset.sampled_rows
    carriers, moved = np.where(slope != 0, found.carriers, -1), found.masks & ~found.binary
    found.continuous = np.flatnonzero(~found.binary)
    found.positions = _pack(moved & found.resting.any(), carriers)
    types = np.append(carriers, -2)[found.positions]
    found.same_type = (types == types[:, None]).all(-1) & ~(moved @ moved.T) & moved.any(1)

    speeds = np.abs(np.diff(dataset.observations[[steps, steps + 1]][..., found.carriers], axis=0)[0])
    unit = slope * np.maximum(np.quantile(speeds, 0.99, axis=0), found.tolerance[found.carriers])
    fit = np.array([found.object_std, found.object_mean - intercept]) / np.where(slope != 0, unit, 1)
    fit = np.where(slope != 0, fit, [[1], [0]])
    sample = outcomes[:: -(-len(outcomes) // CLUSTERED_SEGMENTS)]
    positions = np.pad(sample * fit[0] + fit[1], ((0, 0), (0, 1)))[:, found.positions]
    distances = [np.linalg.norm(positions[:, i] - positions[:, j], axis=1) for i, j in np.argwhere(found.same_type)]
    found.position_fit = fit / (np.quantile(distances, 0.01) or 1 if distances else 1)


def _choose_controller_inputs(found: SkillSet, usual: np.ndarray) -> None:
    """The arm's columns, then those that a skill usually involves, in an order that objects of one type share."""
    arm, size = ~found.resting, len(found.resting)
    order = np.where(arm, -2, size)
    order[found.object_columns] = np.where(found.carry_fit[0] != 0, found.carriers, -1) if found.resting.any() else -2
    found.controller_inputs = _pack(np.array([*(arm | usual), arm]), order)
    found.controller_targets = np.array([*np.zeros_like(usual), arm])
    found.controller_targets[:-1, found.object_columns] = found.masks


def _pack(masks: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The indices of each mask's true entries in the order of their keys, padded with an index past the last."""
    order = np.argsort(np.where(masks, keys, np.inf), axis=1, kind='stable')[:, : masks.sum(1).max()]
    return np.where(np.take_along_axis(masks, order, axis=1), order, masks.shape[1])


def _candidates(moved: np.ndarray, outcomes: list[np.ndarray], num_targets: int) -> Iterator[tuple[int, bool, Any]]:
    """Each skill with the goal as its target, and with the most typical outcome in each of a few k-means clusters."""
    for skill, seen in enumerate(outcomes):
        yield skill, True, seen[0]
        if num_targets and moved[skill].any():
            sample = seen[:: -(-len(seen) // CLUSTERED_SEGMENTS)] * moved[skill]
            clusters = vq(sample, kmeans(sample, min(num_targets, len(sample)), iter=3, rng=0)[0])[0]
            for cluster in np.unique(clusters):
                points = sample[clusters == cluster]
                yield skill, False, points[np.quantile(cdist(points, points), 0.25, axis=1).argmin()]
