"""GCIVL: goal-conditioned implicit V-learning (Park, Frans, Eysenbach and Levine 2025)."""

from jax import Array
from ml_collections import ConfigDict

from agents.parts.agent import Losses, base_config
from agents.parts.config import goal_config
from agents.parts.flat import Flat
from agents.parts.losses import ivl_loss, td_target
from utils.data.sampler import Batch


class GCIVL(Flat):
    settings_from = 'gcivl'

    def setup(self) -> None:
        super().setup()
        self.value = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)
        self.target_value = self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)

    def value_loss(self, batch: Batch) -> Array:
        """Σᵢ mean L_κ(u, yᵢ − Vᵢ(s, g)), with yᵢ = r + γ·m·V̄ᵢ(s', g) and u = min y − mean V̄(s, g)."""
        s, next_s, g = batch['observations'], batch['next_observations'], batch['value_goals']
        value, targets = self.value(s, g), td_target(batch, self.target_value(next_s, g), self.config.discount)
        self.log(value=value)
        return ivl_loss(value, self.target_value(s, g), targets, self.config.expectile)

    def actor_loss(self, batch: Batch) -> Array:
        """AWR with the advantage V(s', g) − V(s, g), averaged over the ensemble."""
        s, next_s, g = batch['observations'], batch['next_observations'], batch['actor_goals']
        return self.awr(batch, (self.value(next_s, g) - self.value(s, g)).mean(0))

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {'value': self.value_loss(batch), 'actor': self.actor_loss(batch)}

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return self.value(observations, goals).mean(0)


def get_config() -> ConfigDict:
    return base_config(
        actor_hidden_dims=(512, 512, 512),
        value_hidden_dims=(512, 512, 512),
        layer_norm=True,
        expectile=0.9,  # κ of the value loss.
        tau=0.005,  # Update rate of the target networks.
        gc_negative=True,  # The reward is −1 until the goal and 0 there; or else 0 and 1.
        alpha=10.0,  # AWR's inverse temperature.
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=True),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
    )
