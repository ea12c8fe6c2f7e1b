"""HIQL+α∨ (arXiv 2605.20609): CTA's analogies, with plain MLPs on [s, z] in place of its bilinear networks."""

from ml_collections import ConfigDict

from agents import hiql
from agents.cta import DualHierarchical
from agents.parts.agent import base_config


class HIQLAnalogy(DualHierarchical):
    settings_from = 'hiql_analogy'


def get_config() -> ConfigDict:
    return base_config(
        **hiql.get_config().to_dict() | dict(batch_size=256, rep_dim=32),
        dual_hidden_dims=(512, 512, 512),  # φ, ψ and their critic.
        dual_dim=256,  # Size of φ and ψ.
        dual_expectile=0.7,  # κ of their value loss.
    )
