"""One episode as the page shows it: its video, its plots, its events, and the agent's subgoals or plans."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cta.diagnosis import plots
from cta.diagnosis.causes import fate
from cta.diagnosis.events import Event, events_in
from cta.diagnosis.objects import Object, Objects
from cta.diagnosis.pictures import Pictures, Video
from cta.diagnosis.readout import Plan, Subgoal, Values
from cta.diagnosis.rollouts import Rollout

AGREEMENT = 0.7  # A subgoal makes a change if this share of its nearest states do.
MOST_PLANS, MOST_NAMED = 3, 6  # Plans of an episode, and objects in one sentence.


class Still(NamedTuple):
    image: bytes | None
    words: str
    distance: str = ''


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
    subgoals: Sequence[Subgoal],
    plans: Sequence[Plan],
) -> Example:
    """`alike` is the number of its task's failures that end as this one does."""

    def show_plan(plan: Plan) -> Shown:
        pairs = itertools.pairwise([rollout.states[plan.step], *plan.states])
        words = [_changes(objects.changes(*pair), pair[1], rollout.goal) or 'No object changes.' for pair in pairs]
        return Shown(plan.step, None, list(map(Still, pictures.stills(plan.states), words)))

    shown, arrows = [], []
    for step, nearest, distances, median in subgoals:
        index, agreed = consensus(objects, rollout.states[step], nearest)
        changes = _changes(agreed, nearest[index], rollout.goal)
        words = f'The subgoal asks for {changes or "no clear change to any object."}' * bool(objects.items)
        distance = f'Distance {distances[index]:z.3f}, against {median:z.3f} for the median state.'
        now, image = pictures.stills(np.array([rollout.states[step], nearest[index]]), (f'step {step}', 'its subgoal'))
        shown.append(Shown(step, now, [Still(image, words, distance)]))
        arrows.append(Plan(step, nearest[index, None]))
    lines = [(rollout.states, rollout.success)]
    return Example(
        rollout.number,
        rollout.success,
        rollout.steps,
        '' if rollout.success else _ending(objects, rollout, alike),
        video,
        None if video and objects.has_gripper else plots.paths(objects, lines, [rollout.goal], arrows or plans[:1]),
        plots.episode_timeline(objects, rollout, values),
        events_in(objects, rollout.states),
        shown,
        list(map(show_plan, plans[:MOST_PLANS])),
        len(plans[MOST_PLANS:]),
    )


def consensus(objects: Objects, now: np.ndarray, nearest: np.ndarray) -> tuple[int, list[Object]]:
    """The index of the most typical of states (N, ...), and those of its changes from `now` that the others share.

    An object that a subgoal says nothing of is anywhere in its nearest states, and must not be reported.
    """
    disagreement = sum(item.differs(nearest[:, None], nearest).mean(1) for item in objects.items)
    state = nearest[index := int(np.argmin(disagreement))]
    changes = objects.changes(now, state)
    return index, [x for x in changes if (x.gap(nearest, state) < x.gap(nearest, now)).mean() >= AGREEMENT]


def _ending(objects: Objects, rollout: Rollout, alike: int) -> str:
    end, goal = rollout.states[-1], rollout.goal
    missed = [
        f'{x.name} is {x.describe(end)}, '
        + (f'{x.length(x.gap(end, goal))} from its goal' if x.length else f'not {x.describe(goal)}')
        for x in objects.items
        if fate(x, rollout)
    ]
    others = f' {alike - 1 or "No"} other failure{"s end" if alike > 2 else " ends"} in the same way.'
    return f'At the end, {_listed(missed)}.{others}' if missed else ''


def _changes(items: Sequence[Object], state: np.ndarray, goal: np.ndarray) -> str:
    """Where these objects are in `state`, and how that stands to the goal."""
    parts = []
    for item in items:
        gap = f' ({item.length(item.gap(state, goal))} from its goal)' if item.length else ''
        parts.append(f'{item.name} → {item.describe(state)}{gap if item.differs(state, goal) else " (its goal)"}')
    return f'{_listed(parts)}.' * bool(parts)


def _listed(parts: Sequence[str]) -> str:
    more = len(parts[MOST_NAMED:])
    return '; '.join([*parts[:MOST_NAMED], *[f'and {more} more'] * bool(more)])
