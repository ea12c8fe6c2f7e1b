"""GCIVL∨ (Park, Mann and Levine, arXiv 2510.06714): GCIVL on dual goal representations."""

from ml_collections import ConfigDict

from agents import gcivl
from agents.parts.agent import base_config
from agents.parts.dual import DualGoals, dual_config


class GCIVLDual(DualGoals, gcivl.GCIVL):
    settings_from = 'gcivl_dual'


def get_config() -> ConfigDict:
    return base_config(
        **gcivl.get_config(),
        **dual_config(hidden_dims=(512, 512, 512), dim=256, expectile=0.7),
    )
