"""Check that data fits its environment, and find how the two map onto each other."""

import numpy as np

from utils.data.dataset import Dataset
from utils.data.units import Units, channels_last
from utils.environments.episodes import Spaces
from utils.errors import UserError

GOAL_BANK = 4096
SLACK = 1e-3  # An action may pass its bounds by this share of their range, as rounding in a float16 file does.
TINY = 0.05  # Actions that stay below this are not taken to have the bounds [-1, 1].


def check_validation(train: Dataset, validation: Dataset | None) -> None:
    for key in ('observations', 'actions') if validation else ():
        theirs, ours = (getattr(data, key).shape[1:] for data in (validation, train))
        if validation and theirs != ours:
            raise UserError(
                f'{validation.name}: array {key!r} has rows of shape {theirs}, but {train.name} has {ours}.'
            )


def fit(
    train: Dataset, validation: Dataset | None, spaces: Spaces | None, units: Units | None = None
) -> tuple[int, dict[str, np.ndarray]]:
    """The action size, and the constants that a policy needs in order to act. The data is already in `units`."""
    check_validation(train, validation)
    constants = _fit_observations(train, spaces, units or {}) if spaces else {}
    discrete = train.actions.ndim == 1
    low, high = train.action_range()
    size = int(high[0]) + 1 if discrete else len(low)
    if spaces:
        if discrete != (spaces.bounds is None):
            raise UserError(
                f"{train.name}: array 'actions' does not fit the environment. Pass --agent.discrete={not discrete}."
            )
        if size > spaces.action_dim or (size < spaces.action_dim and not discrete):
            what = 'actions to choose from' if discrete else 'columns'
            raise UserError(
                f"{train.name}: array 'actions' has {size} {what}, but the environment has {spaces.action_dim}."
            )
        size = spaces.action_dim
    if discrete:
        return size, constants
    # Where no environment gives a bound, it is [-1, 1] if the data keeps to that, or else the data's own range.
    within = TINY <= np.abs([low, high]).max() <= 1 + SLACK
    bounds = np.array([np.full(size, -1.0), np.full(size, 1.0)] if within else [low, high], np.float32)
    if spaces and spaces.bounds:
        bounds = np.where(np.abs(spaces.bounds) < 1e30, spaces.bounds, bounds).astype(np.float32)
    centre, radius = bounds.mean(0), (bounds[1] - bounds[0]) / 2
    if (np.abs([low, high] - centre) > radius * (1 + 2 * SLACK)).any():
        outside = (np.abs(train.actions - centre) > radius * (1 + 2 * SLACK)) & train.starts_transition[:, None]
        row, column = np.argwhere(outside)[0]
        raise UserError(
            f"{train.name}: array 'actions' holds {train.actions[row, column]:g} in row {row}, outside the "
            f"environment's bounds [{bounds[0, column]:g}, {bounds[1, column]:g}]. Store the actions that it took, "
            'in its own units and not normalised.'
        )
    if centre.any() or (radius != 1).any():
        constants |= {'action_centre': centre, 'action_radius': radius}
    return size, constants


def _fit_observations(data: Dataset, spaces: Spaces, units: Units) -> dict[str, np.ndarray]:
    shape, joined = data.observations.shape[1:], channels_last(units, np.empty(spaces.observation_shape)).shape
    if spaces.goal_columns and shape == (joined[0] - spaces.goal_size,):
        columns = np.array(spaces.goal_columns)
    elif shape == joined:
        columns = np.arange(joined[0] - spaces.goal_size, joined[0])
    else:
        parts = " ('observation', then 'achieved_goal')" * bool(spaces.goal_size)
        raise UserError(
            f"{data.name}: array 'observations' has rows of shape {shape}, but the environment gives {joined}{parts}."
        )
    if not spaces.goal_size:
        return {}
    rows = np.random.default_rng(0).choice(len(data.actions), min(GOAL_BANK, len(data.actions)), replace=False)
    return {'goal_bank': data.observations[rows], 'goal_columns': columns.astype(np.int32)}
