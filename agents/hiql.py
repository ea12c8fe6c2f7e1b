"""HIQL: hierarchical implicit Q-learning (Park, Ghosh, Eysenbach and Levine 2023)."""

from jax import Array
from ml_collections import ConfigDict

from agents.cta import Hierarchical
from agents.parts.agent import base_config
from agents.parts.config import goal_config
from agents.parts.distributions import Gaussian
from agents.parts.networks import length_normalize
from utils.data.sampler import Batch


class HIQL(Hierarchical):
    """Its three losses are the methods of `Hierarchical`, in cta.py."""

    settings_from = 'hiql'

    def subgoal_rep(self, batch: Batch, state: str, goal: str) -> Array:
        """z(s, g) = η([s, g]), scaled to length √rep_dim."""
        return length_normalize(self.eta(batch[state], self.goal(batch, goal)))

    def high_policy(self, batch: Batch, state: str, goal: str) -> Gaussian:
        """π_h(· | s, g)."""
        return Gaussian(self.high_actor(batch[state], batch[goal]))


def get_config() -> ConfigDict:
    return base_config(
        subgoal_steps=10,  # k.
        rep_dim=10,  # Size of the subgoal representation z.
        rep_hidden_dims=(512, 512, 512),  # η.
        value_hidden_dims=(512, 512, 512),
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=True),
        expectile=0.7,  # κ of the value loss.
        gc_negative=True,  # The reward is −1 until the goal and 0 there; or else 0 and 1.
        tau=0.005,  # Update rate of the target networks.
        layer_norm=True,
        actor_hidden_dims=(512, 512, 512),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
        low_alpha=3.0,  # AWR's inverse temperature for π_l.
        high_alpha=3.0,  # The same for π_h.
        low_actor_rep_grad=False,  # Whether the loss of π_l trains η too.
    )
