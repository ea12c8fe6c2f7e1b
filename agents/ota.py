"""OTA: option-aware temporally abstracted value learning (Ahn, Choi, Han and Moon, arXiv 2505.12737).

HIQL with a second value, for the high-level policy alone. That value counts an option of n steps as one step, so a far
goal is n times fewer backups away, and the sign of a subgoal's advantage is less often wrong.
"""

import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from agents import hiql
from agents.parts.agent import Losses
from agents.parts.config import COUNT
from agents.parts.losses import ivl_loss, td_target
from utils.data.sampler import Batch, Draw, Request


class OTA(hiql.HIQL):
    """Its other three losses are the methods of `Hierarchical`, in cta.py. Both values train the one η."""

    settings_from = 'ota'
    limits = dict(abstraction_factor=COUNT)

    def setup(self) -> None:
        super().setup()
        self.high_value, self.target_high_value = self.value_network(), self.value_network()

    def high_value_loss(self, batch: Batch) -> Array:
        """The loss of V for V_h, with yᵢ = r + γ·m·V̄_hᵢ(s^Ω, g). The option ends in s^Ω, which sets r and m."""
        s, option_s = batch['observations'], batch['option_observations']
        z = self.subgoal_rep(batch, 'observations', 'high_value_goals')
        option_z = self.subgoal_rep(batch, 'option_observations', 'high_value_goals')
        option = {'rewards': batch['option_rewards'], 'masks': batch['option_masks']}
        targets = td_target(option, self.target_high_value(option_s, option_z), self.config.discount)
        value = self.high_value(s, z)
        self.log(high_value=value)
        return ivl_loss(value, self.target_high_value(s, z), targets, self.config.expectile)

    def high_level_value(self, batch: Batch, state: str, goal: str) -> Array:
        """meanᵢ V_hᵢ(s, z(s, g)), of shape (B,)."""
        return self.high_value(batch[state], self.subgoal_rep(batch, state, goal)).mean(0)

    def losses(self, batch: Batch, key: Array) -> Losses:
        return super().losses(batch, key) | {'high_value': self.high_value_loss(batch)}

    def request(self, draw: Draw) -> Request:
        """An option ends after n steps, or sooner at a future goal. The state where it ends is the 'current' goal."""
        request, (goals, is_random) = super().request(draw), draw.goals(self.goal_rule('value'))
        is_current = ~is_random & (goals == draw.rows)
        ends = draw.ahead(self.config.abstraction_factor)
        goals = jnp.where(is_current, ends, goals)
        ends = jnp.where(is_random, ends, jnp.minimum(ends, goals))
        masks = (goals != ends).astype(jnp.float32)
        return Request(
            request.states | {'high_value_goals': goals, 'option_observations': ends},
            request.extras
            | {'option_masks': masks, 'option_rewards': -masks if self.config.gc_negative else 1 - masks},
        )


def get_config() -> ConfigDict:
    config = hiql.get_config()
    config.abstraction_factor = 5  # n, the steps of an option.
    return config
