"""DQC: decoupled Q-chunking (Li, Park and Levine, arXiv 2512.10926).

A chunk critic values the next h actions, so its h-step backup has no off-policy bias. An action critic is distilled
from it, and values only the first h_a of them. It picks the best of several short chunks from a flow that clones the
data.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.nn import log_sigmoid, logsumexp, sigmoid
from ml_collections import ConfigDict
from optax import sigmoid_binary_cross_entropy as cross_entropy

from agents.parts.agent import Config, Losses, base_config
from agents.parts.config import COUNT, FRACTION, goal_config
from agents.parts.distributions import Gaussian
from agents.parts.flow import FlowAgent, best_of
from agents.parts.horizon import n_step_request, play_chunk, with_action_chunks
from agents.parts.losses import td_target
from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Draw, Request
from utils.errors import UserError


class DQC(FlowAgent):
    """V and both Q are sigmoids of the networks' outputs, and H(p, y) = −y·log p − (1 − y)·log(1 − p)."""

    settings_from = 'dqc'
    limits = dict(backup_horizon=COUNT, policy_chunk_size=COUNT, best_of_n=COUNT, kappa_b=FRACTION, kappa_d=FRACTION)

    def setup(self) -> None:
        self.value = self.mlp(self.config.value_hidden_dims)
        self.chunk_critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.target_critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.actor = self.mlp(self.config.actor_hidden_dims, self.config.policy_chunk_size * self.spec.action_dim)

    def backup(self, batch: Batch) -> Array:
        """y = γᵏ if g is reached after k < h steps, and otherwise γʰ·sg V(s_h, g). Its shape is (B,)."""
        next_value = sigmoid(self.value(batch['n_step_observations'], batch['value_goals']))
        return td_target(batch, next_value, batch['discounts'])

    def chunk_logits(self, batch: Batch) -> Array:
        """The logits of Qᶜ(s, g, a₁…a_h), of shape (E, B)."""
        return self.chunk_critic(batch['observations'], batch['value_goals'], chunk(batch, self.config.backup_horizon))

    def chunk_critic_loss(self, batch: Batch) -> Array:
        """mean H(Qᶜᵢ(s, g, a₁…a_h), y)."""
        return mean_of_whole_chunks(batch, cross_entropy(self.chunk_logits(batch), self.backup(batch)))

    def critic_loss(self, batch: Batch) -> Array:
        """mean |κ_d − 1[tᵢ < Qᵢ]|·H(Qᵢ(s, g, a₁…a_hₐ), tᵢ): an expectile of tᵢ = sg Qᶜᵢ, or else of y."""
        s, g, a = batch['observations'], batch['value_goals'], chunk(batch, self.config.policy_chunk_size)
        targets = (
            stop_gradient(sigmoid(self.chunk_logits(batch))) if self.config.use_chunk_critic else self.backup(batch)
        )
        logits, kappa = self.critic(s, g, a), self.config.kappa_d
        weights = jnp.where(targets >= sigmoid(logits), kappa, 1 - kappa)
        return mean_of_whole_chunks(batch, weights * cross_entropy(logits, targets))

    def value_loss(self, batch: Batch) -> Array:
        """mean |κ_b − 1[d < 0]|·|d|, with d = logit aggᵢ Q̄ᵢ(s, g, a₁…a_hₐ) − logit V(s, g): a quantile of Q̄."""
        s, g, a = batch['observations'], batch['value_goals'], chunk(batch, self.config.policy_chunk_size)
        logits, q, kappa = self.value(s, g), stop_gradient(self.target_critic(s, g, a)), self.config.kappa_b
        # The logit of a mean of sigmoids, in a form that stays finite where they round to 1.
        targets = (
            q.min(0) if self.config.q_agg == 'min' else logsumexp(log_sigmoid(q), 0) - logsumexp(log_sigmoid(-q), 0)
        )
        self.log(value=sigmoid(logits))
        return mean_of_whole_chunks(batch, jnp.where(targets >= logits, kappa, 1 - kappa) * jnp.abs(targets - logits))

    def actor_loss(self, batch: Batch, key: Array) -> Array:
        """Flow matching of π(a₁…a_hₐ | s), which does not see the goal."""
        actions = chunk(batch, self.config.policy_chunk_size)
        return mean_of_whole_chunks(batch, self.flow_loss(self.actor, (batch['observations'],), actions, key))

    def losses(self, batch: Batch, key: Array) -> Losses:
        losses = {
            'value': self.value_loss(batch),
            'critic': self.critic_loss(batch),
            'actor': self.actor_loss(batch, key),
        }
        return losses | ({'chunk_critic': self.chunk_critic_loss(batch)} if self.config.use_chunk_critic else {})

    def request(self, draw: Draw) -> Request:
        steps, (goals, _) = self.config.backup_horizon, draw.goals(self.goal_rule('value'))
        request = n_step_request(draw, goals, steps, self.config.discount, gc_negative=False)
        return with_action_chunks(request, draw, steps)

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        (flow_key, noise_key), shape = jax.random.split(key), (self.config.policy_chunk_size, self.spec.action_dim)
        noise = jax.random.normal(flow_key, (self.config.best_of_n, len(goals), shape[0] * shape[1]))
        proposals = jnp.clip(self.sample(self.actor, (observations,), noise, needed=(memory[:, 0] == 0).any()), -1, 1)
        best = best_of(proposals, self.aggregate(self.critic(observations, goals, proposals)))
        actions, memory = play_chunk(best.reshape(-1, *shape), memory)
        return Gaussian(actions).sample(noise_key, temperature), memory

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return self.as_return(self.value(observations, goals))

    @nn.nowrap
    def memory_size(self) -> int:
        return int(1 + self.config.policy_chunk_size * self.spec.action_dim)

    @nn.nowrap
    def statistics(self, dataset: Dataset) -> dict[str, np.ndarray]:
        if (longest := dataset.lengths.max() - 1) < self.config.backup_horizon:
            raise UserError(
                f'The longest episode has {longest} transitions, too few for a chunk of {self.config.backup_horizon}. '
                'Lower --agent.backup_horizon.'
            )
        return {}

    @classmethod
    def check_config(cls, config: Config) -> None:
        super().check_config(config)
        if config['policy_chunk_size'] > config['backup_horizon']:
            raise UserError(
                f'--agent.policy_chunk_size={config["policy_chunk_size"]} must be at most '
                f'--agent.backup_horizon={config["backup_horizon"]}.'
            )


