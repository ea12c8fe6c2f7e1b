"""Check that data fits its environment, and find how the two map onto each other."""

import numpy as np

from utils.data.dataset import Dataset
from utils.data.units import Units, channels_last
from utils.environments.episodes import Spaces, View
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
    if spaces:
        what = f"{train.name}: array 'observations' has rows"
        _check_observations(train.observations.shape[1:], spaces, units or {}, what)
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
        return size, {}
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
    return size, {'action_centre': centre, 'action_radius': radius} if centre.any() or (radius != 1).any() else {}


def _check_observations(shape: tuple[int, ...], spaces: Spaces, units: Units, what: str) -> None:
    joined = channels_last(units, np.empty(spaces.observation_shape)).shape
    if shape != joined and not (spaces.goal_columns and shape == (joined[0] - spaces.goal_size,)):
        parts = " ('observation', then 'achieved_goal')" * bool(spaces.goal_size)
        raise UserError(f'{what} of shape {shape}, but the environment gives {joined}{parts}.')


def achieved_columns(width: int, spaces: Spaces) -> list[tuple[int, ...]]:
    """Where a dictionary's `achieved_goal` lies in a state of this width. It may be there twice."""
    appended = tuple(range(width - spaces.goal_size, width)) if (width,) == spaces.observation_shape else ()
    return [columns for columns in (appended, spaces.goal_columns) if columns]


def check_goals(width: int, columns: tuple[int, ...] | None, spaces: Spaces) -> None:
    """Refuse an environment whose goals do not give these columns, or the whole state if there are none."""
    takes = f'columns {list(columns)}' if columns else 'a whole state'
    if (achieved := achieved_columns(width, spaces)) and columns not in achieved:
        raise UserError(
            f"The goal is {takes}, but the environment's desired_goal stands for columns {list(achieved[-1])}. "
            f'Train with --goal_columns={",".join(map(str, achieved[-1]))}.'
        )
    shape = spaces.observation_shape if spaces.goals is None else spaces.goals.shape[1:]
    if not achieved and shape not in (spaces.observation_shape, (len(columns or ()),)):
        raise UserError(
            f"The goal is {takes}, but the environment's info['goal'] has {shape[0]} numbers. "
            'Train with --goal_columns that names the column of each.'
        )


def goal_bank(data: Dataset) -> np.ndarray:
    """States of the data, from which a partial goal is completed."""
    rows = np.random.default_rng(0).choice(len(data.actions), min(GOAL_BANK, len(data.actions)), replace=False)
    return data.observations[rows]


def check_policy(
    view: View, shape: tuple[int, ...], action_dim: int, bounds: np.ndarray | None, spaces: Spaces
) -> None:
    """Refuse an environment that a policy cannot act in. `bounds` (2, action_dim) is None for discrete actions."""
    _check_observations(shape, spaces, view.units, 'The policy takes observations')
    ours, theirs = (
        f'{size} discrete actions' if limits is None else f'actions of size {size}'
        for size, limits in ((action_dim, bounds), (spaces.action_dim, spaces.bounds))
    )
    if ours != theirs:
        raise UserError(f'The policy has {ours}, but the environment has {theirs}.')
    if bounds is not None and spaces.bounds is not None:
        slack = SLACK * (bounds[1] - bounds[0])
        for i in np.flatnonzero((bounds[0] < spaces.bounds[0] - slack) | (bounds[1] > spaces.bounds[1] + slack)):
            raise UserError(
                f"Column {i} of the policy's actions lies in [{bounds[0, i]:g}, {bounds[1, i]:g}], beyond the "
                f"environment's bounds [{spaces.bounds[0][i]:g}, {spaces.bounds[1][i]:g}]."
            )
    check_goals(view.width, None if view.goal_columns is None else tuple(view.goal_columns.tolist()), spaces)
