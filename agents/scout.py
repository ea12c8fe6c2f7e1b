"""Scout: find the moves in the data, search for a chain of them that reaches the goal, and carry it out.

Like CTA it treats a task as a change and the rest as context, and makes changes in contexts where it never saw them.
Chunks of actions are Q-chunking's (Li, Zhou and Levine 2025).

    parts/skills.py    finds the things, and cuts episodes into moves
    judge             tells the data's moves from made-up ones, by where the things that are not switches lie
    planning/search.py chains moves that the judge believes in
    controller        clones the actions of a move, given where it ends
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from ml_collections import ConfigDict

from agents.parts.agent import Agent, Losses, base_config
from agents.parts.config import COUNT, NON_NEGATIVE, SIZES
from agents.planning import skills
from agents.planning.search import beam_search
from utils.console import say
from utils.data.catalog import DatasetSpec
from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Draw, Request, Segments

DOUBTFUL = -1.5  # Log odds at which a move costs two. Each unit lower multiplies the surcharge by e².
RULED_OUT = 1000.0  # The surcharge where a switch is in the way.
MISS = 10.0  # What it costs, in moves, to leave a column one deviation from the goal.
NEAR = (0.15, 0.3)  # Distances at which like things are neighbours, as shares of how far they are spread.
BACK_OFF = 12  # Steps for which the arm heads home after a move has failed.
THERE = 0.15  # Things this near to the goal are left alone, and the arm goes to where the goal has it.
ARM_EVERY = 8  # One sample in so many teaches the arm alone to reach the pose at the end of its chunk.
WARM_UP = 200


class Memory(NamedTuple):
    """Zeros are the start of an episode."""

    goal: Any
    previous: Any  # The state one step ago.
    quiet: Any  # Steps since the world last stirred.
    age: Any  # Steps since the current move began. Negative while the arm backs off.
    origin: Any  # The state at that time.
    plan: Any  # Moves of the repertoire, counted from 1. The first is under way.
    target: Any  # The state that it aims at.
    chunk: Any  # The latest action, and those still to play.


class Scout(Agent):
    settings_from = 'scout'
    reads_pixels = False
    limits = dict.fromkeys(('chunk_steps', 'subgoal_steps', 'places', 'beam', 'plan_steps'), COUNT)
    limits |= dict(judge_hidden_dims=SIZES, judge_noise=NON_NEGATIVE, weight_decay=NON_NEGATIVE)

    def setup(self) -> None:
        self.judge = self.mlp(self.config.judge_hidden_dims)
        self.controller = self.mlp(self.config.actor_hidden_dims, self.config.chunk_steps * self.spec.action_dim)

    @nn.nowrap
    def statistics(self, dataset: Dataset) -> dict[str, np.ndarray]:
        found = skills.measure(dataset, self.config.places, self.config.subgoal_steps)
        things = f'columns {found["things"].tolist()}' if found['resting'].any() else 'every column, as none stays put'
        say(f'Goals ask for {things}. Kinds of move: {len(found["kinds"])}.')
        low, high = dataset.action_range()
        scale = 2 * dataset.actions[dataset.starts_transition].std(0) / np.where(high > low, high - low, 1)
        return found | {'action_scale': np.ones(1, np.float32) if self.config.discrete else np.maximum(scale, 1e-3)}

    @nn.nowrap
    def segments(self, dataset: Dataset, constants: Mapping[str, Any]) -> Segments:
        return skills.segments(dataset, constants)

    def request(self, draw: Draw) -> Request:
        first, last, kinds = draw.segment()
        chunks = draw.ahead(jnp.arange(self.config.chunk_steps)[:, None]).T
        states = {'before': first, 'after': last, 'soon': draw.ahead(self.config.chunk_steps)}
        return Request(states, {'kinds': kinds}, chunks)

    def raw(self, observations: Array) -> Array:
        """The newest frame, in the data's units."""
        if self.config.standardize:
            observations = observations * self.constant('observation_scale') + self.constant('observation_mean')
        return observations[..., -self.spec.observation_shape[0] :]

    def moved(self, things: Array, kinds: Array, places: Array) -> Array:
        """The things after a move of that kind to those places. The rest is context, and stays."""
        places = jnp.where(self.constant('switches'), self.constant('switch_sum') - things, places)
        return jnp.where(self.constant('kinds')[kinds], places, things)

    def outcomes(self, things: Array, goal: Array) -> Array:
        """Where each move of the repertoire would leave the things."""
        places = jnp.where(self.constant('move_to_goal')[:, None], goal, self.constant('move_places'))
        return self.moved(things[..., None, :], self.constant('move_kinds'), places)

    def neighbours(self, things: Array, kinds: Array) -> Array:
        """How many like things are near the one that moves, and on which side: what blocks it, and what holds it up."""
        bodies, scale = self.constant('bodies'), self.constant('thing_scale')
        places = jnp.take(skills.place(things, self.variables['constants']), bodies, axis=1, fill_value=0)
        size = jnp.linalg.norm(jnp.take(scale, bodies, fill_value=0), axis=1).max()
        offsets = (places - jnp.take_along_axis(places, kinds[:, None, None], axis=1)) / size
        seen = []
        for reach in NEAR:
            near = self.constant('alike')[kinds, :, None] * jnp.exp(-jnp.square(offsets / reach).sum(2, keepdims=True))
            seen += [near.sum(1), (near * offsets / reach).sum(1)]
        return jnp.concatenate(seen, axis=1)

    def odds(self, before: Array, kinds: Array, after: Array) -> Array:
        """The log odds that a move is real. Shown the switches, the judge would learn the data's moves by heart."""
        seen = [x[:, self.constant('movables')] for x in (before, after - before)]
        if self.constant('bodies').size:
            seen += [self.neighbours(x, kinds) for x in (before, after)]
        return self.judge(*seen, jax.nn.one_hot(kinds, len(self.constant('kinds'))))

    def steer(self, observations: Array, kinds: Array, targets: Array) -> Array:
        """The controller sees only the columns that a kind of move involves, so like things share what it learns."""
        count, aims = len(observations), self.constant('aims')
        change = (targets - self.raw(observations)) * aims[kinds]
        change /= self.constant('spread') if self.config.standardize else 1
        observations *= kinds[:, None] < len(aims) - 1  # The arm alone must work in states that the data never had.
        columns = jnp.concatenate([observations.reshape(count, -1, aims.shape[1]), change[:, None]], axis=1)
        seen = jnp.take_along_axis(columns, self.constant('views')[kinds, None], axis=2, fill_value=0)
        actions = self.controller(seen.reshape(count, -1), jax.nn.one_hot(kinds, len(aims)))
        return actions.reshape(count, self.config.chunk_steps, -1)

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {'controller': self.controller_loss(batch), 'judge': self.judge_loss(batch, key)}

    def controller_loss(self, batch: Batch) -> Array:
        config, s = self.config, batch['observations']
        arm_alone = jnp.arange(len(s)) % ARM_EVERY == ARM_EVERY - 1
        kinds = jnp.where(arm_alone, len(self.constant('kinds')), batch['kinds'])
        targets = self.raw(jnp.where(arm_alone[:, None], batch['soon'], batch['after']))
        chunk = self.steer(s, kinds, targets)
        actions = batch['actions'] / self.constant('action_scale')
        error = optax.softmax_cross_entropy(chunk, actions) if config.discrete else jnp.abs(chunk - actions).mean(-1)
        return ((kinds >= 0) * error.mean(1)).mean()

    def judge_loss(self, batch: Batch, key: Array) -> Array:
        """Made-up moves are like those that a search tries: another sample's outcome, under its kind or under any."""
        kinds, known, (kind_key, noise_key) = batch['kinds'], batch['kinds'] >= 0, jax.random.split(key)
        before, after = (
            skills.locate(self.raw(batch[end]), self.variables['constants']) for end in ('before', 'after')
        )
        any_kind = jax.random.randint(kind_key, kinds.shape, 0, len(self.constant('kinds')))
        tried = jnp.where(jnp.roll(known, 1) & (jnp.arange(len(kinds)) % 2 == 0), jnp.roll(kinds, 1), any_kind)
        before, kinds = jnp.tile(before, (2, 1)), jnp.append(kinds, tried)
        after = self.moved(before, kinds, jnp.concatenate([after, jnp.roll(after, 1, axis=0)]))
        noise = self.config.judge_noise * jax.random.normal(noise_key, (2, *before.shape))
        real, made_up = self.odds(before + noise[0], kinds, after + noise.sum(0)).reshape(2, -1)
        return (known * (jax.nn.softplus(-real) + jax.nn.softplus(made_up))).mean()

    def search(self, things: Array, goal: Array) -> Array:
        scout, variables = self.unbind()  # A bound network cannot be called in a compiled loop.

        def expand(before: Array) -> tuple[Array, Array]:
            after, kinds = self.outcomes(before, goal), jnp.tile(self.constant('move_kinds'), len(before))
            tried = jnp.repeat(before, after.shape[1], axis=0), kinds, after.reshape(len(kinds), -1)
            odds: Any = scout.apply(variables, *tried, method='odds')
            high = 2 * before[:, None] > self.constant('switch_sum')
            barred = self.constant('barred')[self.constant('move_kinds')]
            ruled_out = jnp.where(high, barred[..., 1], barred[..., 0]).any(-1)
            return after, 1 + jnp.exp(2 * (DOUBTFUL - odds.reshape(after.shape[:2]))) + RULED_OUT * ruled_out

        def miss(after: Array) -> Array:
            return MISS * jnp.square(after - goal).sum(-1)

        return beam_search(things, expand, miss, self.config.beam, self.config.plan_steps)

    @nn.nowrap
    def blank(self) -> Memory:
        state, chunk = self.spec.observation_shape, (self.config.chunk_steps, self.spec.action_dim)
        shapes = Memory(state, state, (), (), state, self.config.plan_steps, state, chunk)
        return Memory(*(np.zeros(shape, np.float32) for shape in shapes))

    @nn.nowrap
    def memory_size(self) -> int:
        return sum(x.size for x in self.blank())

    def follow(self, held: Memory, state: Array, goal: Array) -> Memory:
        """The plan at this step. After a move it goes on if all came out exactly, and is made anew if not."""
        found = self.variables['constants']
        things, wanted, has_things = skills.locate(state, found), skills.locate(goal, found), found['resting'].any()
        fresh = (held.plan[0] == 0) | (held.goal != goal).any()
        quiet = jnp.where(skills.stirs(held.previous, state, found), 0, held.quiet + 1)
        quiet = jnp.where(fresh, skills.SETTLE_ROWS + 1, quiet)

        gone, off = (jnp.abs(things - skills.locate(x, found)).max() for x in (held.origin, held.target))
        late = held.age + 1 >= self.constant('durations')[self.kind(held.plan)]
        over = ~fresh & (quiet >= skills.SETTLE_ROWS) & (late | (has_things & (gone > skills.MOVE)))
        failed = over & has_things & (off > skills.MOVE)
        begins, rest = fresh | over, jnp.append(held.plan[1:], 0)

        @jax.custom_batching.sequential_vmap  # Under a plain vmap, every episode would search at every step.
        def replan(needed: Array, things: Array, wanted: Array, plan: Array) -> Array:
            return jax.lax.cond(needed, lambda: self.search(things, wanted) + 1.0, lambda: plan)

        needed = fresh | (over & ((off >= skills.NUDGE) | (rest[0] == 0)))
        plan = replan(needed, things, wanted, jnp.where(over, rest, held.plan))
        target = skills.place(self.outcomes(things, wanted)[plan[0].astype(int) - 1], found)
        return Memory(
            goal=goal,
            previous=state,
            quiet=quiet,
            age=jnp.where(begins, -BACK_OFF * failed, held.age + 1),
            origin=jnp.where(begins, state, held.origin),
            plan=plan,
            target=jnp.where(begins, state.at[found['things']].set(target), held.target),
            chunk=jnp.roll(held.chunk, -1, axis=0),
        )

    def kind(self, plan: Array) -> Array:
        return self.constant('move_kinds')[plan[0].astype(int) - 1]

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        """For a batch of one episode."""
        found, state, goal = self.variables['constants'], self.raw(observations[0]), self.raw(goals[0])
        held = self.follow(ravel_pytree(self.blank())[1](memory[0]), state, goal)
        near = jnp.abs(skills.locate(state, found) - skills.locate(goal, found)) < THERE
        there, backing_off = near.all() & (held.quiet >= skills.SETTLE_ROWS), held.age < 0
        kind = jnp.where(there | backing_off, len(found['kinds']), self.kind(held.plan))
        target = jnp.select([there, backing_off], [goal, found['home']], held.target)
        chunk = self.steer(observations, kind[None], target[None])[0] * found['action_scale']
        held = held._replace(chunk=jnp.where(held.age % self.config.chunk_steps > 0, held.chunk, chunk))
        return self.action_policy(held.chunk[:1]).sample(key, temperature), ravel_pytree(held)[0][None]

    @nn.nowrap
    def optimizer(self, lr: optax.Schedule) -> optax.GradientTransformation:
        """Weight decay helps the judge to generalise, and costs the controller the precision to grasp."""
        return optax.adamw(
            lambda step: lr(step) * jnp.minimum((step + 1) / WARM_UP, 1),
            weight_decay=self.config.weight_decay,
            mask=lambda params: {name: name.startswith('judge/') for name in params},
        )