def chunk(batch: Batch, steps: int) -> Array:
    """The next actions as one vector, of shape (B, steps x action_dim)."""
    return jax.lax.collapse(batch['actions'][:, :steps], 1)


def mean_of_whole_chunks(batch: Batch, losses: Array) -> Array:
    """The mean of losses ([E,] B) over the transitions whose episode goes on for h actions."""
    whole = batch['chunk_masks'][:, -1]
    return ((losses * whole).sum(-1) / jnp.maximum(whole.sum(), 1)).mean()


def get_config() -> ConfigDict:
    return base_config(
        batch_size=4096,
        discount=0.999,
        backup_horizon=25,  # h, the steps of a backup and of the chunk critic's chunks.
        policy_chunk_size=5,  # h_a, the actions that are chosen at once.
        use_chunk_critic=True,  # Without it, the action critic takes the h-step backup itself.
        kappa_d=0.5,  # The expectile at which the action critic is distilled.
        kappa_b=0.9,  # The quantile of the action critic that the value takes.
        value_hidden_dims=(1024, 1024, 1024, 1024),  # The value and both critics.
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=False),
        q_agg='mean',  # Or 'min': what the value and the policy take of the action critics.
        tau=0.005,  # Update rate of the target networks.
        layer_norm=True,
        actor_hidden_dims=(1024, 1024, 1024, 1024),
        flow_steps=10,  # Euler steps from noise to a sample.
        best_of_n=32,  # Chunks that the action critic picks from.
    )
