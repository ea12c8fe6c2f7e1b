"""Every agent with goals that are only some columns of a state."""

import jax
import numpy as np
import pytest
import small

import agents
from agents.gcbc import GCBC
from agents.parts.agent import Spec
from cta.experiments.preflight import check_acts
from utils.training.learner import Learner

SPEC = Spec((3,), 1, goal_columns=(2, 0))


@pytest.mark.parametrize('name', sorted(set(agents.names()) - {'scout'}))  # Scout needs data: see test_scout.py.
def test_an_agent_trains_and_acts_on_goals_of_that_size(name):
    learner = small.learner(name, SPEC, **small.settings(name, hidden=(8,)), frame_stack=2)
    assert learner.goal_input.shape == (2,)
    check_acts(learner, jax.eval_shape(learner.init, 0, {}))  # A network given goals of two sizes fails in these.


def test_goals_are_the_columns_of_the_newest_frame_and_are_standardised_as_in_training():
    learner = small.learner('hiql', SPEC, frame_stack=2)
    constants = {'observation_mean': np.tile([1.0, 2, 3], 2), 'observation_scale': np.tile([1.0, 2, 4], 2)}
    states = np.float32([[0, 0, 0, 11, 22, 43]])
    names = 'observations', 'value_goals', 'high_actor_targets'
    batch = learner._prepare(constants, dict.fromkeys(names, states) | {'actions': np.zeros((1, 1))})
    assert batch['value_goals'].tolist() == [[10, 10]]
    assert batch['high_actor_targets'].shape == states.shape
    assert learner.observe_pair(constants, states, np.float32([[43, 11]]))[1].tolist() == [[10, 10]]


def test_an_agent_may_have_a_goal_dim_of_its_own():
    class Own(GCBC):
        goal_dim = 7

    class Assigned(GCBC):
        def setup(self):
            super().setup()
            self.goal_dim = 7

    for kind in (Own, Assigned):
        learner = Learner(kind(small.learner('gcbc', SPEC).agent.config, SPEC), 1)
        jax.eval_shape(learner.init, 0, {})
        assert learner.goal_input.shape == (2,)