def get_config() -> ConfigDict:
    config = base_config(
        lr=3e-3,
        lr_schedule='cosine',
        batch_size=256,
        weight_decay=0.7,  # On the judge alone.
        judge_hidden_dims=(64, 64),
        judge_noise=0.03,  # On the judge's inputs, in deviations.
        actor_hidden_dims=(192, 192, 192),  # The controller.
        chunk_steps=4,  # Actions that are played before the controller looks again.
        subgoal_steps=25,  # Rows in a move, in data where nothing stays put.
        places=8,  # Typical outcomes of each kind of move that a plan may use, beside the goal's.
        beam=512,  # States that the search keeps at each depth.
        plan_steps=32,  # Moves in a plan, at most.
    )
    del config.discount
    return config


def get_settings(preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    # A maze has no things to move: its places are the waypoints of a plan, and it needs more of them.
    settings: dict[str, Any] = {} if data and data.manipulation else {'standardize': True, 'places': 32}
    if preset != 'paper':
        steps, episodes = (10_000, 100) if data and data.family == 'puzzle' else (20_000, 300)
        settings |= {'train_steps': steps, 'log_interval': 1000, 'eval_interval': steps, 'eval_episodes': 10}
        return settings | {'dataset_episodes': episodes}
    return settings | {'train_steps': 100_000, 'eval_interval': 50_000}
