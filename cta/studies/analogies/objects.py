"""Does the representation see each object? Change one object in the goal, and read the value as a number of steps."""

from typing import Any, NamedTuple

import numpy as np

from agents.parts.returns import steps_to_goal
from cta.policy import Policy
from cta.studies.analogies.readout import value_functions
from cta.studies.layouts import ARM_SIZE, SWITCHES
from utils.data.catalog import DatasetSpec

STATES = 3000
CONTROL = 'unchanged'
TOLERANCE = 0.04  # In metres. OGBench counts a cube, drawer or window this near to its goal as a success.


class Object(NamedTuple):
    columns: range  # All that describe it, including its orientation or velocity.
    position: range  # The columns that decide whether it differs between two states.
    tolerance: float  # It differs if its position does by more than this, in the units of the observation.


def objects_of(dataset_spec: DatasetSpec | None, size: int) -> dict[str, Object]:
    """The objects in an observation of `size` columns. Mazes, images and the user's own environments have none."""

    def cube(start: int) -> Object:
        return Object(range(start, start + 9), range(start, start + 3), 10 * TOLERANCE)

    def button(start: int) -> Object:
        return Object(range(start, start + 4), range(start + 1, start + 2), 0.5)

    match dataset_spec and not dataset_spec.visual and dataset_spec.family:
        case 'cube':
            return {f'cube{i}': cube(start) for i, start in enumerate(range(ARM_SIZE, size, 9))}
        case 'puzzle':
            return {f'b{i}': button(start) for i, start in enumerate(range(ARM_SIZE, size, 4))}
        case 'switches':
            return {name: Object(range(i, i + 1), range(i, i + 1), 0.5) for i, name in enumerate(SWITCHES.objects, 2)}
        case 'scene':
            return {'cube': cube(ARM_SIZE), 'drawer_lock': button(28), 'window_lock': button(32)} | {
                'drawer': Object(range(36, 38), range(36, 37), 18 * TOLERANCE),
                'window': Object(range(38, 40), range(38, 39), 15 * TOLERANCE),
            }
    return {}


def steps_per_object(
    policy: Policy, dataset_spec: DatasetSpec | None, observations: np.ndarray, seed: int = 0
) -> dict[str, dict[str, Any]]:
    """For each object, the median steps from a state to the same state with that object's columns from another.

    `observations` is (N, size), of single frames. The result is {object: {'pairs': count, value's name: steps}}, and
    counts only pairs in which the object differs. In its first entry, the control, the goal is the state itself.
    """
    if not (objects := objects_of(dataset_spec, observations.shape[-1])):
        return {}
    states = observations[np.random.default_rng(seed).permutation(len(observations))[:STATES]]
    others, functions = np.roll(states, 1, axis=0), value_functions(policy)

    def medians(goals: np.ndarray, counted: np.ndarray) -> dict[str, Any]:
        pair = [np.tile(x, policy.view.frame_stack) for x in (states, goals)]
        steps = {name: steps_to_goal(value(*pair), policy.learner.agent.config) for name, value in functions.items()}
        found = {name: float(np.median(x[counted])) if counted.any() else None for name, x in steps.items()}
        return {'pairs': int(counted.sum()), **found}

    result = {CONTROL: medians(states, np.ones(len(states), bool))}
    for name, (columns, position, tolerance) in objects.items():
        goals = states.copy()
        goals[:, columns] = others[:, columns]
        result[name] = medians(goals, np.linalg.norm((goals - states)[:, position], axis=1) > tolerance)
    return result
