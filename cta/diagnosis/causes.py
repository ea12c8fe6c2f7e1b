"""Why a failure's objects miss their goals. A blocked object is traced back to the one that blocks it."""

import collections
import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cta.diagnosis.objects import Object, Objects
from cta.diagnosis.rollouts import Rollout
from cta.diagnosis.words import joined
from cta.studies.layouts import Layout


class Fate(enum.StrEnum):
    """How an object came to end away from its goal."""

    UNMOVED = 'never moved'
    SHORT = 'moved, but never reached its goal'
    UNDONE = 'reached its goal, then left it'
    DISTURBED = 'began at its goal, was changed, and was not put back'


class Fault(NamedTuple):
    """What one object did wrong in one failure."""

    item: Object
    how: str
    blocked: str | None = None  # The name of an object that missed its goal for this reason.


class Cause(NamedTuple):
    """The same fault, by objects of one kind, and the failures that have it."""

    kind: str
    names: set[str]
    words: str
    failures: set[Rollout]


class Shared(NamedTuple):
    """The failures of all tasks in which one kind of object is at fault."""

    subject: str
    failures: int
    tasks: list[int]
    causes: list[Cause]


def fate(item: Object, rollout: Rollout) -> Fate | None:
    """None if the object ends at its goal."""
    away = item.differs(rollout.states, rollout.goal)
    if not away[-1]:
        return None
    if not away.all():
        return Fate.UNDONE if away[0] else Fate.DISTURBED
    return Fate.SHORT if item.differs(rollout.states, rollout.states[0]).any() else Fate.UNMOVED


def faults(objects: Objects, rollout: Rollout) -> list[Fault]:
    """One for each object that misses its goal, unless it blocks another, whose fault then names it."""
    found = [_fault(objects, item, rollout, how) for item in objects.items if (how := fate(item, rollout))]
    blockers = {x.item.name for x in found if x.blocked}
    return [x for x in found if x.blocked or x.item.name not in blockers]


def causes(objects: Objects, failures: Sequence[Rollout]) -> list[Cause]:
    """The commonest comes first. Among equals, so does one that blocks other objects."""
    groups = collections.defaultdict(list)
    for rollout in failures:
        for fault in faults(objects, rollout):
            groups[not fault.blocked, fault.item.kind or fault.item.name, fault.how].append((rollout, fault))
    found = []
    for (_, kind, how), group in sorted(groups.items()):
        names, words = {fault.item.name for _, fault in group}, how
        if blocked := sorted({fault.blocked for _, fault in group if fault.blocked}):
            words += f', which blocked {joined(blocked, "or")}'
        found.append(Cause(kind, names, f'{_subject(kind, names)} {words}', {x for x, _ in group}))
    return sorted(found, key=lambda cause: -len(cause.failures))


def shared_causes(objects: Objects, failures: Sequence[Rollout]) -> list[Shared]:
    """The kinds of object that are at fault in several tasks, with the commonest first."""
    groups, found = collections.defaultdict(list), []
    for cause in causes(objects, failures):
        groups[cause.kind].append(cause)
    for kind, group in groups.items():
        rollouts = {x for cause in group for x in cause.failures}
        subject = _subject(kind, {name for cause in group for name in cause.names})
        found.append(Shared(subject, len(rollouts), sorted({x.task_id for x in rollouts}), group))
    return sorted((x for x in found if len(x.tasks) > 1), key=lambda x: -x.failures)


def _fault(objects: Objects, item: Object, rollout: Rollout, how: Fate) -> Fault:
    """An object that never reached its goal is blocked, if a precondition of that change is unmet at the end."""
    fault, layout = Fault(item, how), objects.layout
    if not layout or item.name not in layout.objects or how not in (Fate.UNMOVED, Fate.SHORT):
        return fault
    names, levels = list(layout.objects), layout.levels(rollout.states)
    index = names.index(item.name)
    wanted = int(layout.levels(rollout.goal[None])[0, index] > 0.5)
    if (levels[-1, index] == 1) if wanted else not levels[-1, index] > 0:
        return fault  # It is in the right state but the wrong place, as a cube on the table may be.
    while unmet := [x for x in _preconditions(layout, index, wanted) if (levels[-1, x[0]] > 0.5) != x[1]]:
        index, wanted = unmet[0]
        ever = ((levels[:, index] > 0.5) == wanted).any()
        blocker = next(x for x in objects.items if x.name == names[index])
        state = layout.objects[blocker.name][wanted]
        fault = Fault(blocker, f'did not stay {state}' if ever else f'was never {state}', item.name)
        if ever:
            break
    return fault


def _preconditions(layout: Layout, index: int, state: int) -> Iterator[tuple[int, int]]:
    """The other objects, each with the state that it must have for object `index` to be brought into `state`."""
    for task in layout.tasks:
        if task.flips == (index,) and task.needs.get(index) == 1 - state:
            yield from ((other, needed) for other, needed in task.needs.items() if other != index)


def _subject(kind: str, names: set[str]) -> str:
    return f'a {kind}' if len(names) > 1 else min(names)
