"""Draw transitions and goals on the device. Rows are drawn first; observations are fetched for them afterwards."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from utils.data.dataset import Dataset

SHIFT = 3  # Pixels by which an image may move.

# A batch of B transitions. States are (B, size), or uint8 images (B, height, width, channels).
#   observations, next_observations   s and s'.
#   actions                           (B, action_dim), within [-1, 1], or one-hot where they are discrete.
#   value_goals, actor_goals          Goal states, where the config has probabilities for them.
#   rewards, masks                    (B,), toward `value_goals`. A mask is 0 where the goal is s itself.
#   low_actor_goals                   In hierarchical agents: the state `subgoal_steps` ahead;
#   high_actor_goals                  their actor goal;
#   high_actor_targets                and the subgoal on the way to it, which is that goal where `goal_is_nearer`.
#   embeddings                        ψ of each of these states, by its key, in agents with a dual representation.
# An agent's `request` may add any other key. In a run with goal columns, states whose key ends in `goals` have only
# those columns, and all others are whole.
Batch = dict[str, Any]


def is_goal(name: str) -> bool:
    return name.endswith('goals')


class Segments(NamedTuple):
    """Segments that cover every transition, in order. Within an episode, one's last row is the next one's first."""

    first_rows: Any
    last_rows: Any
    labels: Any


class Index(NamedTuple):
    """Where episodes lie, in memory that grows with their number alone."""

    last_rows: Any
    transitions: Any  # How many there are up to and including each episode.
    segments: Segments | None = None

    @classmethod
    def of(cls, dataset: Dataset, segments: Segments | None = None) -> 'Index':
        return cls(dataset.last_rows.astype(np.int32), np.cumsum(dataset.lengths - 1, dtype=np.int32), segments)

    @classmethod
    def smallest(cls) -> 'Index':
        """One episode of two rows, for tracing."""
        one = jnp.ones(1, jnp.int32)
        return cls(one, one, Segments(0 * one, one, 0 * one))

    def stacked(self, rows: Array, frames: int) -> Array:
        """Each row with those before it, oldest first. An episode's first row repeats."""
        if frames == 1:
            return rows[:, None]
        episode = jnp.searchsorted(self.last_rows, rows, method='scan_unrolled')
        first = jnp.where(episode > 0, self.last_rows[episode - 1] + 1, 0)
        return jnp.maximum(rows[:, None] + jnp.arange(1 - frames, 1), first[:, None])


@dataclasses.dataclass(frozen=True)
class Goals:
    """The probabilities that a goal is the current state or a future one of its episode. The rest are random."""

    p_current: float
    p_future: float
    discount: float | None  # Future goals are geometrically distributed with this discount, or else uniformly.


class Draw:
    """A batch of transitions, uniform over the dataset, and the rows that can be reached from them."""

    def __init__(self, index: Index, key: Array, size: int) -> None:
        self._index, self._key, self._size = index, key, size
        self.rows, episodes = self._transitions()
        self.end = index.last_rows[episodes] - 1  # Goals stop here: the last row serves only as a next state.

    def key(self) -> Array:
        self._key, key = jax.random.split(self._key)
        return key

    def uniform(self) -> Array:
        return jax.random.uniform(self.key(), (self._size,))

    def geometric(self, discount: float) -> Array:
        """Steps ahead: at least 1, and 1 / (1 - discount) on average."""
        return jnp.minimum(jnp.log1p(-self.uniform()) / np.log(discount), 2**29).astype(jnp.int32) + 1

    def ahead(self, steps: int | Array) -> Array:
        return jnp.minimum(self.rows + steps, self.end)

    def segment(self) -> Segments:
        """The segment that each transition lies in, for an agent that cuts episodes into segments."""
        segments = self._index.segments
        assert segments is not None, 'The agent has no `segments` method.'
        number = jnp.searchsorted(segments.last_rows, self.rows, side='right', method='scan_unrolled')
        return Segments(*(column[number] for column in segments))

    def goals(self, rule: Goals) -> tuple[Array, Array]:
        """The indices of goals, of shape (B,), and which of them are random states of the dataset."""
        if rule.discount is None:
            nearest = self.ahead(1)
            rows = nearest + jnp.round(self.uniform() * (self.end - nearest)).astype(jnp.int32)
        else:
            rows = self.ahead(self.geometric(rule.discount))
        if rule.p_future == 1:
            return rows, jnp.zeros(self._size, bool)
        choice = self.uniform()
        is_random = choice >= rule.p_current + rule.p_future
        rows = jnp.where(choice < rule.p_current, self.rows, rows)
        return jnp.where(is_random, self._transitions()[0], rows), is_random

    def _transitions(self) -> tuple[Array, Array]:
        numbers = jax.random.randint(self.key(), (self._size,), 0, self._index.transitions[-1])
        episodes = jnp.searchsorted(self._index.transitions, numbers, side='right', method='scan_unrolled')
        return numbers + episodes, episodes  # Each earlier episode has one row that starts no transition.


class Request(NamedTuple):
    """What an agent wants in its batch, beside `observations`, `next_observations` and `actions`."""

    states: dict[str, Array]  # Names for the observations at these rows.
    extras: dict[str, Array]  # Passed on as they are.
    action_rows: Array | None = None  # Where not the transitions' own.


class Picked(NamedTuple):
    frames: dict[str, Array]  # Rows of shape (batch, stacked frames).
    action_rows: Array
    extras: dict[str, Array]
    key: Array


def join_frames(frames: Array) -> Array:
    """(batch, frames, ..., channels) to (batch, ..., frames x channels)."""
    return jnp.concatenate(jnp.unstack(frames, axis=1), axis=-1)


def shift(images: Array, offsets: Array) -> Array:
    """Move each image by its offsets. Edge pixels repeat."""

    def move(image: Array, offset: Array) -> Array:
        padded = jnp.pad(image, ((SHIFT, SHIFT), (SHIFT, SHIFT), (0, 0)), mode='edge')
        return jax.lax.dynamic_slice(padded, (offset[0] + SHIFT, offset[1] + SHIFT, 0), image.shape)

    return jax.vmap(move)(images, offsets)


@dataclasses.dataclass(frozen=True)
class Sampler:
    request: Callable[[Draw], Request]
    batch_size: int
    frame_stack: int = 1
    p_aug: float = 0.0

    def pick(self, index: Index, key: Array) -> Picked:
        draw = Draw(index, key, self.batch_size)
        request = self.request(draw)
        states = {'observations': draw.rows, 'next_observations': draw.rows + 1, **request.states}
        frames = {name: index.stacked(rows, self.frame_stack) for name, rows in states.items()}
        action_rows = draw.rows if request.action_rows is None else request.action_rows
        return Picked(frames, action_rows, request.extras, draw.key())

    def assemble(self, picked: Picked, frames: dict[str, Array], actions: Array, embeddings: Array | None) -> Batch:
        """`frames` are the observations at `picked.frames`. `embeddings` has one row for each of the dataset's."""
        states = {name: join_frames(stack) for name, stack in frames.items()}
        if self.p_aug:
            whether, how = jax.random.split(picked.key)
            offsets = jax.random.randint(how, (self.batch_size, 2), -SHIFT, SHIFT + 1)
            offsets *= jax.random.bernoulli(whether, self.p_aug)
            states = {name: shift(images, offsets) for name, images in states.items()}
        batch: Batch = {**states, 'actions': actions[picked.action_rows], **picked.extras}
        if embeddings is not None:
            batch['embeddings'] = {name: embeddings[rows[:, -1]] for name, rows in picked.frames.items()}
        return batch
