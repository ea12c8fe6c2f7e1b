"""GCBC: goal-conditioned behavioural cloning (Lynch et al. 2019; Ghosh et al. 2021)."""

from jax import Array
from ml_collections import ConfigDict

from agents.parts.agent import Losses, base_config
from agents.parts.config import goal_config
from agents.parts.flat import Flat
from utils.data.sampler import Batch


class GCBC(Flat):
    settings_from = 'gcbc'

    def actor_loss(self, batch: Batch) -> Array:
        """−mean log π(a | s, g)."""
        return -self.log_prob(batch).mean()

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {'actor': self.actor_loss(batch)}


def get_config() -> ConfigDict:
    return base_config(
        actor_hidden_dims=(512, 512, 512),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
    )
