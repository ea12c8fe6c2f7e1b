"""Check an agent's settings: each has its type, lies in its range, and has an effect."""

import ast
import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatch
from typing import Any

from ml_collections import ConfigDict

from agents.parts.encoders import ENCODERS
from utils.errors import UserError, unknown

WORDS = {'true': True, 'false': False, 'none': None}
KINDS = {bool: 'True or False', int: 'a whole number', float: 'a number', tuple: 'whole numbers, such as 256,256'}
RANGES: list[tuple[str, Callable[[Any], bool], str]] = [  # Key patterns, a test, and how to say it.
    ('*_hidden_dims', lambda x: all(size >= 1 for size in x), 'sizes of at least 1'),
    ('*_dim *_steps batch_size rank frame_stack places beam', lambda x: x >= 1, 'at least 1'),
    ('discount *expectile', lambda x: 0 < x < 1, 'above 0 and below 1'),
    ('tau', lambda x: 0 < x <= 1, 'above 0 and at most 1'),
    ('p_* *_p_*', lambda x: 0 <= x <= 1, 'from 0 to 1'),
    ('lr', lambda x: x > 0, 'above 0'),
    ('*alpha eps *_noise weight_decay', lambda x: x >= 0, 'at least 0'),
]
CHOICES = {'actor_loss': ('ddpgbc', 'awr'), 'lr_schedule': ('constant', 'cosine'), 'encoder': tuple(ENCODERS)}


def typed(defaults: ConfigDict, key: str, given: Any) -> Any:
    """A value, or its text from a command line, in the type of the setting's default."""
    if key not in defaults:
        raise unknown('setting', f'--agent.{key}', (f'--agent.{valid}' for valid in defaults))
    kind, value = defaults.get_type(key), given
    if isinstance(given, str):
        if kind is not str:
            with contextlib.suppress(ValueError, SyntaxError):
                value = ast.literal_eval(given.strip())
        value = WORDS.get(given.strip().lower(), value)
    if value is None and defaults[key] is None:
        return None
    number = type(value) in (int, float) and math.isfinite(value)
    if kind is tuple and isinstance(value, int | list | tuple):
        value = (value,) if isinstance(value, int) else tuple(value)
        whole = all(type(x) is int for x in defaults[key] or ())
        if not whole or all(type(x) is int for x in value):
            return value
    elif kind in (int, float, bool) and number and kind(value) == value:
        return kind(value)
    elif type(value) is kind and kind is not float:
        return value
    raise UserError(f'--agent.{key} takes {KINDS.get(kind, kind.__name__)}, not {given!r}.')


def check(config: Mapping[str, Any]) -> None:
    for key, value in config.items():
        if value is None:
            continue
        if key in CHOICES and value not in CHOICES[key]:
            raise unknown(f'--agent.{key}', value, CHOICES[key])
        for patterns, holds, rule in RANGES:
            if any(fnmatch(key, pattern) for pattern in patterns.split()) and not holds(value):
                raise UserError(f'--agent.{key} must be {rule}, not {value}.')
    for role in _roles(config):
        chances = {f'{role}_p_{goal}goal': config[f'{role}_p_{goal}goal'] for goal in ('cur', 'traj', 'random')}
        if not math.isclose(sum(chances.values()), 1, abs_tol=1e-6):
            listed = ', '.join(f'--agent.{key}={value}' for key, value in chances.items())
            raise UserError(f'Goal probabilities must sum to 1: {listed}.')
    if config['discrete'] and config.get('actor_loss') == 'ddpgbc':
        raise UserError('DDPG+BC needs continuous actions. Pass --agent.actor_loss=awr.')
    if 'eps' in config and config.get('latent_dim', 0) % 8:
        raise UserError(f'--agent.latent_dim must be a multiple of 8 in a quasimetric, not {config["latent_dim"]}.')


def idle(config: Mapping[str, Any], borrows_dual: bool) -> Iterator[tuple[str, str]]:
    """The settings that have no effect beside the others, each with the reason."""
    yield ('standardize', 'images are scaled by their encoder') if config['encoder'] else ('p_aug', 'it shifts images')
    geometric = False
    for role in _roles(config):
        if not config[f'{role}_p_trajgoal']:
            yield f'{role}_geom_sample', f'{role}_p_trajgoal is 0'
        else:
            geometric |= config[f'{role}_geom_sample']
    if _roles(config) and not geometric and 'tau' not in config:
        yield 'discount', 'this agent has no backup, and draws no geometric goal'
    if borrows_dual:
        for key in config.keys() - {'dual_dim', 'dual_hidden_dims'}:
            if key.startswith('dual_') or (key == 'tau' and 'expectile' not in config):
                yield key, '--dual_from gives a representation that is already trained'


def _roles(config: Mapping[str, Any]) -> list[str]:
    return [key.removesuffix('_p_curgoal') for key in config if key.endswith('_p_curgoal')]
