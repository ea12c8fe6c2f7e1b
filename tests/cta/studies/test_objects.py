"""The steps per object, for values whose answer is known."""

import os
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from agents.parts.returns import steps_to_goal
from cta.studies.analogies import objects
from utils.data.catalog import lookup
from utils.environments.make import make_env
from utils.worlds import switches


@pytest.fixture
def measure(monkeypatch):
    def run(name, observations, distance, gc_negative=True, frame_stack=1):
        """The measurement of a policy whose value is exactly the discounted return of `distance`."""

        def value(states, goals):
            assert states.shape[1] == frame_stack * observations.shape[1]
            discounted = 0.9 ** distance(*(x[:, -observations.shape[1] :] for x in (states, goals)))
            return (discounted - 1) / (1 - 0.9) if gc_negative else discounted

        monkeypatch.setattr(objects, 'value_functions', lambda policy: {'V': value})
        agent = SimpleNamespace(config={'discount': 0.9, 'gc_negative': gc_negative})
        policy = SimpleNamespace(learner=SimpleNamespace(agent=agent), view=SimpleNamespace(frame_stack=frame_stack))
        return objects.steps_per_object(policy, lookup(name), observations)

    return run


@pytest.mark.parametrize(('gc_negative', 'frame_stack'), [(True, 1), (False, 2)])
def test_the_exact_value_gives_the_walk_to_each_switch_and_back(measure, gc_negative, frame_stack):
    states = np.zeros((4000, 6), int)  # The walker is in a corner, and `north` is never on.
    states[:, 2:5] = np.random.default_rng(0).random((4000, 3)) < (0.5, 0.1, 0.5)
    found = measure('switches-play-v0', switches.observe(states), switches.distance, gc_negative, frame_stack)
    steps = {'unchanged': 0, 'west': 5, 'south': 5, 'east': 13, 'north': None}
    assert {name: row['V'] for name, row in found.items()} == pytest.approx(steps)
    assert [row['pairs'] for row in found.values()] == pytest.approx([3000, 1500, 540, 1500, 0], rel=0.1)


def test_a_value_that_is_blind_to_an_object_gives_no_steps_for_it(measure):
    random = np.random.default_rng(0)
    states = random.normal(0, 0.01, (500, 40))
    states[:, [19, 29, 33, 36, 38]] += random.random((500, 5)) < 0.1  # Most pairs differ only by the noise.

    def distance(states, goals):
        return (abs(states - goals)[:, [19, 29, 36, 38]] > 0.5) @ [40, 10, 20, 30]

    steps = {'unchanged': 0, 'cube': 40, 'drawer_lock': 10, 'window_lock': 0, 'drawer': 20, 'window': 30}
    assert {name: row['V'] for name, row in measure('scene-play-v0', states, distance).items()} == pytest.approx(steps)


@pytest.mark.parametrize('name', ['scene', 'cube-double', 'puzzle-3x3'])
def test_the_columns_are_those_of_ogbenchs_objects(name):
    dataset_spec = lookup(f'{name}-play-v0')
    with mock.patch.dict(os.environ):
        observation, info = make_env(dataset_spec.env_id).reset(seed=0, options={'task_id': 4})
    found = objects.objects_of(dataset_spec, len(observation)).values()
    assert [column for x in found for column in x.columns] == list(range(19, len(observation)))
    cubes = [10 * (x - (0.425, 0, 0)) for key, x in info.items() if key.endswith('_pos') and '/block' in key]
    slides = [18 * info['privileged/drawer_pos'], 15 * info['privileged/window_pos']] if name == 'scene' else []
    expected = np.concatenate([*cubes, info.get('button_states', []), *slides])
    np.testing.assert_allclose(np.concatenate([observation[x.position] for x in found]), expected, atol=1e-6)


@pytest.mark.parametrize('name', ['pointmaze-medium-navigate-v0', 'visual-scene-play-v0'])
def test_mazes_and_images_have_no_objects(measure, name):
    assert measure(name, np.zeros((5, 3)), None) == {}


def test_a_value_below_every_return_is_a_finite_number_of_steps():
    assert steps_to_goal(np.array([-100.0, -150]), {'discount': 0.99}) == pytest.approx([687.3] * 2, abs=0.1)
