"""N-step returns and action chunks, against a walk through the episode one step at a time."""

import jax
import numpy as np
import pytest

from agents.parts.horizon import n_step_request, with_action_chunks
from utils.data.sampler import Draw, Goals, Index, Request

LAST_ROWS = np.int32([5, 7, 17])


@pytest.fixture
def draw():
    return Draw(Index(LAST_ROWS, LAST_ROWS - np.arange(3, dtype=np.int32)), jax.random.key(0), 400)


@pytest.mark.parametrize('steps', [1, 4])
def test_an_n_step_return_stops_at_the_goal_and_at_the_episodes_end(draw, steps):
    goals, _ = draw.goals(Goals(0.2, 0.5, 0.7))
    states, extras, _ = n_step_request(draw, goals, steps, 0.9)
    expected = []
    for row, goal in zip(draw.rows.tolist(), goals.tolist(), strict=True):
        reward, discount, mask = 0, 1, 1
        for _ in range(steps):
            mask = int(row != goal)
            if not mask:
                break
            reward, discount, row = reward - discount, discount * 0.9, row + 1
            if row in LAST_ROWS:
                break
        expected.append((row, reward, discount, mask))
    got = states['n_step_observations'], extras['rewards'], extras['discounts'], extras['masks']
    np.testing.assert_allclose(np.transpose(got), expected, atol=1e-5)
    positive = n_step_request(draw, goals, steps, 0.9, gc_negative=False).extras['rewards']
    np.testing.assert_allclose(positive, [discount * (1 - mask) for *_, discount, mask in expected], atol=1e-5)


def test_a_chunk_is_masked_past_the_episodes_last_action(draw):
    request = with_action_chunks(Request({}, {}), draw, 4)
    for row, indices, masks in zip(
        draw.rows.tolist(), *map(np.asarray, (request.action_rows, request.extras['chunk_masks'])), strict=True
    ):
        taken = list(range(row, LAST_ROWS[np.searchsorted(LAST_ROWS, row)]))[:4]
        assert masks.tolist() == [1] * len(taken) + [0] * (4 - len(taken))
        assert indices.tolist() == taken + taken[-1:] * (4 - len(taken))
