"""Losses, as pure functions. B is the batch size, E the size of an ensemble, and sg stops a gradient."""

import chex
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient

from utils.data.sampler import Batch


def td_target(batch: Batch, next_value: Array, discount: float | Array) -> Array:
    """y = sg(r + γ·m·V(s', g)), for a `next_value` of shape ([E,] B)."""
    return stop_gradient(batch['rewards'] + discount * batch['masks'] * next_value)


def expectile_loss(advantage: Array, error: Array, expectile: float) -> Array:
    """L_κ(u, d) = |κ − 1[u < 0]|·d², element by element."""
    return jnp.where(advantage >= 0, expectile, 1 - expectile) * jnp.square(error)


def iql_value_loss(value: Array, target_q: Array, expectile: float) -> Array:
    """mean L_κ(d, d) with d = sg(minᵢ Q̄ᵢ) − V (Kostrikov et al. 2022), for V ([E,] B) and Q̄ (E, B)."""
    chex.assert_shape(target_q, (None, value.shape[-1]))
    error = stop_gradient(target_q.min(0)) - value
    return expectile_loss(error, error, expectile).mean()


def iql_critic_loss(q: Array, targets: Array) -> Array:
    """Σᵢ mean (Qᵢ − y)², for Q (E, B) and y ([E,] B). The mean covers an ensemble of targets too."""
    chex.assert_shape(q, (None, targets.shape[-1]))
    return jnp.square(q[:, None] - targets).sum(0).mean()


def ivl_loss(value: Array, target_value: Array, targets: Array, expectile: float) -> Array:
    """Σᵢ mean L_κ(u, yᵢ − Vᵢ) with u = minᵢ yᵢ − meanᵢ V̄ᵢ: action-free IQL (Park et al. 2023). All are (E, B)."""
    chex.assert_shape([value, target_value, targets], (len(value), value.shape[-1]))
    advantage = stop_gradient(targets.min(0) - target_value.mean(0))
    return expectile_loss(advantage, targets - value, expectile).sum(0).mean()


def awr_loss(advantage: Array, alpha: float, log_prob: Array) -> Array:
    """−mean(min(exp(α·sg A), 100)·log π): advantage-weighted regression (Peng et al. 2019). Both are (B,)."""
    chex.assert_equal_shape([advantage, log_prob])
    return -(jnp.minimum(jnp.exp(alpha * stop_gradient(advantage)), 100) * log_prob).mean()


def ddpg_bc_loss(q: Array, alpha: float, log_prob: Array) -> Array:
    """−mean Q / sg(mean |Q|) − α·mean log π: DDPG+BC (Fujimoto and Gu 2021). Both are (B,)."""
    chex.assert_equal_shape([q, log_prob])
    return -q.mean() / stop_gradient(jnp.abs(q).mean() + 1e-6) - alpha * log_prob.mean()


def contrastive_loss(phi: Array, psi: Array) -> Array:
    """The sigmoid cross-entropy of φᵢ·ψⱼ / √dim against 1[i = j] (Eysenbach et al. 2022). Both are ([E,] B, dim)."""
    chex.assert_equal_shape([phi, psi])
    logits = phi @ psi.mT / phi.shape[-1] ** 0.5
    return optax.sigmoid_binary_cross_entropy(logits, jnp.eye(phi.shape[-2])).mean()
