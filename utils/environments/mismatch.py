"""Refuse data that has an environment's shapes, but was logged in another environment or in other units."""

import numpy as np

from utils.data import motion
from utils.data.dataset import Dataset
from utils.environments.episodes import Spaces, View
from utils.environments.fit import SLACK
from utils.errors import UserError

ENOUGH_EPISODES = 50  # Fewer episodes need not cover their own environment.
FIX = (
    'Check --env_name, and that the data is in its units. '
    'To test transfer on purpose, train without it and then run `cta evaluate --env_name=...`.'
)


def refuse_normalised_actions(data: Dataset, spaces: Spaces) -> None:
    if spaces.bounds is None:
        return
    reach, bounds = np.abs(data.action_range()).max(0), np.abs(spaces.bounds).max(0)
    wider = (bounds < 1e30) & (reach * bounds > 1.05)
    if reach.max() <= 1 + SLACK and wider.any():
        column = wider.argmax()
        low, high = (x[column] for x in spaces.bounds)
        raise UserError(
            f"{data.name}: array 'actions' keeps to [-1, 1] in every row, but the environment's bounds for column "
            f'{column} are [{low:g}, {high:g}]. If the actions were normalised, store low + (action + 1) * '
            "(high - low) / 2. If they were not, narrow the environment's action_space to [-1, 1]."
        )


def refuse_other_states(data: Dataset, spaces: Spaces, view: View) -> None:
    """Compare the data, in the networks' units, with the environment's walls, starts and goals."""
    if data.pixels or spaces.starts is None or spaces.goals is None:
        return
    where = f"{data.name}: array 'observations'"
    if spaces.free_cells is not None and not view.units:
        rows, cells = motion.thinned(data.sampled_rows, 2000), spaces.free_cells
        free = (np.abs(data.observations[rows, None, :2] - cells[:, :2]).max(-1) <= cells[:, 2]).any(-1)
        if free.mean() < 0.97:
            raise UserError(
                f'{where} lies in a wall of this maze or beyond it in row {rows[~free][0]}, as in '
                f'{1 - free.mean():.0%} of its rows. {FIX}'
            )
    goals = view.goal(spaces.goals)
    states = np.concatenate([view.convert(spaces.starts[:, : view.width]), goals])
    low, high = data.observation_range
    extent, beyond = high - low, np.maximum(low - states, states - high)
    margin = 0.25 * extent if len(data.last_rows) >= ENOUGH_EPISODES else 3 * max(extent.max(), 1)
    outside = ((beyond > margin) & (extent > 0)).mean(0)
    if outside.max() >= 0.2:
        raise UserError(
            f"{where} has no row near {outside.max():.0%} of the environment's starts and goals in column "
            f'{outside.argmax()}. {FIX}'
        )
    if extent.any() and np.ptp(states, axis=0).any() and (np.ptp(states, axis=0) < extent / 30)[extent > 0].all():
        raise UserError(f"{where} ranges over 30 times as far as the environment's starts and goals do. {FIX}")
