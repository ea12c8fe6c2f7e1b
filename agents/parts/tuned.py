"""Each baseline's own settings for `quick` on the medium point maze: the best of twelve, as docs/results.md tells."""

from typing import Any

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
}


def for_agent(agent: str | None, preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    """What applies on top of the shared preset. `cta` has nothing here, because that preset was tuned for it."""
    tuned_on = preset == 'quick' and data and data.name == 'pointmaze-medium-navigate-v0'
    return MEDIUM_MAZE.get(agent, {}) if tuned_on else {}
