"""CTA: Compositional Transduction with latent Analogies (Kim, Kim, Hong and Oh, arXiv 2605.20609).

Analogy extraction learns a temporal distance φ(s)·ψ(g), so that the analogy α(s, g) = ψ(g) − ψ(s) says what has to
change and leaves out the context. Its two losses, `dual_value_loss` and `dual_critic_loss`, are in parts/dual.py.

Analogy transduction makes the value and both policies bilinear in the anchor s and the displacement z, so that an
analogy can be carried out in a context where the data never showed it. Its three losses are below. They are HIQL's
(Park et al. 2023), so the three `hiql*` baselines share `Hierarchical`. The formulas they call are in parts/losses.py.
"""

import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from ml_collections import ConfigDict

from agents.parts.agent import Agent, Losses, base_config
from agents.parts.config import COUNT, FRACTION, NON_NEGATIVE, SIZES, goal_config
from agents.parts.distributions import Gaussian
from agents.parts.dual import DualRepresentation
from agents.parts.layers import sum_groups
from agents.parts.losses import awr_loss, ivl_loss, td_target
from agents.parts.networks import MLP, SMALL_INIT, length_normalize
from utils.data.sampler import Batch, Draw, Request
from utils.training.compilation import optimization_barrier


class Hierarchical(Agent):
    """Two levels: π_h proposes the subgoal representation z of the next k steps, and π_l carries it out.

    A subclass defines `subgoal_rep`. Methods name their states by the batch's keys, such as 'next_observations'.
    """

    limits = dict(expectile=FRACTION, low_alpha=NON_NEGATIVE, high_alpha=NON_NEGATIVE, subgoal_steps=COUNT)
    limits |= dict(rep_dim=COUNT, rep_hidden_dims=SIZES, value_hidden_dims=SIZES)

    def setup(self) -> None:
        self.eta = self.mlp(self.config.rep_hidden_dims, self.config.rep_dim)
        self.value, self.target_value = self.value_network(), self.value_network()
        self.low_actor = self.actor_network(self.spec.action_dim)
        self.high_actor = self.actor_network(self.config.rep_dim)

    @nn.nowrap
    def value_network(self) -> nn.Module:
        return self.mlp(self.config.value_hidden_dims, num_ensembles=self.num_ensembles)

    @nn.nowrap
    def actor_network(self, out_dim: int) -> nn.Module:
        return self.actor_mlp(out_dim)

    def subgoal_rep(self, batch: Batch, state: str, goal: str) -> Array:
        """z(s, g), of shape (B, rep_dim). The goal is `self.goal(batch, goal)`, as its key may be a whole state's."""
        raise NotImplementedError

    def mean_value(self, batch: Batch, state: str, goal: str) -> Array:
        """V(s, g) = meanᵢ Vᵢ(s, z(s, g)), of shape (B,)."""
        return self.value(batch[state], self.subgoal_rep(batch, state, goal)).mean(0)

    def high_level_value(self, batch: Batch, state: str, goal: str) -> Array:
        """The value that weighs subgoals for π_h, which is V."""
        return self.mean_value(batch, state, goal)

    def high_policy(self, batch: Batch, state: str, goal: str) -> Gaussian:
        """π_h(· | s, sg z(s, g))."""
        return Gaussian(self.high_actor(batch[state], stop_gradient(self.subgoal_rep(batch, state, goal))))

    def value_loss(self, batch: Batch) -> Array:
        """Σᵢ mean L_κ(u, yᵢ − Vᵢ(s, g)), with yᵢ = r + γ·m·V̄ᵢ(s', g) and u = min y − mean V̄(s, g). It trains η too."""
        s, next_s = batch['observations'], batch['next_observations']
        z = self.subgoal_rep(batch, 'observations', 'value_goals')
        next_z = self.subgoal_rep(batch, 'next_observations', 'value_goals')
        value, targets = self.value(s, z), td_target(batch, self.target_value(next_s, next_z), self.config.discount)
        self.log(value=value)
        return ivl_loss(value, self.target_value(s, z), targets, self.config.expectile)

    def low_actor_loss(self, batch: Batch) -> Array:
        """AWR on log π_l(a | s, sg z(s, g)), with the advantage V(s', g) − V(s, g) and g the state k steps ahead."""
        goal = 'low_actor_goals'
        advantage = self.mean_value(batch, 'next_observations', goal) - self.mean_value(batch, 'observations', goal)
        z = self.subgoal_rep(batch, 'observations', goal)
        output = self.low_actor(batch['observations'], z if self.config.low_actor_rep_grad else stop_gradient(z))
        log_prob = self.action_policy(output).log_prob(batch['actions'])
        self.log(low_advantage=advantage, low_log_prob=log_prob)
        return awr_loss(advantage, self.config.low_alpha, log_prob)

    def high_actor_loss(self, batch: Batch) -> Array:
        """AWR on log π_h(sg z(s, w) | s, g), with the advantage V(w, g) − V(s, g) and w the subgoal on the way to g."""
        goal, value = 'high_actor_goals', self.high_level_value
        advantage = value(batch, 'high_actor_targets', goal) - value(batch, 'observations', goal)
        z = at_high_actor_targets(batch, lambda w: self.subgoal_rep(batch, 'observations', w))
        log_prob = self.high_policy(batch, 'observations', goal).log_prob(stop_gradient(z))
        self.log(high_advantage=advantage, high_log_prob=log_prob)
        return awr_loss(advantage, self.config.high_alpha, log_prob)

    def losses(self, batch: Batch, key: Array) -> Losses:
        return {
            'value': self.value_loss(batch),
            'low_actor': self.low_actor_loss(batch),
            'high_actor': self.high_actor_loss(batch),
        }

    def request(self, draw: Draw) -> Request:
        value_goals, _ = draw.goals(self.goal_rule('value'))
        high_actor_goals, is_random = draw.goals(self.goal_rule('actor'))
        low_actor_goals = draw.ahead(self.config.subgoal_steps)
        goal_is_nearer = ~is_random & (high_actor_goals < low_actor_goals)
        states = {
            'value_goals': value_goals,
            'low_actor_goals': low_actor_goals,
            'high_actor_goals': high_actor_goals,
            'high_actor_targets': jnp.where(goal_is_nearer, high_actor_goals, low_actor_goals),
        }
        # A fork's own `request` may change these goals, so it does not get the shortcut of `at_high_actor_targets`.
        shortcut = {'goal_is_nearer': goal_is_nearer} if type(self).request is Hierarchical.request else {}
        return Request(states, self.rewards(draw, value_goals) | shortcut)

    def propose(self, observations: Array, goals: Array, key: Array, temperature: Array) -> Array:
        """z ~ π_h(· | s, g), scaled to length √rep_dim."""
        high_policy = self.high_policy({'observations': observations, 'goals': goals}, 'observations', 'goals')
        return length_normalize(high_policy.sample(key, temperature))

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        high_key, low_key = jax.random.split(key)
        z = self.propose(observations, goals, high_key, temperature)
        return self.action_policy(self.low_actor(observations, z)).sample(low_key, temperature), memory

    def subgoal_distances(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array, states: Array
    ) -> Array | None:
        """1 − cos(z, z(s, w)) for each state w, where π_h proposes z. A subclass with its own `act` may have no z."""
        if type(self).act is not Hierarchical.act:
            return None
        pairs = {'observations': jnp.broadcast_to(observations, states.shape), 'states': states}
        z = self.propose(observations, goals, jax.random.split(key)[0], temperature)
        return 1 - (z * self.subgoal_rep(pairs, 'observations', 'states')).mean(-1)

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return self.mean_value({'observations': observations, 'goals': goals}, 'observations', 'goals')


