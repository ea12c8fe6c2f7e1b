"""What a config is made of: the shared settings, their types, and the limits that an agent can put on its own."""

import ast
import contextlib
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from agents.parts.authors import unknown_setting
from utils.errors import UserError

WORDS = {'true': True, 'false': False, 'none': None}
TYPES = {bool: 'True or False', int: 'a whole number', float: 'a number', tuple: 'whole numbers, such as 256,256'}


class Limit(NamedTuple):
    holds: Callable[[Any], bool]
    wording: str  # Completes "--agent.KEY must be".


COUNT = Limit(lambda x: x >= 1, 'at least 1')
SIZES = Limit(lambda x: all(size >= 1 for size in x), 'sizes of at least 1')
POSITIVE = Limit(lambda x: x > 0, 'above 0')
NON_NEGATIVE = Limit(lambda x: x >= 0, 'at least 0')
PROBABILITY = Limit(lambda x: 0 <= x <= 1, 'from 0 to 1')
FRACTION = Limit(lambda x: 0 < x < 1, 'above 0 and below 1')
RATE = Limit(lambda x: 0 < x <= 1, 'above 0 and at most 1')


def one_of(choices: Collection[str]) -> Limit:
    return Limit(choices.__contains__, f'one of {", ".join(choices)}')


def goal_config(role: str, current: float, future: float, random: float, geometric: bool) -> dict[str, Any]:
    """How the goals of the value or of the actor are sampled, under OGBench's names."""
    return {
        f'{role}_p_curgoal': current,  # Probability of the current state.
        f'{role}_p_trajgoal': future,  # Probability of a future state of the same trajectory.
        f'{role}_p_randomgoal': random,  # Probability of a random state of the dataset.
        f'{role}_geom_sample': geometric,  # Whether future states are geometrically distributed, or else uniformly.
    }


def goal_probabilities(role: str) -> list[str]:
    return [f'{role}_p_{goal}goal' for goal in ('cur', 'traj', 'random')]


def typed(defaults: ConfigDict, key: str, given: Any) -> Any:
    """A value, or its text from a command line, in the type of the setting's default."""
    if key not in defaults:
        raise unknown_setting(key, list(defaults))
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
    raise UserError(f'--agent.{key} takes {TYPES.get(kind, kind.__name__)}, not {given!r}.')
