import jax
import numpy as np
import pytest
import small
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.parts.agent import Spec
from utils.data.dataset import Dataset
from utils.data.sampler import SHIFT, Index, Request, Sampler, shift

COUNT = 40_000


def index_of(lengths):
    rows = sum(lengths)
    return Index.of(Dataset('rows', np.zeros((rows, 1)), np.zeros((rows, 1)), np.cumsum(lengths) - 1))


def picker(agent, **config):
    pick = jax.jit(small.learner(agent, Spec((1,), 1), batch_size=COUNT, **config).sampler.pick)

    def rows(lengths):
        picked = pick(index_of(lengths), jax.random.key(0))
        return {name: np.asarray(x).squeeze() for name, x in (picked.frames | picked.extras).items()}

    return rows


@pytest.fixture(scope='module')
def hierarchical():
    return picker('hiql', subgoal_steps=4)


@pytest.fixture(scope='module')
def long_episodes(hierarchical):
    return hierarchical([100_000] * 3)


def test_value_goals_are_current_future_or_random_in_their_shares(long_episodes):
    ahead = long_episodes['value_goals'] - long_episodes['observations']
    near = (ahead > 0) & (ahead < 1000)
    assert [(ahead == 0).mean(), near.mean(), (~near & (ahead != 0)).mean()] == pytest.approx([0.2, 0.5, 0.3], abs=0.01)


@pytest.mark.parametrize('discount', [0.5, 0.99])
def test_future_value_goals_are_geometric_from_one(discount):
    rows = picker('crl', discount=discount)([1_000_000])
    ahead = rows['value_goals'] - rows['observations']
    for steps in (0, 1, 2, 5, 50, 200):
        assert (ahead > steps).mean() == pytest.approx(discount**steps, abs=0.01)


def test_reward_and_mask_are_zero_only_at_the_current_row(long_episodes):
    elsewhere = long_episodes['value_goals'] != long_episodes['observations']
    np.testing.assert_array_equal(long_episodes['masks'], elsewhere)
    np.testing.assert_array_equal(long_episodes['rewards'], -1.0 * elsewhere)


def test_actor_goals_are_a_rounded_uniform_over_the_rest_of_the_episode(hierarchical):
    rows = hierarchical([6, 2, 2])
    goals = rows['high_actor_goals'][rows['observations'] == 0]
    assert np.bincount(goals) / len(goals) == pytest.approx([0, 1 / 6, 1 / 3, 1 / 3, 1 / 6], abs=0.02)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(lengths=st.lists(st.integers(2, 12), min_size=3, max_size=3))
def test_transitions_are_uniform_and_nothing_passes_an_episodes_end(hierarchical, lengths):
    rows, last = hierarchical(lengths), np.cumsum(lengths) - 1
    t, starts = rows['observations'], np.setdiff1d(np.arange(sum(lengths)), last)
    end = last[np.searchsorted(last, t)] - 1
    assert np.bincount(t)[starts] / COUNT == pytest.approx(1 / len(starts), abs=0.012)
    assert np.isin(t, starts).all()
    assert np.isin(rows['value_goals'], starts).all()
    assert ((np.minimum(t + 1, end) <= rows['high_actor_goals']) & (rows['high_actor_goals'] <= end)).all()
    np.testing.assert_array_equal(rows['next_observations'], t + 1)
    np.testing.assert_array_equal(rows['low_actor_goals'], np.minimum(t + 4, end))
    np.testing.assert_array_equal(rows['high_actor_targets'], np.minimum(t + 4, rows['high_actor_goals']))


def test_geometric_goals_stop_at_an_episodes_end():
    rows = picker('crl')([5, 5])
    assert set(rows['value_goals'] - rows['observations'] // 5 * 5) == {1, 2, 3}


def test_the_subgoal_toward_a_random_goal_ignores_where_that_goal_lies():
    rows = picker('hiql', subgoal_steps=4, actor_p_trajgoal=0.0, actor_p_randomgoal=1.0)([10, 10])
    assert (rows['high_actor_goals'] < rows['observations']).any()
    np.testing.assert_array_equal(rows['high_actor_targets'], rows['low_actor_goals'])


def test_crl_duals_representation_draws_its_own_goals():
    rows = picker('crl_dual')([100_000])
    assert (rows['value_goals'] == rows['observations']).mean() < 0.001
    assert (rows['dual_goals'] == rows['observations']).mean() == pytest.approx(0.2, abs=0.01)
    np.testing.assert_array_equal(rows['masks'], rows['dual_goals'] != rows['observations'])


def test_stacked_frames_repeat_an_episodes_first_row():
    stacked = jax.jit(Index.stacked, static_argnums=2)(index_of([3, 4]), np.array([0, 2, 3, 4, 6]), 3)
    assert stacked.tolist() == [[0, 0, 0], [0, 1, 2], [3, 3, 3], [3, 3, 4], [4, 5, 6]]


def test_a_shift_repeats_the_edge():
    image = np.arange(16).reshape(1, 4, 4, 1)
    moved = shift(image, np.array([[-1, SHIFT]]))
    assert moved[0, :, :, 0].tolist() == [[3] * 4, [3] * 4, [7] * 4, [11] * 4]


def test_a_batch_is_shifted_by_chance_and_a_samples_images_move_together():
    sampler = Sampler(lambda draw: Request({'goals': draw.rows}, {}), batch_size=8, p_aug=0.5)
    images = np.broadcast_to(np.arange(64, dtype=np.uint8).reshape(8, 8, 1), (8, 1, 8, 8, 1))

    def batch(key):
        picked = sampler.pick(jax.device_put(index_of([9])), key)
        return sampler.assemble(picked, dict.fromkeys(picked.frames, images), jax.numpy.zeros(9), None)

    batches = jax.jit(jax.vmap(batch))(jax.random.split(jax.random.key(0), 400))
    np.testing.assert_array_equal(batches['observations'], batches['goals'])
    seen = np.asarray(batches['observations'])
    assert (seen != images[:, 0]).any((1, 2, 3, 4)).mean() == pytest.approx(0.5, abs=0.08)
    assert len(np.unique(seen[:, :, 4, 4])) == (2 * SHIFT + 1) ** 2
