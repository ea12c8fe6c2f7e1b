"""Two-stage training: the dual representation is trained first, as a run of its own that any agent can then freeze."""

import inspect
from typing import Any

from jax import Array
from ml_collections import ConfigDict

from agents.parts.agent import Agent, Config, Losses, base_config
from agents.parts.config import goal_config
from agents.parts.dual import DualRepresentation, dual_config
from utils.data.sampler import Batch
from utils.errors import UserError

PSI = 'dual/psi/'  # The start of the names of the parameters that a second stage takes.
PSI_SETTINGS = ('dual_dim', 'dual_hidden_dims', 'layer_norm', 'encoder', 'frame_stack', 'standardize')  # Must agree.


class FirstStage(DualRepresentation):
    def losses(self, batch: Batch, key: Array) -> Losses:
        return self.dual_losses(batch)


def get_config() -> ConfigDict:
    """The keys that reach the representation. `config_for` takes their values from the second stage's agent."""
    dual = dual_config((512, 512, 512), 256, 0.7) | dict(tau=0.005, layer_norm=True)
    return base_config(**dual, gc_negative=True, **goal_config('value', 0.2, 0.5, 0.3, geometric=True))


def check_stands_for(agent: type[Agent]) -> None:
    """Refuse a fork that trains its representation in a way of its own, which the shared first stage would ignore."""
    losses = 'dual_value', 'dual_value_loss', 'dual_critic_loss', 'dual_losses'
    for name in (*losses, 'rewards', 'goal_rule', 'num_ensembles'):
        if inspect.getattr_static(agent, name) != inspect.getattr_static(FirstStage, name):
            raise UserError(
                f'{agent.__name__} overrides `{name}`, but a first stage trains the built-in representation. '
                'Pass --dual_steps=0 to train yours jointly.'
            )


def has_representation(config: Config) -> bool:
    """Whether a stored config is of an agent with a dual representation. It needs none of the agent's code."""
    return 'dual_dim' in config


def config_for(config: Config) -> dict[str, Any]:
    return {key: config.get(key.replace('value_', 'dual_'), config.get(key, x)) for key, x in get_config().items()}