def at_high_actor_targets(batch: Batch, function: Callable[[str], Array]) -> Array:
    """`function('high_actor_targets')`. Each target is one of two goals, so XLA reuses what it computed for those."""
    if 'goal_is_nearer' not in batch:
        return function('high_actor_targets')
    return jnp.where(batch['goal_is_nearer'][:, None], function('high_actor_goals'), function('low_actor_goals'))


class DualHierarchical(DualRepresentation, Hierarchical):
    """The two levels over analogies. An update minimises the sum of all five losses."""

    def subgoal_rep(self, batch: Batch, state: str, goal: str) -> Array:
        """z(s, g) = η(α(s, g)), scaled to length √rep_dim."""
        return length_normalize(self.eta(self.analogy(batch, state, goal)))

    def losses(self, batch: Batch, key: Array) -> Losses:
        states = 'observations', 'next_observations', 'value_goals', 'low_actor_goals', 'high_actor_goals'
        psi = self.with_embeddings(batch, *states, 'high_actor_targets')['embeddings']
        psi = psi | {'high_actor_targets': at_high_actor_targets(batch, psi.__getitem__)}
        return self.dual_losses(batch) | super().losses(batch | {'embeddings': psi}, key)


class Bilinear(nn.Module):
    """f(s, z) = head(Σ_rank anchor(s) ⊙ displacement(z)). Both factors have `feature_dim` x `rank` features."""

    anchor: MLP
    displacement: MLP
    head: MLP
    rank: int

    def __call__(self, s: Array, z: Array) -> Array:
        multiply = jax.vmap(jnp.multiply) if self.head.num_ensembles else jnp.multiply  # Member by member.
        product = multiply(self.anchor(s), self.displacement(z))
        return self.head(optimization_barrier(sum_groups(product, self.rank)))


