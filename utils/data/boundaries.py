"""Find where episodes end, from the flags that people log."""

import re
from collections.abc import Mapping

import numpy as np

from utils.data import motion
from utils.data.order import refuse_interleaved
from utils.errors import UserError

END_FLAG = re.compile(
    r'(.*[/.])?(is_)?(terminals?|terminat(ed|ions?)|truncat(ed|ions?)|time_?(out|limit)s?|dones?(_float)?|last)',
    re.IGNORECASE,
)
RESET = 3  # A step that is this many times as long as is typical is a reset.


def is_end_flag(key: object) -> bool:
    return bool(END_FLAG.fullmatch(str(key)))


def without_compact_form(flags: dict[str, np.ndarray], valids: np.ndarray) -> dict[str, np.ndarray]:
    """OGBench's compact form marks an episode's last two rows as terminal, and only the very last as not valid."""
    last, ends = valids.ravel() == 0, np.any(list(flags.values()), axis=0)
    return {'terminals': last} if flags and np.array_equal(ends[:-1], last[:-1] | last[1:]) else flags


def stays_set(flags: np.ndarray) -> bool:
    """Whether the flags come in runs. Pairs do not count, because they are OGBench's compact form."""
    repeats, count = np.count_nonzero(flags[:-1] & flags[1:]), np.count_nonzero(flags)
    return bool(repeats >= max(0.2 * count, 2) and 2 * repeats != count and count < len(flags))


def episode_ends(name: str, flags: Mapping[str, np.ndarray], observations: np.ndarray) -> np.ndarray:
    """For each row, whether an episode ends there.

    A flag that stays set while the state moves on smoothly describes the state, as D4RL's antmaze does near its goal.
    It ends an episode only if a reset follows its runs.
    """
    ends = np.zeros(len(observations), bool)
    in_runs = {key: x for key, x in flags.items() if key != 'next_observations' and stays_set(x)}
    for key in flags.keys() - in_runs.keys():
        ends |= flags[key]
    if not in_runs:
        return ends
    unflagged = np.flatnonzero(~np.any(list(flags.values()), axis=0)[:-1])
    reset = RESET * motion.typical_step(observations, unflagged)
    for x in in_runs.values():
        last = x & ~np.append(x[1:], False)
        if motion.typical_step(observations, np.flatnonzero(x & ~last)) > reset:
            ends |= x
        elif motion.typical_step(observations, np.flatnonzero((last & ~ends)[:-1])) > reset:
            ends |= last
    if not ends.any():
        refuse_interleaved(name, observations, len(observations))
        key, x = next(iter(in_runs.items()))
        raise UserError(
            f'{name}: array {key!r} stays set from row {np.argmax(x[:-1] & x[1:])} on while the state moves on, so it '
            "does not show where episodes end. Add 'timeouts', with 1 in each episode's last row."
        )
    return ends
