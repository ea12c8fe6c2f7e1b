"""What scout measures in a dataset before it trains, and how a checkpoint stores it.

There are D observation columns, O object columns, K skills, C candidates and N cells. A candidate is a skill with a
target, and is one step of a plan.
"""

import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

UNLIMITED = 2**30  # Steps. A checkpoint must hold finite numbers.

# The arrays of a `SkillSet`, each with its key in a checkpoint's `constants`.
STORED = {
    'std': 'spread',  # (D,)
    'resting': 'resting',  # (D,) A mask. The other columns are the arm's.
    'tolerance': 'tolerance',  # (D,) A smaller change in one step may be sensor noise.
    'home': 'home',  # (D,) The median state while no object moves.
    'settle_steps': 'settle_steps',  # () The objects have settled once they have been still for this long.
    'back_off_steps': 'back_off_steps',  # () After a skill has failed, the arm backs off for this long.
    'back_off_pose': 'back_off_pose',  # (D,) It heads for this state.
    'back_off_reach': 'back_off_reach',  # (D,) Each column's error is clipped to this size.
    'back_off_gain': 'back_off_gain',  # (D, actions) It maps that error to an action. If it is 0, the controller acts.
    'patience': 'patience',  # () A skill is given up once its object has moved and then been still for this long.
    'open_loop_steps': 'open_loop_steps',  # () The most actions of a chunk that are played.
    'stride': 'stride',  # () The length of a segment where nothing rests.
    'goal_tolerance': 'goal_tolerance',  # () Once all objects are this near to the goal, the arm goes there too.
    'object_columns': 'things',  # (O,) Indices into an observation.
    'object_mean': 'thing_centre',  # (O,)
    'object_std': 'thing_scale',  # (O,)
    'same_object': 'same_object',  # (O, O) Whether two columns belong to one object.
    'binary': 'switches',  # (O,) A mask of the object columns with two values, which a skill can only flip.
    'binary_sum': 'switch_sum',  # (O,) The sum of those two values.
    'continuous': 'movables',  # The indices of the other object columns.
    'position_fit': 'position_fit',  # (2, O) Standardised columns become positions by this slope and intercept.
    'masks': 'kinds',  # (K, O) The object columns that each skill changes.
    'durations': 'durations',  # (K,) The median length of its segments.
    'time_limits': 'time_limits',  # (K,) It is given up after this many steps, even if the objects never settle.
    'forbidden': 'barred',  # (K, O, 2) Its preconditions: whether a binary column's low, or high, value forbids it.
    'positions': 'bodies',  # (K, any) The padded indices of the continuous columns that it changes.
    'same_type': 'alike',  # (K, K) Whether two skills move different objects of one type.
    'controller_inputs': 'views',  # (K + 1, any) Padded indices of the columns involved. The last is the arm alone.
    'controller_targets': 'aims',  # (K + 1, D) A mask of the columns whose target the controller is given.
    'candidate_skills': 'move_kinds',  # (C,)
    'candidate_to_goal': 'move_to_goal',  # (C,) Whether the target is the goal's value.
    'candidate_targets': 'move_places',  # (C, O) The target otherwise.
    'cells': 'cells',  # (N, O) Their standardised centres. Where skills reach any target, there is one cell.
    'waypoints': 'waypoints',  # (N, N) From one cell toward another, the cell to head for, or -1 for the target itself.
}


class SkillSet(types.SimpleNamespace):
    """The arrays of `STORED`, of NumPy or of JAX.

    During discovery it also has `periods` (2, any), the first and last time step of each rest; `carriers` (O,), the
    arm's column that each object column follows while it moves; and `carry_fit` (2, O), the slope and the intercept by
    which it does. The slope is 0 where it follows none.
    """

    @classmethod
    def load(cls, constant: Callable[[str], Any]) -> 'SkillSet':
        return cls(**{name: constant(key) for name, key in STORED.items()})

    def constants(self) -> dict[str, np.ndarray]:
        arrays = {STORED[name]: np.asarray(array) for name, array in vars(self).items() if name in STORED}
        return {key: x.astype(np.float32) if x.dtype == float else x for key, x in arrays.items()}

    def objects(self, states: Any) -> Any:
        """The standardised object columns (..., O) of states (..., D)."""
        return (states[..., self.object_columns] - self.object_mean) / self.object_std

    def unstandardize(self, objects: Any) -> Any:
        return objects * self.object_std + self.object_mean

    def in_motion(self, states: Any, next_states: Any) -> Any:
        """Whether any resting column differs between two arrays of states (..., D)."""
        return (self.resting & (abs(next_states - states) > self.tolerance)).any(-1)


def migrated(constants: Mapping[str, Any]) -> dict[str, Any]:
    """The constants of any checkpoint. Those that it lacks get the values under which it acts as it always did."""
    home = constants['home']
    fixed = SkillSet(patience=UNLIMITED, back_off_pose=home, back_off_reach=0 * home)
    fixed.back_off_gain = np.zeros((len(home), 1))
    return {**fixed.constants(), **constants, **({} if 'tolerance' in constants else _fixed_thresholds(constants))}


def _fixed_thresholds(constants: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint without `tolerance` was trained with these in place of the estimates."""
    mean, std, masks, positions = (constants[key] for key in ('thing_centre', 'thing_scale', 'kinds', 'bodies'))
    size = np.linalg.norm(np.pad(std, (0, 1))[positions], axis=1).max() * 0.15 / 0.7 or 1
    fixed = SkillSet(tolerance=0.01 * constants['spread'], settle_steps=5, back_off_steps=12, goal_tolerance=0.15)
    together = np.unique(masks.T, axis=0, return_inverse=True)[1]  # Columns that the same skills change.
    labels = np.where(constants['switches'], -1 - np.arange(len(std)), together)
    fixed.same_object, fixed.position_fit = labels == labels[:, None], np.array([std, mean]) / size
    fixed.open_loop_steps, fixed.time_limits = UNLIMITED, np.full(len(masks), UNLIMITED)
    fixed.cells, fixed.waypoints = np.zeros((1, len(std))), np.full((1, 1), -1)
    return fixed.constants()
