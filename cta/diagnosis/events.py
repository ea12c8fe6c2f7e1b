"""What happens in an episode, as a list of events in words."""

from typing import NamedTuple

import numpy as np

from cta.diagnosis.objects import Object, Objects
from cta.studies.events import UNKNOWN, detect

REST_STEPS = 5  # A cube rests once it has stayed within a tenth of its tolerance for this long.


class Event(NamedTuple):
    step: int
    name: str
    detail: str = ''


def events_in(objects: Objects, states: np.ndarray) -> list[Event] | None:
    """The events in states (T, size), in order, or None for an environment that has no such thing."""
    if not objects.layout and not objects.has_gripper:
        return None
    found = []
    if objects.layout:
        detected = detect(objects.layout, states)
        for task, end in zip(detected.tasks, detected.ends.tolist(), strict=True):
            found.append(
                Event(end, 'change several objects at once' if task == UNKNOWN else objects.layout.tasks[task].name)
            )
    for item in objects.items:
        if item.name.startswith('cube'):
            # Scene has an event of its own for a cube that goes into the drawer.
            found += [move for move in _moves(item, states) if not move.detail.endswith('drawer')]
    return sorted(found)


def _moves(cube: Object, states: np.ndarray) -> list[Event]:
    later = states[np.minimum(np.arange(len(states)) + REST_STEPS, len(states) - 1)]
    moves, last = [], 0
    for step in np.flatnonzero(cube.gap(states, later) < cube.tolerance / 10).tolist():
        if cube.differs(states[step], states[last]):
            moves.append(Event(step, f'move {cube.name}', f'now {cube.describe(states[step])}'))
            last = step
    return moves
