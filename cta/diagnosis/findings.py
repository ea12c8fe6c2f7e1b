"""What the failed episodes of one task have in common, in counts and in sentences."""

import collections
import dataclasses
import enum
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cta.diagnosis.events import events_in
from cta.diagnosis.objects import GRIPPER, Object, Objects, metres
from cta.diagnosis.rollouts import Rollout

HEADLINES = 5  # The most objects that get a line of their own.
REPEATS = 3  # A policy that makes one change this often is going round in circles.
VARIES = 'varies'
STALLED_SHARE = 0.25  # An episode has stalled if it stands still for this share of its steps, up to its end.
STILL = 0.03  # In metres. The gripper stands still while it stays this near to where it ends.


class Fate(enum.StrEnum):
    """How an object came to end away from its goal."""

    UNMOVED = 'never moved'
    SHORT = 'moved, but never reached its goal'
    UNDONE = 'reached its goal, then left it'
    DISTURBED = 'began at its goal, was changed, and was not put back'


def fate(item: Object, rollout: Rollout) -> Fate | None:
    """None if the object ends at its goal."""
    away = item.differs(rollout.states, rollout.goal)
    if not away[-1]:
        return None
    if not away.all():
        return Fate.UNDONE if away[0] else Fate.DISTURBED
    return Fate.SHORT if item.differs(rollout.states, rollout.states[0]).any() else Fate.UNMOVED


@dataclasses.dataclass(frozen=True)
class Finding:
    """One object in one task."""

    name: str
    start: str
    goal: str
    missed: int  # The failures at whose end it is away from its goal. The other fields are about these.
    end: str = ''
    fates: str = ''
    remarks: tuple[str, ...] = ()
    blocked: str = ''  # The remarks on preconditions that never held in some episode.


def findings(objects: Objects, rollouts: Sequence[Rollout]) -> list[Finding]:
    """One for each object, with the most often missed first."""
    found = []
    for index, item in enumerate(objects.items):
        start, goal = _usual(item, [x.states[0] for x in rollouts]), _usual(item, [x.goal for x in rollouts])
        missed = [x for x in rollouts if not x.success and fate(item, x)]
        if not missed:
            found.append(Finding(item.name, start, goal, 0))
            continue
        end = _usual(item, [x.states[-1] for x in missed], '')
        if not end and (words := item.roughly or (not item.length and item.describe)):
            end = _counted((words(x.states[-1]) for x in missed), ' or ')
        if item.length:
            gap = item.length(np.median([item.gap(x.states[-1], x.goal) for x in missed]))
            end = f'{end}, ' * bool(end) + f'{gap} from its goal'
        fates, remarks = _counted((str(fate(item, x)) for x in missed), '; '), []
        if item.handle:
            came = sum((objects.at_gripper(x.states) == index).any() for x in missed)
            remarks.append(f'The gripper came to it in {came} of {len(missed)}.')
        needs = list(_preconditions(objects, item, missed))
        blocked = ''.join(f' {text}' for text, never in needs if never)
        found.append(
            Finding(item.name, start, goal, len(missed), end, fates, (*(x for x, _ in needs), *remarks), blocked)
        )
    return sorted(found, key=lambda finding: -finding.missed)


def headlines(objects: Objects, rollouts: Sequence[Rollout], found: Sequence[Finding]) -> list[str]:
    """A line for each of the objects that are missed most often, and for episodes that stall or lose the goal."""
    missed, failures = [x for x in found if x.missed], [x for x in rollouts if not x.success]
    lines = []
    for x in missed[:HEADLINES]:
        wanted = f'should be {x.goal}, but ' * (x.goal != VARIES)
        lines.append(f'In {_failures(x.missed)}, {x.name} {wanted}ends {x.end}. It {x.fates}.{x.blocked}')
    if others := [x.name for x in missed[HEADLINES:]]:
        lines.append(f'Also missed: {", ".join(others[:12])}{", and more" * (len(others) > 12)}.')
    if loops := [names for x in failures if (names := _repeated(objects, x))]:
        repeated = _counted((name for names in loops for name in names), ', ')
        lines.append(f'In {_failures(len(loops))}, a change is made {REPEATS} times or more: {repeated}.')
    if stalls := [step for x in failures if (step := stall(objects, x)) is not None]:
        still = 'neither the gripper nor any object moves' if objects.has_gripper else 'no object moves'
        lines.append(f'In {_failures(len(stalls))}, {still} from step {np.median(stalls):.0f} on.')
    if undone := sum(x.ever_success for x in failures):
        lines.append(f'In {_failures(undone)}, the goal is reached, and left before the last step, which alone counts.')
    return lines or ['See the episodes below.' if failures else 'Nothing.']


