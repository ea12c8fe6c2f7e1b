"""HIQL+α∨ (arXiv 2605.20609): CTA's analogies, with plain MLPs on [s, z] in place of its bilinear networks."""

from ml_collections import ConfigDict

from agents import hiql
from agents.cta import DualHierarchical
from agents.parts.agent import base_config
from agents.parts.dual import dual_config


class HIQLAnalogy(DualHierarchical):
    settings_from = 'hiql_analogy'


def get_config() -> ConfigDict:
    return base_config(
        **hiql.get_config().to_dict() | dict(batch_size=256, rep_dim=32),
        **dual_config(hidden_dims=(512, 512, 512), dim=256, expectile=0.7),
    )
