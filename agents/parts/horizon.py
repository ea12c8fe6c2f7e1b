"""Longer horizons for any agent: n-step returns and action chunks."""

import jax.numpy as jnp
from jax import Array

from utils.data.sampler import Draw, Request


def n_step_request(draw: Draw, goals: Array, steps: int, discount: float, gc_negative: bool = True) -> Request:
    """What an n-step TD target needs, toward the goals at the indices `goals`, of shape (B,).

    The return stops after k ≤ n steps, at the goal or at the episode's end. The target is
    `rewards + discounts * masks * V(n_step_observations, value_goals)`, with rewards = −(1 − γᵏ) / (1 − γ).
    Without `gc_negative`, the reward is γᵏ where the goal is reached, and otherwise 0.
    """
    available, distance = jnp.minimum(steps, draw.end + 1 - draw.rows), goals - draw.rows
    reached = (distance >= 0) & (distance < available)
    taken = jnp.where(reached, distance, available)
    discounts = discount**taken
    rewards = (discounts - 1) / (1 - discount) if gc_negative else discounts * reached
    extras = {'rewards': rewards, 'masks': 1.0 - reached, 'discounts': discounts}
    return Request({'value_goals': goals, 'n_step_observations': draw.rows + taken}, extras)


def with_action_chunks(request: Request, draw: Draw, steps: int) -> Request:
    """The request with `actions` of shape (B, steps, action_dim), and `chunk_masks` (B, steps).

    A mask is 0 past the episode's end, where the last action repeats.
    """
    indices, end = draw.rows[:, None] + jnp.arange(steps), draw.end[:, None]
    extras = request.extras | {'chunk_masks': (indices <= end).astype(jnp.float32)}
    return Request(request.states, extras, jnp.minimum(indices, end))


def play_chunk(chunk: Array, memory: Array) -> tuple[Array, Array]:
    """The next action of the chunk in progress, and the next memory. Once that is used up, `chunk` takes its place.

    `chunk` is (B, steps, action_dim), and the agent's `memory_size` must be 1 + steps x action_dim.
    """
    played, kept = memory[:, :1], memory[:, 1:].reshape(chunk.shape)
    chunk = jnp.where(played[..., None] == 0, chunk, kept)
    rest = jnp.roll(chunk, -1, axis=1).reshape(memory[:, 1:].shape)
    return chunk[:, 0], jnp.concatenate([(played + 1) % chunk.shape[1], rest], axis=1)
