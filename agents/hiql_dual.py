"""HIQL∨ (arXiv 2605.20609): HIQL whose subgoal representation reads the goal's dual representation alone."""

from jax import Array
from ml_collections import ConfigDict

from agents import hiql
from agents.cta import DualHierarchical
from agents.parts.agent import base_config
from agents.parts.dual import dual_config
from agents.parts.networks import length_normalize
from utils.data.sampler import Batch


class HIQLDual(DualHierarchical):
    settings_from = 'hiql_dual'

    def subgoal_rep(self, batch: Batch, state: str, goal: str) -> Array:
        """z(s, g) = η(ψ(g)), scaled to length √rep_dim."""
        return length_normalize(self.eta(self.with_embeddings(batch, goal)['embeddings'][goal]))


def get_config() -> ConfigDict:
    return base_config(
        **hiql.get_config().to_dict() | dict(batch_size=256, rep_dim=32),
        **dual_config(hidden_dims=(512, 512, 512), dim=256, expectile=0.7),
    )
