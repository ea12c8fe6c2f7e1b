"""Where an agent departs from a shared preset. The settings were chosen as docs/results.md and docs/agents.md tell."""

from typing import Any

from agents.parts import published
from agents.parts.config import goal_config
from utils.data.catalog import DatasetSpec

NEAR = {'actor_geom_sample': True}  # With near goals, a small policy learns most from the data's own actions.
HALF_RANDOM = {'actor_p_trajgoal': 0.5, 'actor_p_randomgoal': 0.5}
MEDIUM_MAZE: dict[str | None, dict[str, Any]] = {
    'gcbc': dict(lr=5e-3, **NEAR),
    'gcivl': dict(lr=2e-3, discount=0.995, **NEAR),
    'gciql': dict(lr=2e-3, discount=0.98, alpha=0.3, **NEAR),
    'qrl': dict(lr=5e-3, alpha=0.01, eps=0.2, **HALF_RANDOM),
    'crl': dict(lr=5e-3, alpha=0.3, **NEAR),
    'hiql': dict(lr=2e-3, discount=0.98, expectile=0.9, high_alpha=3.0, subgoal_steps=15, **NEAR, **HALF_RANDOM),
    'gcivl_dual': dict(lr=5e-3, discount=0.98, expectile=0.7, dual_expectile=0.9, alpha=1.0, **NEAR),
    'gciql_dual': dict(lr=5e-3, discount=0.98, expectile=0.7, dual_expectile=0.9, alpha=1.0, **NEAR),
    'crl_dual': dict(lr=5e-3, dual_expectile=0.9, alpha=0.3, **NEAR),
    'hiql_dual': dict(lr=5e-3, discount=0.98, dual_expectile=0.9, high_alpha=3.0, subgoal_steps=40, **NEAR),
    'hiql_analogy': dict(lr=5e-3, dual_expectile=0.9, low_alpha=3.0, high_alpha=0.3, subgoal_steps=40, **HALF_RANDOM),
    'sharsa': dict(dataset_episodes=300),
    'dqc': dict(dataset_episodes=300),
}

# The small values of the flow agents leak through walls, unless their backups are long.
FLOW: dict[str, Any] = dict(lr=5e-3, tau=0.3, discount=0.995, value_hidden_dims=(128, 64, 64, 64))
SHARSA = FLOW | dict(subgoal_steps=60, num_samples=8, actor_hidden_dims=(96, 96, 96), train_steps=12_000, **NEAR)
DQC = FLOW | dict(backup_horizon=100, policy_chunk_size=10, kappa_b=0.6, kappa_d=0.5, best_of_n=8, train_steps=24_000)
EVERY_MAZE: dict[str | None, dict[str, Any]] = {
    'ota': dict(high_alpha=3.0),
    'saw': dict(kl_alpha=1.0, expectile=0.6, lr=1e-2, tau=0.1, train_steps=12_000),
    'sharsa': SHARSA | goal_config('value', current=0.05, future=0.75, random=0.2, geometric=True),
    'dqc': DQC | goal_config('value', current=0.05, future=0.55, random=0.4, geometric=True),
}

# A cube must be put down within 4 cm of its goal. Rewards of 0 and 1 make the value's loss small, so that it is mostly
# the loss of π_l that trains η. The first stage needs −1 and 0, and many updates, or else ψ describes the arm too.
CUBES: dict[str, Any] = dict(gc_negative=False, dual_gc_negative=True, low_actor_rep_grad=True)
CUBES |= dict(low_alpha=10.0, high_alpha=20.0, lr=3e-3, tau=0.1, rep_dim=8, displacement_hidden_dims=(96, 96))
CUBES |= dict(dual_hidden_dims=(96, 96), dual_steps=70_000, train_steps=14_000, eval_interval=7000, log_interval=1000)


def for_agent(agent: str | None, preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    """What applies on top of the shared preset."""
    if preset == 'paper' and agent in ('sharsa', 'dqc'):
        return {'eval_on_cpu': False}  # Acting takes 320 passes through a large flow.
    if preset == 'laptop' and data and published.SOURCES.get(agent or '') == 'cta':
        if data.environment == 'scene':
            return {'actor_geom_sample': False, **HALF_RANDOM}  # Near goals would take nearly all of π_h's weight.
        if data.family == 'cube' and not data.pixels:
            return CUBES
    if preset != 'quick' or not data or data.family != 'pointmaze':
        return {}
    medium = data.name == 'pointmaze-medium-navigate-v0'
    return EVERY_MAZE.get(agent, {}) | (MEDIUM_MAZE.get(agent, {}) if medium else {})