class CTA(DualHierarchical):
    settings_from = 'cta'
    limits = dict(anchor_hidden_dims=SIZES, displacement_hidden_dims=SIZES, feature_dim=COUNT, rank=COUNT)

    @nn.nowrap
    def value_network(self) -> nn.Module:
        return self.bilinear(self.config.value_hidden_dims, None, self.num_ensembles)

    @nn.nowrap
    def actor_network(self, out_dim: int) -> nn.Module:
        return self.bilinear(self.config.actor_hidden_dims, out_dim, None)

    @nn.nowrap
    def bilinear(self, head_hidden_dims: Sequence[int], out_dim: int | None, num_ensembles: int | None) -> Bilinear:
        config, size = self.config, self.config.feature_dim * self.config.rank
        mlp = functools.partial(MLP, num_ensembles=num_ensembles, layer_norm=config.layer_norm)
        return Bilinear(
            anchor=mlp(config.anchor_hidden_dims, size, activate_final=True, encoder=config.encoder),
            displacement=mlp(config.displacement_hidden_dims, size, activate_final=True),
            head=mlp(head_hidden_dims, out_dim, final_init_scale=SMALL_INIT, ensemble_inputs=bool(num_ensembles)),
            rank=config.rank,
        )


def get_config() -> ConfigDict:
    return base_config(
        batch_size=256,
        dual_hidden_dims=(512, 512, 512),  # φ, ψ and their critic.
        dual_dim=256,  # Size of φ and ψ.
        dual_expectile=0.7,  # κ of their value loss.
        rep_hidden_dims=(256, 256),  # η.
        rep_dim=32,  # Size of the subgoal representation z.
        anchor_hidden_dims=(128, 128),  # The function of s.
        displacement_hidden_dims=(128, 128),  # The function of z.
        feature_dim=128,  # Features that their product gives the head.
        rank=8,  # Terms summed into each feature: the paper's b.
        value_hidden_dims=(128, 128),  # The value's head.
        actor_hidden_dims=(128, 128),  # Each policy's head.
        layer_norm=True,
        expectile=0.7,  # κ of the value loss.
        tau=0.005,  # Update rate of the target networks.
        gc_negative=True,  # The reward is −1 until the goal and 0 there; or else 0 and 1.
        subgoal_steps=10,  # k.
        low_alpha=3.0,  # AWR's inverse temperature for π_l.
        high_alpha=3.0,  # The same for π_h.
        low_actor_rep_grad=False,  # Whether the loss of π_l trains η too.
        **goal_config('value', current=0.2, future=0.5, random=0.3, geometric=True),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
    )
