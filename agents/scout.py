"""Scout: discover skills in the data, search for a sequence of them that reaches the goal, and execute it.

Like CTA, it treats a task as a change and the rest as context, and makes changes in contexts where it never saw them.
planning/skills.py finds the skills, and skill_set.py names the sizes D, O, K and C. The feasibility model (`judge`
in parameters, settings and logs) says which skills can succeed, and planning/search.py plans with it. The controller
clones a skill's actions, in chunks as in Q-chunking (Li, Zhou and Levine 2025).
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
from agents.planning.objects import INVOLVED, MIN_CHANGE
from agents.planning.search import beam_search
from agents.planning.skill_set import SkillSet, migrated
from agents.planning.skills import discover, segments
from agents.planning.summary import summary
from utils.console import say
from utils.data.catalog import DatasetSpec
from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Draw, Request, Segments

DOUBTFUL_LOGIT = -1.5  # At this feasibility logit a skill costs 2. Each unit lower multiplies the extra cost by e².
FORBIDDEN_COST = 1000.0  # The extra cost of a skill whose precondition does not hold.
GOAL_COST = 10.0  # The cost of ending a plan with one column one standard deviation from the goal.
RADII = (0.7, 1.4)  # Within these, objects of one type are neighbours. At a distance of 1 they touch.
ARM_EVERY, ARM_DISCOUNT = 8, 0.75  # One sample in this many trains the arm alone, to reach a pose a few steps ahead.
WARMUP_STEPS = 200


class Memory(NamedTuple):
    """What `act` carries from step to step. An episode starts with zeros."""

    goal: Any
    previous: Any  # The state one step ago.
    rest_steps: Any  # Steps since an object last moved.
    elapsed: Any  # Steps since the current skill began. It is negative while the arm backs off.
    idle_steps: Any  # Steps since the current skill last moved its object, from 1. It is 0 until it first does.
    start: Any  # The state in which the current skill began.
    plan: Any  # Candidates, counted from 1. The first is being executed.
    target: Any  # The state that it should lead to.
    chunk: Any  # The latest action, and those still to be played.


class Scout(Agent):
    settings_from = 'scout'
    reads_pixels = False
    limits = dict.fromkeys(('chunk_steps', 'subgoal_steps', 'places', 'beam', 'plan_steps'), COUNT)
    limits |= dict(judge_hidden_dims=SIZES, judge_noise=NON_NEGATIVE, weight_decay=NON_NEGATIVE)

    def setup(self) -> None:
        self.judge = self.mlp(self.config.judge_hidden_dims)
        self.controller = self.mlp(self.config.actor_hidden_dims, self.config.chunk_steps * self.spec.action_dim)

    @property
    def skills(self) -> SkillSet:
        return SkillSet.load(self.constant)

    @nn.nowrap
    def statistics(self, dataset: Dataset) -> dict[str, np.ndarray]:
        found = discover(dataset, self.config.places, self.config.subgoal_steps, self.spec.goal_columns)
        say(summary(dataset, found))
        low, high = dataset.action_range()
        scale = 2 * dataset.actions[dataset.starts_transition].std(0) / np.where(high > low, high - low, 1)
        scale = np.ones(1, np.float32) if self.config.discrete else np.maximum(scale, 1e-3)
        return found.constants() | {'action_scale': scale}

    @nn.nowrap
    def migrate(self, constants: Mapping[str, Any]) -> dict[str, Any]:
        return migrated(constants)

    @nn.nowrap
    def segments(self, dataset: Dataset, constants: Mapping[str, Any]) -> Segments:
        return segments(dataset, SkillSet.load(constants.__getitem__))

    def request(self, draw: Draw) -> Request:
        first, last, skills = draw.segment()
        chunks = draw.ahead(jnp.arange(self.config.chunk_steps)[:, None]).T
        states = {'segment_starts': first, 'segment_ends': last, 'poses': draw.ahead(draw.geometric(ARM_DISCOUNT))}
        return Request(states, {'skills': skills}, chunks)

    def raw_state(self, observations: Array) -> Array:
        """The newest frame (..., D), in the data's units."""
        if self.config.standardize:
            observations = observations * self.constant('observation_scale') + self.constant('observation_mean')
        return observations[..., -self.spec.observation_shape[0] :]

    def raw_goal(self, goal: Array) -> Array:
        """The goal as a state (D,) in the data's units. Columns that it does not name are those of the home pose."""
        if not self.spec.goal_columns:
            return self.raw_state(goal)
        if self.config.standardize:
            scale, mean = (self.as_goal(self.constant(f'observation_{x}')) for x in ('scale', 'mean'))
            goal = goal * scale + mean
        return jnp.asarray(self.skills.home).at[np.array(self.spec.goal_columns)].set(goal)

    def goal_error(self, objects: Array, goal: Array) -> Array:
        """How far objects (..., O) are from the goal's (O,). It is 0 in the columns that the goal does not name."""
        if not self.spec.goal_columns:
            return objects - goal
        return (objects - goal) * jnp.isin(self.skills.object_columns, np.array(self.spec.goal_columns))

    def apply_skill(self, objects: Array, skills: Array, targets: Array) -> Array:
        """Objects (..., O) after skills (...) with targets (..., O). Binary columns flip, and the context stays."""
        targets = jnp.where(self.skills.binary, self.skills.binary_sum - objects, targets)
        return jnp.where(self.skills.masks[skills], targets, objects)

    def outcomes(self, objects: Array, goal: Array) -> Array:
        """Objects (..., O) after each candidate, of shape (..., C, O), for the goal's objects (O,)."""
        targets = jnp.where(self.skills.candidate_to_goal[:, None], goal, self.skills.candidate_targets)
        return self.apply_skill(objects[..., None, :], self.skills.candidate_skills, targets)

    def neighbours(self, objects: Array, skills: Array) -> Array:
        """For objects (B, O), the soft count and offset of those near the moved one, which may block or support it."""
        found, features = self.skills, []
        positions = objects * found.position_fit[0] + found.position_fit[1]
        positions = jnp.take(positions, found.positions, axis=1, fill_value=0)
        offsets = positions - jnp.take_along_axis(positions, skills[:, None, None], axis=1)
        for radius in RADII:
            near = found.same_type[skills, :, None] * jnp.exp(-jnp.square(offsets / radius).sum(2, keepdims=True))
            features += [near.sum(1), (near * offsets / radius).sum(1)]
        return jnp.concatenate(features, axis=1)

    def feasibility(self, objects: Array, skills: Array, outcomes: Array) -> Array:
        """The logit f(o, k, o'), of shape (B,). It does not see binary columns, because it would memorise the data."""
        features = [x[:, self.skills.continuous] for x in (objects, outcomes - objects)]
        if self.skills.positions.size:
            features += [self.neighbours(x, skills) for x in (objects, outcomes)]
        return self.judge(*features, jax.nn.one_hot(skills, len(self.skills.masks)))

    def waypoint(self, state: Array, target: Array) -> Array:
        """The raw state (D,) to head for on the route to a target. That is the target itself where it is in reach."""
        found = self.skills
        here, there = (jnp.square(found.cells - found.objects(x)).sum(1).argmin() for x in (state, target))
        cell = found.waypoints[here, there]
        return jnp.where(cell < 0, target, target.at[found.object_columns].set(found.unstandardize(found.cells[cell])))

    def action_chunk(self, observations: Array, skills: Array, targets: Array) -> Array:
        """π(s, k, target), of shape (B, chunk_steps, action_dim), for raw targets (B, D). Skill K moves the arm alone.

        The controller sees only the columns that the skill involves, so objects of one type share what it learns.
        """
        count, masks = len(observations), self.skills.controller_targets
        change = (targets - self.raw_state(observations)) * masks[skills]
        change /= self.skills.std if self.config.standardize else 1
        observations *= skills[:, None] < len(masks) - 1  # The arm alone must also work in states outside the data.
        columns = jnp.concatenate([observations.reshape(count, -1, masks.shape[1]), change[:, None]], axis=1)
        inputs = jnp.take_along_axis(columns, self.skills.controller_inputs[skills, None], axis=2, fill_value=0)
        actions = self.controller(inputs.reshape(count, -1), jax.nn.one_hot(skills, len(masks)))
        return actions.reshape(count, self.config.chunk_steps, -1)

    def controller_loss(self, batch: Batch) -> Array:
        """mean 1[k ≥ 0]·|π(s, k, segment's end) − a / action_scale|. For discrete actions, the cross-entropy."""
        config, s = self.config, batch['observations']
        arm_alone = jnp.arange(len(s)) % ARM_EVERY == ARM_EVERY - 1
        skills = jnp.where(arm_alone, len(self.skills.masks), batch['skills'])
        targets = self.raw_state(jnp.where(arm_alone[:, None], batch['poses'], batch['segment_ends']))
        chunk, actions = self.action_chunk(s, skills, targets), batch['actions'] / self.constant('action_scale')
        error = optax.softmax_cross_entropy(chunk, actions) if config.discrete else jnp.abs(chunk - actions).mean(-1)
        return ((skills >= 0) * error.mean(1)).mean()

    def feasibility_loss(self, batch: Batch, key: Array) -> Array:
        """mean 1[k ≥ 0]·(softplus(−f(o, k, o')) + softplus(f(o, k⁻, o⁻))), with Gaussian noise on the objects.

        Negatives resemble what the search tries: another sample's outcome, under its own skill or a random one. A skill
        that takes one object along with another also has as negatives its own outcomes with one of them left behind.
        """
        found, skills, known = self.skills, batch['skills'], batch['skills'] >= 0
        (skill_key, object_key, noise_key), turn = jax.random.split(key, 3), jnp.arange(len(skills)) % 4
        before, after = (found.objects(self.raw_state(batch[x])) for x in ('segment_starts', 'segment_ends'))
        random = jax.random.randint(skill_key, skills.shape, 0, len(found.masks))
        negatives = jnp.where(jnp.roll(known, 1) & (turn % 2 == 0), jnp.roll(skills, 1), random)
        moved = found.masks[skills] & ~found.binary
        left = found.same_object[jax.random.categorical(object_key, jnp.log(moved))]
        partial = (moved & ~left).any(1) & (turn < 2)
        wrong = jnp.where(partial[:, None], jnp.where(left, before, after), jnp.roll(after, 1, axis=0))
        before, skills = jnp.tile(before, (2, 1)), jnp.append(skills, jnp.where(partial, skills, negatives))
        after = self.apply_skill(before, skills, jnp.concatenate([after, wrong]))
        noise = self.config.judge_noise * jax.random.normal(noise_key, (2, *before.shape))
        positive, negative = self.feasibility(before + noise[0], skills, after + noise.sum(0)).reshape(2, -1)
        return (known * (jax.nn.softplus(-positive) + jax.nn.softplus(negative))).mean()

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {'controller': self.controller_loss(batch), 'judge': self.feasibility_loss(batch, key)}

    def search(self, objects: Array, goal: Array) -> Array:
        """The cheapest plan found from objects (O,) to the goal's (O,): `plan_steps` candidates, padded with -1."""
        found, (scout, variables) = self.skills, self.unbind()  # A bound network cannot be called in a compiled loop.

        def expand(before: Array) -> tuple[Array, Array]:
            after, skills = self.outcomes(before, goal), jnp.tile(found.candidate_skills, len(before))
            inputs = jnp.repeat(before, after.shape[1], axis=0), skills, after.reshape(len(skills), -1)
            logits: Any = scout.apply(variables, *inputs, method='feasibility')
            high, forbidden = 2 * before[:, None] > found.binary_sum, found.forbidden[found.candidate_skills]
            violated = jnp.where(high, forbidden[..., 1], forbidden[..., 0]).any(-1)
            doubt = jnp.exp(2 * (DOUBTFUL_LOGIT - logits.reshape(after.shape[:2])))
            return after, 1 + doubt + FORBIDDEN_COST * violated

        def end_cost(end: Array) -> Array:
            return GOAL_COST * jnp.square(self.goal_error(end, goal)).sum(-1)

        return beam_search(objects, expand, end_cost, self.config.beam, self.config.plan_steps)

    @nn.nowrap
    def empty_memory(self) -> Memory:
        state, chunk = self.spec.observation_shape, (self.config.chunk_steps, self.spec.action_dim)
        shapes = Memory(state, state, (), (), (), state, self.config.plan_steps, state, chunk)
        return Memory(*(np.zeros(shape, np.float32) for shape in shapes))

    @nn.nowrap
    def memory_size(self) -> int:
        return sum(x.size for x in self.empty_memory())

    def advance_plan(self, memory: Memory, state: Array, goal: Array) -> Memory:
        """The memory at a raw state and goal (D,). When a skill ends, it replans unless the outcome was as planned."""
        found = self.skills
        objects, goal_objects, has_objects = found.objects(state), found.objects(goal), found.resting.any()
        new_goal = (memory.plan[0] == 0) | (memory.goal != goal).any()
        rest_steps = jnp.where(found.in_motion(memory.previous, state), 0, memory.rest_steps + 1)
        rest_steps = jnp.where(new_goal, found.settle_steps + 1, rest_steps)

        change, error = (jnp.abs(objects - found.objects(x)).max() for x in (memory.start, memory.target))
        skill, moving = self.current_skill(memory), jnp.abs(state - memory.previous) > found.tolerance
        touched = (moving[found.object_columns] & found.masks[skill]).any()
        idle_steps = jnp.where(touched, 1, memory.idle_steps + (memory.idle_steps > 0))
        late, stuck = (memory.elapsed + 1 >= x[skill] for x in (found.durations, found.time_limits))
        stuck |= has_objects & (idle_steps > found.patience)
        settled = (rest_steps >= found.settle_steps) & (late | (has_objects & (change > MIN_CHANGE)))
        ended = ~new_goal & (settled | stuck)
        failed = ended & has_objects & (error > MIN_CHANGE)
        begins, remaining = new_goal | ended, jnp.append(memory.plan[1:], 0)

        @jax.custom_batching.sequential_vmap  # Under a plain vmap, every episode would search at every step.
        def replan(needed: Array, objects: Array, goal_objects: Array, plan: Array) -> Array:
            return jax.lax.cond(needed, lambda: self.search(objects, goal_objects) + 1.0, lambda: plan)

        needed = new_goal | (ended & ((error >= INVOLVED) | (remaining[0] == 0)))
        plan = replan(needed, objects, goal_objects, jnp.where(ended, remaining, memory.plan))
        outcome = found.unstandardize(self.outcomes(objects, goal_objects)[plan[0].astype(int) - 1])
        elapsed = jnp.where(begins, -found.back_off_steps * failed, memory.elapsed + 1)
        start = jnp.where(begins, state, memory.start)
        target = jnp.where(begins, state.at[found.object_columns].set(outcome), memory.target)
        idle_steps, chunk = jnp.where(begins | (elapsed < 0), 0, idle_steps), jnp.roll(memory.chunk, -1, axis=0)
        return Memory(goal, state, rest_steps, elapsed, idle_steps, start, plan, target, chunk)

    def current_skill(self, memory: Memory) -> Array:
        return self.skills.candidate_skills[memory.plan[0].astype(int) - 1]

    def planned_states(self, memory: Array) -> Array | None:
        now, found = ravel_pytree(self.empty_memory())[1](memory), self.skills

        def follow(objects: Array, candidate: Array) -> tuple[Array, Array]:
            objects = self.outcomes(objects, found.objects(now.goal))[candidate.astype(int) - 1]
            state = now.start.at[found.object_columns].set(found.unstandardize(objects))
            return objects, jnp.where(candidate > 0, state, jnp.nan)

        return jax.lax.scan(follow, found.objects(now.start), now.plan)[1]

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        """B is 1 here: the caller maps this over episodes."""
        found, state, goal = self.skills, self.raw_state(observations[0]), self.raw_goal(goals[0])
        now = self.advance_plan(ravel_pytree(self.empty_memory())[1](memory[0]), state, goal)
        near = jnp.abs(self.goal_error(found.objects(state), found.objects(goal))) < found.goal_tolerance
        at_goal, backing_off = near.all() & (now.rest_steps >= found.settle_steps), now.elapsed < 0
        skill = jnp.where(at_goal | backing_off, len(found.masks), self.current_skill(now))
        target = jnp.select([at_goal, backing_off], [goal, found.back_off_pose], self.waypoint(state, now.target))
        chunk = self.action_chunk(observations, skill[None], target[None])[0] * self.constant('action_scale')
        linear, reach = backing_off & ~at_goal & found.back_off_gain.any(), found.back_off_reach
        chunk = jnp.where(linear, (target - state).clip(-reach, reach) @ found.back_off_gain, chunk)
        played = jnp.where(linear, 1, jnp.minimum(self.config.chunk_steps, found.open_loop_steps))
        now = now._replace(chunk=jnp.where(now.elapsed % played > 0, now.chunk, chunk))
        return self.action_policy(now.chunk[:1]).sample(key, temperature), ravel_pytree(now)[0][None]

    @nn.nowrap
    def optimizer(self, lr: optax.Schedule) -> optax.GradientTransformation:
        """Weight decay helps the feasibility model to generalise. The controller has none, as grasps need precision."""
        return optax.adamw(
            lambda step: lr(step) * jnp.minimum((step + 1) / WARMUP_STEPS, 1),
            weight_decay=self.config.weight_decay,
            mask=lambda params: {name: name.startswith('judge/') for name in params},
        )


def get_config() -> ConfigDict:
    config = base_config(
        lr=3e-3,
        lr_schedule='cosine',
        batch_size=256,
        standardize=True,
        weight_decay=0.7,  # On the feasibility model only.
        judge_hidden_dims=(64, 64),  # The feasibility model.
        judge_noise=0.03,  # Standard deviation of the noise on its standardised inputs.
        actor_hidden_dims=(192, 192, 192),  # The controller.
        chunk_steps=4,  # Actions in a chunk. Where the data changes fast, only its first few are played.
        subgoal_steps=25,  # Length of a skill segment, in data where no column rests.
        places=8,  # Typical targets of each skill that a plan may use, beside the goal.
        beam=512,  # States that the search keeps at each depth.
        plan_steps=32,  # The most skills in a plan.
    )
    del config.discount
    return config


def get_settings(preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    if preset == 'paper':
        return {'train_steps': 100_000, 'eval_interval': 50_000}
    episodes = round(300_000 / (data.episode_rows - 1)) if data else 300
    settings = {'train_steps': 20_000, 'log_interval': 1000, 'eval_interval': 20_000, 'eval_episodes': 10}
    return settings | {'dataset_episodes': episodes}