def behaviour(objects: Objects, failures: Sequence[Rollout]) -> Iterator[str]:
    """Sentences on what the policy does in these episodes."""
    if not failures or not objects.items:
        return
    away = [np.sum([item.differs(x.states, x.goal) for item in objects.items], 0) for x in failures]
    if unexplained := sum(not count[-1] for count in away):
        yield f'In {_failures(unexplained)}, every object ends near its state in the goal.'
    if len(objects.items) > 1:
        first, least, last = np.median([(count[0], count.min(), count[-1]) for count in away], 0)
        yield f'Objects away from their goals: {first:g} at the start, {least:g} at best, and {last:g} at the end.'
    if objects.layout or objects.has_gripper:
        yield _frequent_events(objects, failures)
    if objects.has_gripper:
        places = np.concatenate([objects.at_gripper(x.states[x.steps // 2 :]) for x in failures])
        names = [*(item.name for item in objects.items), 'no object']
        shares = ((names[i], count / len(places)) for i, count in collections.Counter(places.tolist()).most_common(3))
        listed = _joined(f'at {name} for {share:.0%}' for name, share in shares if share >= 0.1)
        yield f'In the second half of a failure, the gripper is {listed or "at no one object for 10%"} of the steps.'


def stall(objects: Objects, rollout: Rollout) -> int | None:
    """The step from which nothing moves any more, if that is long before the end."""
    if not objects.items:
        return None
    states = rollout.states
    moved = np.any([item.differs(states, states[-1]) for item in objects.items], 0)
    if objects.has_gripper:
        moved |= np.linalg.norm(metres(states[:, GRIPPER]) - metres(states[-1, GRIPPER]), axis=1) > STILL
    step = int(np.flatnonzero(moved).max(initial=-1)) + 1
    return step if rollout.steps - step >= STALLED_SHARE * rollout.steps else None


def typical_first(objects: Objects, rollouts: Sequence[Rollout]) -> list[tuple[Rollout, int]]:
    """The episodes, each with the number that end in the same way. The commonest ways come first, once each."""
    groups = collections.defaultdict(list)
    for rollout in rollouts:
        groups[tuple(fate(item, rollout) for item in objects.items)].append(rollout)
    ranked = ((place, -len(group), x.number, x) for group in groups.values() for place, x in enumerate(group))
    return [(x, -size) for _, size, _, x in sorted(ranked, key=lambda entry: entry[:3])]


def _usual(item: Object, states: Sequence[np.ndarray], otherwise: str = VARIES) -> str:
    """The object in words, in the state that has most others near it, if those are more than half."""
    array = np.array(states)
    near = (~item.differs(array[:, None], array)).mean(1)
    return item.describe(array[near.argmax()]) if near.max() > 0.5 else otherwise


def _preconditions(objects: Objects, item: Object, missed: Sequence[Rollout]) -> Iterator[tuple[str, int]]:
    """For the change that the object still needs, how often its precondition held, and in how many episodes never."""
    if not (layout := objects.layout) or item.name not in layout.objects:
        return
    index = list(layout.objects).index(item.name)
    for task in layout.tasks:
        needs = {other: state for other, state in task.needs.items() if other != index}
        if task.flips != (index,) or not needs:
            continue
        held = []
        for rollout in missed:
            levels, wanted = layout.levels(rollout.states), layout.levels(rollout.goal[None])[0, index] > 0.5
            if wanted != task.needs[index] and (levels[-1, index] != 1 if wanted else levels[-1, index] > 0):
                held.append(((levels[:, list(needs)] > 0.5) == list(needs.values())).all(1))
        if held:
            never, share = sum(not x.any() for x in held), np.concatenate(held).mean()
            how = f'never held in {never} of the {len(held)}' if never else f'held for {share:.0%} of the steps'
            yield f'To {task.name} needs {layout.describe(needs)}, which {how}.', never


def _repeated(objects: Objects, rollout: Rollout) -> list[str]:
    counts = collections.Counter(event.name for event in events_in(objects, rollout.states) or ())
    return [name for name, count in counts.items() if count >= REPEATS]


def _frequent_events(objects: Objects, failures: Sequence[Rollout]) -> str:
    names = [[event.name for event in events_in(objects, x.states) or ()] for x in failures]
    counts = collections.Counter(name for episode in names for name in episode)
    if not counts:
        return 'No failure completes any change to an object.'
    listed = (
        f'{name} ({count} in {_failures(sum(name in x for x in names))})' for name, count in counts.most_common(6)
    )
    return f'The commonest events, with their total counts: {", ".join(listed)}.'


def _counted(words: Iterable[str], separator: str) -> str:
    return separator.join(f'{word} ({count})' for word, count in collections.Counter(words).most_common(4))


def _failures(count: int) -> str:
    return f'{count} failure{"s" * (count != 1)}'


def _joined(parts: Iterable[str]) -> str:
    *others, last = [*parts] or ['']
    return f'{", ".join(others)} and {last}' if others else last
