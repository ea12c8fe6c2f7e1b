"""What the failed episodes of one task have in common, in counts and in sentences."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cta.diagnosis.causes import causes, fate
from cta.diagnosis.events import events_in
from cta.diagnosis.objects import GRIPPER, Object, Objects, metres
from cta.diagnosis.rollouts import Rollout
from cta.diagnosis.words import counted, joined

REPEATS = 3  # A policy that makes one change this often is going round in circles.
VARIES = 'varies'
STALLED_SHARE = 0.25  # An episode has stalled if it stands still for this share of its steps, up to its end.
STILL = 0.03  # In metres. The gripper stands still while it stays this near to where it ends.


@dataclasses.dataclass(frozen=True)
class Finding:
    """One object in one task."""

    name: str
    start: str
    goal: str
    missed: int  # The failures at whose end it is away from its goal. The other fields are about these.
    end: str = ''
    fates: tuple[tuple[str, int], ...] = ()  # Each with its number of failures.
    gripper: str = ''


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
        if not end and (words := item.roughly or (None if item.length else item.describe)):
            end = _alternatives(words(x.states[-1]) for x in missed)
        if item.length:
            gap = item.length(np.median([item.gap(x.states[-1], x.goal) for x in missed]))
            end = f'{end}, ' * bool(end) + 'a median of ' * (len(missed) > 1) + f'{gap} from its goal'
        fates, gripper = tuple(collections.Counter(str(fate(item, x)) for x in missed).most_common()), ''
        if item.handle:
            came = sum((objects.at_gripper(x.states) == index).any() for x in missed)
            when = {0: 'never came to it', len(missed): 'came to it every time'}
            gripper = f'The gripper {when.get(came, f"came to it in {came} of these {len(missed)} failures")}.'
        found.append(Finding(item.name, start, goal, len(missed), end, fates, gripper))
    return sorted(found, key=lambda finding: -finding.missed)


def headlines(objects: Objects, failures: Sequence[Rollout]) -> list[tuple[str, int]]:
    """What goes wrong, each with the number of failures in which it does. Objects come first, with the commonest."""
    lines = [(cause.words, len(cause.failures)) for cause in causes(objects, failures)]
    if undone := sum(x.ever_success for x in failures):
        lines.insert(0, ('the goal was reached, and left before the last step, which alone counts', undone))
    if objects.items and (unexplained := sum(not objects.changes(x.states[-1], x.goal) for x in failures)):
        lines.append(
            ('every object ended near its state in the goal, but the environment reported no success', unexplained)
        )
    return lines


def habits(objects: Objects, failures: Sequence[Rollout]) -> list[tuple[str, int]]:
    """As `headlines`, for a policy that goes round in circles or stands still."""
    lines = []
    if loops := [names for x in failures if (names := _repeated(objects, x))]:
        ((name, _),) = collections.Counter(name for names in loops for name in names).most_common(1)
        lines.append((f'the policy looped, making one change {REPEATS} times or more, most often "{name}"', len(loops)))
    if stalls := [step for x in failures if (step := stall(objects, x)) is not None]:
        still = 'the gripper and all objects' if objects.has_gripper else 'every object'
        median = 'a median of ' * (len(stalls) > 1)
        lines.append((f'{still} stood still after {median}{np.median(stalls):.0f} steps', len(stalls)))
    return sorted(lines, key=lambda line: -line[1])


def behaviour(objects: Objects, failures: Sequence[Rollout]) -> Iterator[str]:
    """Sentences on what the policy does in these episodes."""
    if not failures or not objects.items:
        return
    away = [np.sum([item.differs(x.states, x.goal) for item in objects.items], 0) for x in failures]
    if len(objects.items) > 1:
        first, least, last = np.median([(count[0], count.min(), count[-1]) for count in away], 0)
        yield (
            f'The median number of objects away from their goals is {first:g} at the start, {least:g} at best, '
            f'and {last:g} at the end.'
        )
    if objects.has_gripper:
        places = np.concatenate([objects.at_gripper(x.states[x.steps // 2 :]) for x in failures])
        names = [*(f'at {item.name}' for item in objects.items), 'away from all objects']
        shares = ((names[i], count / len(places)) for i, count in collections.Counter(places.tolist()).most_common(3))
        listed = joined(f'{name} for {share:.0%} of the steps' for name, share in shares if share >= 0.1)
        yield f'In the second half of an episode, the gripper is {listed or "at many objects in turn"}.'


def frequent_events(objects: Objects, failures: Sequence[Rollout]) -> list[tuple[str, int, int]]:
    """The commonest events, each with the number of failures that have it, and its count over them all."""
    names = [[event.name for event in events_in(objects, x.states) or ()] for x in failures]
    counts = collections.Counter(name for episode in names for name in episode)
    return [(name, sum(name in x for x in names), count) for name, count in counts.most_common(6)]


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


def _repeated(objects: Objects, rollout: Rollout) -> list[str]:
    counts = collections.Counter(event.name for event in events_in(objects, rollout.states) or ())
    return [name for name, count in counts.items() if count >= REPEATS]


def _alternatives(words: Iterable[str]) -> str:
    """The commonest, each with its number of failures, unless all are the same."""
    counts = collections.Counter(words).most_common(4)
    if len(counts) == 1:
        return counts[0][0]
    return ', or '.join(f'{word} ({counted(count, "failure")})' for word, count in counts)
