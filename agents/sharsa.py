"""SHARSA: state, high-level action, reward, state, high-level action (Park et al., arXiv 2506.04168).

Two flow policies clone the data: π_h proposes subgoals w that lie n steps ahead, and π_l reaches one. An n-step SARSA
critic Q(s, g, w) picks the best of several proposals. So both the value's horizon and the policy's are n times shorter.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.nn import sigmoid
from ml_collections import ConfigDict
from optax import sigmoid_binary_cross_entropy as cross_entropy

from agents.parts.agent import Losses, base_config
from agents.parts.config import COUNT, goal_config
from agents.parts.distributions import Gaussian
from agents.parts.flow import FlowAgent, best_of
from agents.parts.horizon import n_step_request
from agents.parts.losses import td_target
from utils.data.sampler import Batch, Draw, Request


class SHARSA(FlowAgent):
    """V and Q are sigmoids of the networks' outputs, and H(p, y) = −y·log p − (1 − y)·log(1 − p)."""

    settings_from = 'sharsa'
    limits = dict(subgoal_steps=COUNT, num_samples=COUNT)

    def setup(self) -> None:
        self.value = self.mlp(self.config.value_hidden_dims)
        self.critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.target_critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.high_actor = self.mlp(self.config.actor_hidden_dims, self.goal_dim)
        self.low_actor = self.mlp(self.config.actor_hidden_dims, self.spec.action_dim)

    def value_loss(self, batch: Batch) -> Array:
        """mean H(V(s, g), aggᵢ Q̄ᵢ(s, g, w)), with w the state where the n-step return stops."""
        s, g, w = batch['observations'], batch['value_goals'], self.goal(batch, 'n_step_observations')
        logits = self.value(s, g)
        self.log(value=sigmoid(logits))
        return cross_entropy(logits, stop_gradient(self.aggregate(sigmoid(self.target_critic(s, g, w))))).mean()

    def critic_loss(self, batch: Batch) -> Array:
        """Σᵢ mean H(Qᵢ(s, g, w), y), with y = γᵏ if g is reached after k < n steps, and otherwise γⁿ·sg V(w, g)."""
        s, g, w = batch['observations'], batch['value_goals'], self.goal(batch, 'n_step_observations')
        targets = td_target(batch, sigmoid(self.value(batch['n_step_observations'], g)), batch['discounts'])
        return cross_entropy(self.critic(s, g, w), targets).sum(0).mean()

    def high_actor_loss(self, batch: Batch, key: Array) -> Array:
        """Flow matching of π_h(w | s, g), with w the subgoal on the way to g."""
        context = batch['observations'], batch['high_actor_goals']
        return self.flow_loss(self.high_actor, context, self.goal(batch, 'high_actor_targets'), key).mean()

    def low_actor_loss(self, batch: Batch, key: Array) -> Array:
        """Flow matching of π_l(a | s, w), with w the state n steps ahead."""
        context = batch['observations'], batch['low_actor_goals']
        return self.flow_loss(self.low_actor, context, batch['actions'], key).mean()

    def losses(self, batch: Batch, key: Array) -> Losses:
        high_key, low_key = jax.random.split(key)
        return {
            'value': self.value_loss(batch),
            'critic': self.critic_loss(batch),
            'high_actor': self.high_actor_loss(batch, high_key),
            'low_actor': self.low_actor_loss(batch, low_key),
        }

    def request(self, draw: Draw) -> Request:
        steps, (value_goals, _) = self.config.subgoal_steps, draw.goals(self.goal_rule('value'))
        request = n_step_request(draw, value_goals, steps, self.config.discount, gc_negative=False)
        (goals, is_random), subgoals = draw.goals(self.goal_rule('actor')), draw.ahead(steps)
        targets = jnp.where(is_random, subgoals, jnp.minimum(goals, subgoals))
        states = {'low_actor_goals': subgoals, 'high_actor_goals': goals, 'high_actor_targets': targets}
        return Request(request.states | states, request.extras)

    def subgoal(self, observations: Array, goals: Array, key: Array) -> Array:
        """Of `num_samples` subgoals from π_h, the one with the highest minᵢ Qᵢ. Its shape is (B, goal_dim)."""
        noise = jax.random.normal(key, (self.config.num_samples, *goals.shape))
        proposals = self.sample(self.high_actor, (observations, goals), noise)
        return best_of(proposals, self.critic(observations, goals, proposals).min(0))

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        high_key, low_key, noise_key = jax.random.split(key, 3)
        subgoals = self.subgoal(observations, goals, high_key)
        noise = jax.random.normal(low_key, (len(goals), self.spec.action_dim))
        actions = self.sample(self.low_actor, (observations, subgoals), noise)
        return Gaussian(actions).sample(noise_key, temperature), memory

    def subgoal_distances(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array, states: Array
    ) -> Array | None:
        """The root mean square of the difference between each state and the subgoal."""
        subgoal = self.subgoal(observations, goals, jax.random.split(key, 3)[0])
        return jnp.sqrt(jnp.square(self.as_goal(states) - subgoal).mean(-1))

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return self.as_return(self.value(observations, goals))


def get_config() -> ConfigDict:
    return base_config(
        discount=0.999,
        subgoal_steps=25,  # n.
        value_hidden_dims=(1024, 1024, 1024, 1024),  # The value and the critic.
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=False),
        q_agg='min',  # Or 'mean': what the value takes of the target critics.
        tau=0.005,  # Update rate of the target networks.
        layer_norm=True,
        actor_hidden_dims=(1024, 1024, 1024, 1024),  # Both flows.
        **goal_config('actor', current=0.0, future=0.5, random=0.5, geometric=True),
        flow_steps=10,  # Euler steps from noise to a sample.
        num_samples=32,  # Subgoals that the critic picks from.
    )
