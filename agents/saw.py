"""SAW: subgoal advantage-weighted policy bootstrapping (Zhou and Kao, arXiv 2505.14975).

One flat policy π(a | s, g) acts. It imitates a subpolicy π_l(a | s, w), which only has to reach near goals, at the
data's subgoals w that bring g nearer. So it gains what HIQL's two levels gain, and no network proposes subgoals.
"""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient
from ml_collections import ConfigDict

from agents.hiql import HIQL
from agents.parts.agent import Losses, base_config
from agents.parts.config import NON_NEGATIVE, goal_config
from agents.parts.losses import awr_loss
from agents.parts.networks import length_normalize
from utils.data.sampler import Batch


class SAW(HIQL):
    """The value, its loss and the batch are HIQL's, in `Hierarchical` of cta.py."""

    settings_from = 'saw'
    limits = dict(awr_alpha=NON_NEGATIVE, kl_alpha=NON_NEGATIVE)

    def setup(self) -> None:
        self.eta = self.mlp(self.config.rep_hidden_dims, self.config.rep_dim)
        self.actor_eta = self.mlp(self.config.rep_hidden_dims, self.config.rep_dim)
        self.value, self.target_value = self.value_network(), self.value_network()
        self.actor, self.low_actor = self.actor_mlp(self.spec.action_dim), self.actor_mlp(self.spec.action_dim)

    def policy_output(self, observations: Array, goals: Array) -> Array:
        """The mean or the logits of π(· | s, z(s, g)), of shape (B, action_dim). Its losses train the η of this z."""
        eta = self.eta if self.config.share_goal_rep else self.actor_eta
        return self.actor(observations, length_normalize(eta(observations, goals)))

    def advantage(self, batch: Batch, state: str, goal: str) -> Array:
        """V(x, g) − V(s, g), for the states x of that key."""
        return self.mean_value(batch, state, goal) - self.mean_value(batch, 'observations', goal)

    def low_actor_loss(self, batch: Batch) -> Array:
        """AWR on log π_l(a | s, w), with the advantage V(s', w) − V(s, w) and w the state k steps ahead."""
        advantage = self.advantage(batch, 'next_observations', 'low_actor_goals')
        output = self.low_actor(batch['observations'], batch['low_actor_goals'])
        log_prob = self.action_policy(output).log_prob(batch['actions'])
        self.log(low_advantage=advantage, low_log_prob=log_prob)
        return awr_loss(advantage, self.config.low_alpha, log_prob)

    def actor_loss(self, batch: Batch, output: Array) -> Array:
        """AWR on log π(a | s, g), with the advantage V(s', g) − V(s, g). `output` is `policy_output(s, g)`."""
        advantage = self.advantage(batch, 'next_observations', 'high_actor_goals')
        log_prob = self.action_policy(output).log_prob(batch['actions'])
        self.log(advantage=advantage, log_prob=log_prob)
        return awr_loss(advantage, self.config.awr_alpha, log_prob)

    def waypoint_loss(self, batch: Batch, output: Array) -> Array:
        """mean min(exp(β·sg A), 100)·D(sg π_l(· | s, w), π(· | s, g)), with A = V(w, g) − V(s, g).

        D is the squared distance between the two means, or the KL divergence where actions are discrete.
        """
        advantage = self.advantage(batch, 'high_actor_targets', 'high_actor_goals')
        target = stop_gradient(self.low_actor(batch['observations'], self.goal(batch, 'high_actor_targets')))
        if self.config.discrete:
            divergence = optax.kl_divergence(jax.nn.log_softmax(output), jax.nn.softmax(target))
        else:
            divergence = jnp.square(output - target).sum(-1)
        self.log(waypoint_advantage=advantage, divergence=divergence)
        return awr_loss(advantage, self.config.kl_alpha, -divergence)

    def losses(self, batch: Batch, key: Array) -> Losses:
        output = self.policy_output(batch['observations'], batch['high_actor_goals'])
        return {
            'value': self.value_loss(batch),
            'low_actor': self.low_actor_loss(batch),
            'actor': self.actor_loss(batch, output),
            'waypoint': self.waypoint_loss(batch, output),
        }

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        return self.action_policy(self.policy_output(observations, goals)).sample(key, temperature), memory


def get_config() -> ConfigDict:
    return base_config(
        subgoal_steps=10,  # k.
        rep_dim=10,  # Size of the goal representations z.
        rep_hidden_dims=(512, 512, 512),  # The value's η, and the policy's.
        share_goal_rep=False,  # Whether the policy takes the value's η, and trains it too.
        value_hidden_dims=(512, 512, 512),
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=True),
        expectile=0.7,  # κ of the value loss.
        gc_negative=True,  # The reward is −1 until the goal and 0 there; or else 0 and 1.
        tau=0.005,  # Update rate of the target networks.
        layer_norm=True,
        actor_hidden_dims=(512, 512, 512),  # π and π_l.
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
        low_alpha=3.0,  # AWR's inverse temperature for π_l.
        awr_alpha=3.0,  # The same for π.
        kl_alpha=3.0,  # β, the inverse temperature of a subgoal's advantage.
    )
