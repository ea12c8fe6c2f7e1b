"""What the reference vectors of OTA, SAW, SHARSA and DQC do not cover: sampling, masks and acting over time."""

import jax
import numpy as np
import pytest
import small

import agents
from agents.dqc import mean_of_whole_chunks
from agents.parts.agent import Spec
from agents.parts.returns import steps_to_goal
from utils.data.dataset import Dataset
from utils.data.sampler import Index
from utils.errors import UserError
from utils.training.compilation import jit_once

SPEC, LAST_ROWS = Spec((2,), 1), np.int32([29, 69])


def rows_of(agent, **settings):
    """The rows of a batch's states, its extras, and the last row that a goal may be."""
    sampler = small.learner(agent, SPEC, **settings).sampler
    picked = jit_once(sampler.pick)(Index(LAST_ROWS, np.int32([29, 68])), jax.random.key(0))
    rows = {name: np.asarray(x[:, 0]) for name, x in picked.frames.items()}
    return rows, picked.extras, LAST_ROWS[np.searchsorted(LAST_ROWS, rows['observations'])] - 1


def test_an_option_ends_after_n_steps_or_at_its_goal_and_is_rewarded_there():
    rows, extras, end = rows_of('ota', abstraction_factor=4, discount=0.8, value_p_trajgoal=0.8, value_p_randomgoal=0.0)
    s, goals, ends = rows['observations'], rows['high_value_goals'], rows['option_observations']
    assert ((goals > s) | (s == end)).all()
    assert (ends == np.minimum(s + 4, goals)).all()
    assert (extras['option_masks'] == (goals > s + 4)).all()
    assert (extras['option_rewards'] == -extras['option_masks']).all()
    within = 0.2 + 0.8 * (1 - 0.8**4)  # The current goal, or a future one at most 4 steps ahead.
    assert (extras['option_masks'] == 0)[s + 4 < end].mean() == pytest.approx(within, abs=0.05)


def test_a_random_goal_does_not_end_an_option():
    shares = {'value_p_curgoal': 0.0, 'value_p_trajgoal': 0.0, 'value_p_randomgoal': 1.0}
    rows, _, end = rows_of('ota', abstraction_factor=4, **shares)
    assert (rows['option_observations'] == np.minimum(rows['observations'] + 4, end)).all()


def test_sharsas_subgoal_is_n_steps_ahead_or_the_goal_if_that_comes_first():
    rows, _, end = rows_of('sharsa', subgoal_steps=4, discount=0.8, actor_p_trajgoal=1.0, actor_p_randomgoal=0.0)
    assert (rows['low_actor_goals'] == np.minimum(rows['observations'] + 4, end)).all()
    assert (rows['high_actor_targets'] == np.minimum(rows['observations'] + 4, rows['high_actor_goals'])).all()


def test_chunks_that_an_episodes_end_cuts_count_for_nothing():
    losses = np.float32([[1, 100, 3], [3, 100, 5]])
    assert mean_of_whole_chunks({'chunk_masks': np.float32([[1, 1], [1, 0], [1, 1]])}, losses) == 3
    assert mean_of_whole_chunks({'chunk_masks': np.float32([[1, 0]] * 3)}, losses) == 0


def test_dqc_plays_a_chunk_to_its_end_whatever_the_other_episodes_do():
    learner = small.learner('dqc', SPEC, **small.settings('dqc', hidden=(8,), policy_chunk_size=2))
    state, act = jit_once(learner.init)(0, {}), jit_once(learner.act)
    s, keys = np.ones((2, 2), np.float32), jax.random.split(jax.random.key(0))
    first, memory = act(state, s, -s, np.zeros((2, 3), np.float32), keys, 0.0)
    second, after = act(state, -s, s, memory, keys, 0.0)
    assert (second == memory[:, 1:2]).all()
    assert not after[:, 0].any()
    mixed, _ = act(state, s, -s, memory.at[1].set(0), keys, 0.0)
    assert mixed.tolist() == [second[0].tolist(), first[1].tolist()]


def test_the_value_of_a_flow_agent_reads_as_steps():
    agent = small.learner('sharsa', SPEC, discount=0.9).agent
    values = agent.as_return(jax.scipy.special.logit(0.9 ** np.float32([1, 20])))
    assert steps_to_goal(np.asarray(values), agent.config) == pytest.approx([1, 20], abs=1e-3)


def test_dqc_refuses_episodes_that_hold_no_whole_chunk():
    data = Dataset('short', np.zeros((10, 2), np.float32), np.zeros((10, 1), np.float32), np.array([3, 9]))
    assert small.learner('dqc', SPEC, backup_horizon=5).agent.statistics(data) == {}
    with pytest.raises(UserError, match='longest episode has 5 transitions'):
        small.learner('dqc', SPEC, backup_horizon=6).agent.statistics(data)


@pytest.mark.parametrize(
    ('agent', 'settings', 'message'),
    [
        ('dqc', {'backup_horizon': 4}, 'policy_chunk_size=5 must be at most'),
        ('sharsa', {'discrete': True}, 'needs continuous actions'),
        ('sharsa', {'q_agg': 'max'}, 'one of min, mean'),
    ],
)
def test_settings_that_cannot_work_are_refused(agent, settings, message):
    entry = agents.find(agent)
    with pytest.raises(UserError, match=message):
        entry.kind.check_config(entry.module.get_config().to_dict() | settings)
