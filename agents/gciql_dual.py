"""GCIQL∨ (arXiv 2605.20609): GCIQL on dual goal representations, with AWR."""

from ml_collections import ConfigDict

from agents import gciql
from agents.parts.agent import base_config
from agents.parts.dual import DualGoals


class GCIQLDual(DualGoals, gciql.GCIQL):
    settings_from = 'gciql_dual'


def get_config() -> ConfigDict:
    return base_config(
        **gciql.get_config().to_dict() | dict(actor_loss='awr', alpha=10.0),
        dual_hidden_dims=(512, 512, 512),  # φ, ψ and their critic.
        dual_dim=256,  # Size of φ and ψ.
        dual_expectile=0.7,  # κ of their value loss.
    )
