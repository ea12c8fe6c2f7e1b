"""GCIQL: goal-conditioned implicit Q-learning (Kostrikov, Nair and Levine 2022; Park et al. 2025)."""

from jax import Array
from ml_collections import ConfigDict

from agents.parts.agent import Losses, base_config
from agents.parts.config import goal_config
from agents.parts.flat import Flat
from agents.parts.losses import iql_critic_loss, iql_value_loss, td_target
from agents.parts.networks import stop_gradient_params
from utils.data.sampler import Batch


class GCIQL(Flat):
    settings_from = 'gciql'

    def setup(self) -> None:
        super().setup()
        self.value = self.mlp(self.config.value_hidden_dims)
        self.critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.target_critic = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)

    def value_loss(self, batch: Batch) -> Array:
        """mean L_κ(minᵢ Q̄ᵢ(s, g, a) − V(s, g))."""
        s, g, a = batch['observations'], batch['value_goals'], batch['actions']
        value = self.value(s, g)
        self.log(value=value)
        return iql_value_loss(value, self.target_critic(s, g, a), self.config.expectile)

    def critic_loss(self, batch: Batch) -> Array:
        """Σᵢ mean (Qᵢ(s, g, a) − sg(r + γ·m·V(s', g)))²."""
        s, g, a = batch['observations'], batch['value_goals'], batch['actions']
        targets = td_target(batch, self.value(batch['next_observations'], g), self.config.discount)
        return iql_critic_loss(self.critic(s, g, a), targets)

    def actor_loss(self, batch: Batch) -> Array:
        """DDPG+BC on minᵢ Qᵢ(s, g, ·), or AWR with the advantage minᵢ Qᵢ(s, g, a) − V(s, g)."""
        s, g = batch['observations'], batch['actor_goals']
        if self.config.actor_loss == 'awr':
            return self.awr(batch, self.critic(s, g, batch['actions']).min(0) - self.value(s, g))
        return self.ddpg_bc(batch, lambda actions: stop_gradient_params(self.critic)(s, g, actions).min(0))

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {'value': self.value_loss(batch), 'critic': self.critic_loss(batch), 'actor': self.actor_loss(batch)}

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return self.value(observations, goals)


def get_config() -> ConfigDict:
    return base_config(
        actor_loss='ddpgbc',  # Or 'awr'.
        alpha=1.0,  # Weight of behavioural cloning in DDPG+BC, or AWR's inverse temperature.
        actor_hidden_dims=(512, 512, 512),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
        value_hidden_dims=(512, 512, 512),  # The value and the critic.
        layer_norm=True,
        expectile=0.9,  # κ of the value loss.
        tau=0.005,  # Update rate of the target networks.
        gc_negative=True,  # The reward is −1 until the goal and 0 there; or else 0 and 1.
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=True),
    )
