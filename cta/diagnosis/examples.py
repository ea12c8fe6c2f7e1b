"""One episode as the page shows it: its video, its plots, its events, and the agent's subgoals or plans."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cta.diagnosis import plots
from cta.diagnosis.events import Event, events_in
from cta.diagnosis.findings import fate
from cta.diagnosis.objects import Objects
from cta.diagnosis.pictures import Pictures, Video
from cta.diagnosis.readout import Intention, Values
from cta.diagnosis.rollouts import Rollout

MOST_PLANS, MOST_NAMED = 3, 6  # Plans of an episode, and objects in one sentence.


class Still(NamedTuple):
    image: bytes | None
    words: str


class Shown(NamedTuple):
    """A subgoal or a plan, after the state in which it was chosen."""

    step: int
    now: bytes | None
    states: list[Still]


@dataclasses.dataclass(frozen=True)
class Example:
    number: int
    success: bool
    steps: int
    ending: str
    video: Video | None
    path: bytes | None
    timeline: bytes | None
    events: list[Event] | None
    subgoals: list[Shown]
    plans: list[Shown]
    more_plans: int


def example(
    objects: Objects,
    pictures: Pictures,
    rollout: Rollout,
    alike: int,
    video: Video | None,
    values: Values | None,
    subgoals: Sequence[Intention],
    plans: Sequence[Intention],
) -> Example:
    """`alike` is the number of its task's failures that end as this one does."""

    def shown(intention: Intention) -> Shown:
        states = np.concatenate([rollout.states[intention.step, None], intention.states])
        now, *images = pictures.stills(states)
        words = [_change(objects, *pair, rollout.goal) for pair in itertools.pairwise(states)]
        if intention.distance is not None:
            words[0] += f'{_gripper(objects, states[1])} Distance: {intention.distance:z.2f}.'
        return Shown(intention.step, now, list(map(Still, images, words)))

    lines, intentions = [(rollout.states, rollout.success)], subgoals or plans[:1]
    return Example(
        rollout.number,
        rollout.success,
        rollout.steps,
        '' if rollout.success else _ending(objects, rollout, alike),
        video,
        None if video and objects.has_gripper else plots.paths(objects, lines, [rollout.goal], intentions),
        plots.episode_timeline(objects, rollout, values),
        events_in(objects, rollout.states),
        list(map(shown, subgoals)),
        list(map(shown, plans[:MOST_PLANS])),
        len(plans[MOST_PLANS:]),
    )


def _ending(objects: Objects, rollout: Rollout, alike: int) -> str:
    end, goal = rollout.states[-1], rollout.goal
    missed = [f'{x.name} is {x.describe(end)}, not {x.describe(goal)}' for x in objects.items if fate(x, rollout)]
    others = f' {alike - 1} other failure{"s end" if alike != 2 else " ends"} in the same way.'
    return f'At the end, {_listed(missed)}.{others}' if missed else ''


def _change(objects: Objects, before: np.ndarray, after: np.ndarray, goal: np.ndarray) -> str:
    """What differs in `after`, and how that stands to the goal."""
    parts = []
    for item in objects.changes(before, after):
        gap = f' ({item.length(item.gap(after, goal))} from its goal)' if item.length else ''
        parts.append(f'{item.name} → {item.describe(after)}{gap if item.differs(after, goal) else " (its goal)"}')
    return f'{_listed(parts)}.' if parts else 'No object changes.' * bool(objects.items)


def _gripper(objects: Objects, state: np.ndarray) -> str:
    (place,) = objects.at_gripper(state[None])
    return f' The gripper is at {objects.items[place].name}.' if place >= 0 else ''


def _listed(parts: Sequence[str]) -> str:
    more = len(parts[MOST_NAMED:])
    return '; '.join([*parts[:MOST_NAMED], *[f'and {more} more'] * bool(more)])
