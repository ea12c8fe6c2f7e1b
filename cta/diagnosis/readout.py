"""What the agent makes of an episode: its value, the subgoals that it proposes, and its plans."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from cta.diagnosis.rollouts import Rollout
from cta.policy import Policy, step_key
from utils.data.units import unscale
from utils.training.learner import Learner
from utils.training.state import State

POINTS = 128  # The value is computed at this many steps of an episode, so that one shape is compiled.
SUBGOALS = 6  # Of an episode.
IMAGES_AT_ONCE = 32  # Of the candidates, to bound the memory.
NEAREST_SHARE = 256  # One candidate in this many counts as near to a subgoal.


class Subgoal(NamedTuple):
    """The states (any, ...) that are nearest to the subgoal of one step, in the order of their distances (any,)."""

    step: int
    nearest: np.ndarray
    distances: np.ndarray
    median: float  # The median distance of all candidates, which gives the others a scale.


class Plan(NamedTuple):
    """The states (any, ...) that the agent means to pass through, from one step of an episode."""

    step: int
    states: np.ndarray


class Values(NamedTuple):
    steps: np.ndarray
    values: np.ndarray
    at_goal: float | None  # V(g, g), where the goal is a whole state.


@functools.partial(jax.jit, static_argnums=0)
def _values(learner: Learner, state: State, *pair: Array) -> Any:
    return learner.apply(state, 'state_value', *learner.observe_pair(state.constants, *pair))


@functools.partial(jax.jit, static_argnums=0)
def _distances(
    learner: Learner, state: State, pairs: Any, memories: Array, noises: Array, temperature: Array, states: Array
) -> Any:
    """Of shape (states, steps, 1), or empty for an agent without subgoals.

    Under `vmap`, what depends on a step alone or on a state alone is not computed again for each pair.
    """

    def distance(pair: Any, memory: Array, noise: Array, candidate: Array) -> Any:
        arguments = *(x[None] for x in pair), memory[None], step_key(noise), temperature, candidate[None]
        found = learner.apply(state, 'subgoal_distances', *arguments)
        return np.empty(0, np.float32) if found is None else found

    pairs, states = learner.observe_pair(state.constants, *pairs), learner.observe(state.constants, states)
    at_each_step = functools.partial(jax.vmap(distance, (0, 0, 0, None)), pairs, memories, noises)
    return jax.lax.map(at_each_step, states, batch_size=IMAGES_AT_ONCE if states.ndim > 2 else len(states))


@functools.partial(jax.jit, static_argnums=0)
def _plan(learner: Learner, state: State, memory: Array) -> Any:
    return learner.apply(state, 'planned_states', memory)


def values(policy: Policy, rollout: Rollout) -> Values | None:
    """None for an agent without a value."""
    frame_stack, steps = policy.view.frame_stack, np.linspace(0, rollout.steps, POINTS).round().astype(int)
    observations, whole = rollout.observations(steps, frame_stack), not np.isnan(rollout.goal).any()
    last = np.concatenate([rollout.goal] * frame_stack, -1) if whole else observations[-1]
    found = _values(policy.learner, policy.state, *policy.inputs([*observations, last], rollout.given_goal)[1])
    return None if found is None else Values(steps, np.asarray(found)[:-1], float(found[-1]) if whole else None)


def has_subgoals(learner: Learner, state: State) -> bool:
    one, goal = (np.zeros((1, *x.shape), x.dtype) for x in (learner.input, learner.goal_input))
    memory, noise = np.zeros((1, learner.agent.memory_size()), np.float32), np.zeros((1, 2), np.uint32)
    return bool(_distances.eval_shape(learner, state, (one, goal), memory, noise, np.float32(0), one).size)


def subgoal_steps(steps: int, stalled: int | None) -> list[int]:
    """They are evenly spaced over an episode, or up to its stall, and the last is then at its end."""
    if stalled is None:
        return sorted({steps * i // SUBGOALS for i in range(SUBGOALS)})
    return sorted({stalled * i // (SUBGOALS - 2) for i in range(SUBGOALS - 1)} | {steps - 1})


def subgoals(
    policy: Policy, rollout: Rollout, steps: list[int], memory: np.ndarray, temperature: float, candidates: np.ndarray
) -> list[Subgoal]:
    """At each of `steps`, those of `candidates` (N, ...) that are nearest to the subgoal. A flat agent has none."""
    frame_stack, padded = policy.view.frame_stack, np.resize(steps, SUBGOALS)  # So that one shape is compiled.
    states = policy.inputs(np.concatenate([candidates] * frame_stack, -1), rollout.given_goal)[1][0]
    pairs = policy.inputs(rollout.observations(padded, frame_stack), rollout.given_goal)[1]
    noises = np.array([(rollout.episode.policy_key, step) for step in padded], np.uint32)
    table = _distances(policy.learner, policy.state, pairs, memory[padded], noises, np.float32(temperature), states)
    if not table.size:
        return []
    found = []
    for step, distances in zip(steps, np.asarray(table)[..., 0].T, strict=False):
        nearest = np.argsort(distances)[: max(len(candidates) // NEAREST_SHARE, 1)]
        found.append(Subgoal(step, candidates[nearest], distances[nearest], float(np.median(distances))))
    return found


def plans(policy: Policy, memory: np.ndarray) -> list[Plan]:
    """Each new plan in an episode's memory (T + 1, memory_size). Going on to a plan's next state makes no new one."""
    found, previous = [], np.empty((0, 0))
    for step, held in enumerate(memory[1:]):
        if (states := _plan(policy.learner, policy.state, held)) is None:
            break
        states = np.asarray(states)
        states = states[~np.isnan(states).any(1)]
        if len(states) and len(states) != len(previous) - 1 and not np.array_equal(states, previous):
            found.append(Plan(step, unscale(policy.view.units, states)))
        previous = states
    return found
