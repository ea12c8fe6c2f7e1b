"""GCIVL∨ (Park, Mann and Levine, arXiv 2510.06714): GCIVL on dual goal representations."""

from ml_collections import ConfigDict

from agents import gcivl
from agents.parts.agent import base_config
from agents.parts.dual import DualGoals


class GCIVLDual(DualGoals, gcivl.GCIVL):
    settings_from = 'gcivl_dual'


def get_config() -> ConfigDict:
    return base_config(
        **gcivl.get_config(),
        dual_hidden_dims=(512, 512, 512),  # φ, ψ and their critic.
        dual_dim=256,  # Size of φ and ψ.
        dual_expectile=0.7,  # κ of their value loss.
    )
