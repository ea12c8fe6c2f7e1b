"""Evaluation episodes for a pair's task, in its withheld context or in a seen one, and their success."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cta.studies.events import Events, detect
from cta.studies.layouts import Layout
from cta.studies.ooc.pairs import Pair, Study
from utils.environments.episodes import Episode, Outcome
from utils.errors import UserError

Contexts = dict[tuple[str, str], list[dict[int, int]]]  # By a pair's name and `withheld` or `seen`.


class Trial(NamedTuple):
    pair: Pair  # For a seen context, the pair with that context in place of its own.
    condition: str  # withheld or seen.
    episode: Episode


def find_contexts(study: Study, before: Events, after: Events) -> Contexts:
    """Each pair's withheld context, and the contexts in which the data still shows its task after the cut."""
    contexts: Contexts = {}
    for pair in study.pairs:
        task = study.layout.tasks[pair.task]
        if not before.match(pair.task, task.needs | pair.context).any():
            raise UserError(
                f'The pair {pair.name!r} never occurs in the data, so there is nothing to withhold '
                f'({task.name!r} occurs {(before.tasks == pair.task).sum():,} times in all). '
                'Name fewer objects, choose another pair, or use more --dataset_episodes.'
            )
    for pair in study.pairs:
        task = study.layout.tasks[pair.task]
        # All the objects that decide whether this task is withheld, by this pair or another.
        named = sorted({i for other in study.pairs if other.task == pair.task for i in other.context})
        states = np.unique(after.contexts[after.match(pair.task, task.needs)][:, named], axis=0)
        if not len(states):
            raise UserError(
                f'After the cut, the data shows {task.name!r} in no other context than {pair.name!r}. '
                'Withhold less, lower the margin, or use more --dataset_episodes.'
            )
        contexts[pair.name, 'withheld'] = [pair.context]
        contexts[pair.name, 'seen'] = [dict(zip(named, row, strict=True)) for row in states.tolist()]
    return contexts


def draw_trial(layout: Layout, pair: Pair, condition: str, episode_seed: tuple[int, ...]) -> Trial:
    """The goal differs from the start by the task alone. Unconstrained objects are in random states."""
    rng, task = np.random.default_rng([*episode_seed, 3]), layout.tasks[pair.task]
    start = rng.integers(2, size=len(layout.objects))
    for i, state in (layout.usual | task.needs | pair.context).items():
        start[i] = state
    goal = start.copy()
    goal[list(task.flips)] ^= 1
    return Trial(pair, condition, Episode(episode_seed, {'task_info': layout.task_info(start, goal, rng)}, record=True))


def draw_trials(study: Study, contexts: Contexts, seed: int, count: int) -> list[Trial]:
    """`count` trials for each pair and condition. Every agent gets the same ones for the same seed."""
    trials = []
    for number, pair in enumerate(study.pairs):
        for condition in ('withheld', 'seen'):
            choices = contexts[pair.name, condition]
            order = np.random.default_rng([seed, number]).permutation(len(choices))
            for repeat in range(count):
                asked = pair._replace(context=choices[order[repeat % len(order)]])
                trials.append(draw_trial(study.layout, asked, condition, (seed, number, repeat)))
    return trials


def direct_and_total(layout: Layout, trial: Trial, outcome: Outcome) -> tuple[bool, bool]:
    """Total success is the environment's own. Direct success also requires the task in the trial's context."""
    assert outcome.observations is not None
    done = detect(layout, outcome.observations).match(trial.pair.task, trial.pair.context).any()
    return bool(outcome.success and done), outcome.success


def success_rates(layout: Layout, trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Success rates from 0 to 1, by condition, then by pair, then `direct` and `total`."""
    successes: dict[str, dict[str, list[tuple[bool, bool]]]] = {}
    for trial, outcome in zip(trials, outcomes, strict=True):
        by_pair = successes.setdefault(trial.condition, {})
        by_pair.setdefault(trial.pair.name, []).append(direct_and_total(layout, trial, outcome))
    return {
        condition: {name: dict(zip(('direct', 'total'), np.mean(x, 0).tolist(), strict=True)) for name, x in by.items()}
        for condition, by in successes.items()
    }
