"""GCIQL∨ (arXiv 2605.20609): GCIQL on dual goal representations, with AWR."""

from ml_collections import ConfigDict

from agents import gciql
from agents.parts.agent import base_config
from agents.parts.dual import DualGoals, dual_config


class GCIQLDual(DualGoals, gciql.GCIQL):
    settings_from = 'gciql_dual'


def get_config() -> ConfigDict:
    return base_config(
        **gciql.get_config().to_dict() | dict(actor_loss='awr', alpha=10.0),
        **dual_config(hidden_dims=(512, 512, 512), dim=256, expectile=0.7),
    )
