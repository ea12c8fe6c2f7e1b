"""CRL∨ (Park, Mann and Levine, arXiv 2510.06714): CRL on dual goal representations."""

from ml_collections import ConfigDict

from agents import crl
from agents.parts.agent import base_config
from agents.parts.config import goal_config, goal_probabilities
from agents.parts.dual import DualGoals, dual_config
from utils.data.sampler import Draw, Request


class CRLDual(DualGoals, crl.CRL):
    """CRL's value goals all lie in the future, so the representation samples its own."""

    settings_from = 'crl_dual'
    goal_roles = ('value', 'actor', 'dual')
    dual_goals = 'dual_goals'
    dual_settings = ('dual_expectile', 'tau', 'dual_geom_sample', *goal_probabilities('dual'))

    def request(self, draw: Draw) -> Request:
        states = super().request(draw).states
        return Request(states, self.rewards(draw, states['dual_goals']))


def get_config() -> ConfigDict:
    return base_config(
        **crl.get_config(),
        **goal_config('dual', current=0.2, future=0.5, random=0.3, geometric=True),
        **dual_config(hidden_dims=(512, 512, 512), dim=256, expectile=0.7),
        tau=0.005,  # Update rate of the target networks.
    )
