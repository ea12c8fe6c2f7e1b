"""Detect events in observations: which task was done, when, and in which context."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from cta.studies.layouts import Layout

TOLERANCE = 0.3  # An object has arrived within this fraction of its travel. OGBench counts a success within 0.25.
REST_SPEED = 0.01  # In fractions of its travel per step. Episodes start with the drawer and the window anywhere.
UNKNOWN = -1  # A change that neither one task nor two at once explain.


@dataclasses.dataclass(frozen=True)
class Events:
    """One entry for each event, in the order of their ends."""

    tasks: np.ndarray  # Indices into the layout's tasks.
    starts: np.ndarray  # The last time step at which the object was near its old end, or at rest.
    ends: np.ndarray  # The first time step at which the change is complete.
    contexts: np.ndarray  # (events, objects): every object's state just before the end.

    def __len__(self) -> int:
        return len(self.tasks)

    def match(self, task: int, context: dict[int, int]) -> np.ndarray:
        """A mask (events,) of those that are this task, with the objects of `context` in its states."""
        return (self.tasks == task) & (self.contexts[:, list(context)] == list(context.values())).all(1)


def detect(layout: Layout, observations: np.ndarray, last_rows: np.ndarray | None = None) -> Events:
    """The events in observations (T, size). An object between its two states keeps the one that it left.

    `last_rows` (episodes,) holds each episode's last time step. Without it, the observations are one episode.
    """
    levels = layout.levels(observations)
    first = np.zeros(len(levels), bool)
    first[0] = True
    if last_rows is not None:
        first[last_rows[:-1] + 1] = True
    settled = (levels <= TOLERANCE) | (levels >= 1 - TOLERANCE) | first[:, None]
    states = np.take_along_axis(levels > 0.5, _latest(settled), axis=0).astype(np.int8)
    rested = _latest(settled | (np.abs(levels - np.roll(levels, 1, axis=0)) < REST_SPEED))
    found = []
    for end in np.flatnonzero((states[1:] != states[:-1]).any(1) & ~first[1:]) + 1:
        changed = np.flatnonzero(states[end] != states[end - 1])
        start = rested[end - 1, changed].min()
        found += [(task, start, end) for task in _explain(layout, states[end - 1].tolist(), set(changed.tolist()))]
    tasks, starts, ends = np.array(found, int).reshape(-1, 3).T
    return Events(tasks, starts, ends, states[ends - 1])


def _latest(marked: np.ndarray) -> np.ndarray:
    """For a mask (T, objects), the latest marked time step at or before each."""
    return np.maximum.accumulate(marked * np.arange(len(marked), dtype=np.int32)[:, None])


def _explain(layout: Layout, before: list[int], changed: set[int]) -> tuple[int, ...]:
    """The task that makes this change, or two tasks, because a gripper can hit two buttons in one step."""
    # Only a task's own objects are checked. A drawer may still slide shut in the step after it was locked.
    flips = {
        number: set(task.flips)
        for number, task in enumerate(layout.tasks)
        if all(task.needs.get(i, before[i]) == before[i] for i in task.flips)
    }
    singles: Iterator[tuple[int, ...]] = ((a,) for a in flips if flips[a] == changed)
    doubles = ((a, b) for a, b in itertools.combinations(flips, 2) if flips[a] ^ flips[b] == changed)
    return next(itertools.chain(singles, doubles), (UNKNOWN,))
