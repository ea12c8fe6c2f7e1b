"""What passes between the evaluator and its workers."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from utils.data.dataset import flatten_observation
from utils.data.units import Units, channels_last, rescale


@dataclasses.dataclass(frozen=True)
class Spaces:
    """What an environment says of itself."""

    observation_shape: tuple[int, ...]  # For a dictionary, this is `observation` and `achieved_goal`, joined.
    action_dim: int
    bounds: tuple[np.ndarray, np.ndarray] | None  # None where actions are discrete.
    tasks: tuple[str, ...]  # Empty where `reset` draws a goal by itself.
    goal_size: int = 0  # This is the size of a dictionary's `desired_goal`.
    goal_columns: tuple[int, ...] = ()  # These columns of `observation` repeat `achieved_goal`, if any do.
    starts: np.ndarray | None = None  # These are the first observations of a few episodes, one in each row.
    goals: np.ndarray | None = None  # These are the goals of the same episodes.
    free_cells: np.ndarray | None = None  # In OGBench's mazes, each row is a free cell's x, y and half its width.
    fault: str | None = None  # A trial episode showed this reason why the environment cannot be evaluated.


def networks_goal_columns(constants: Mapping[str, Any]) -> tuple[int, ...] | None:
    """The columns that the networks of a run with these constants take as a goal, or None for a whole state."""
    cut = 'goal_columns' in constants and 'goal_bank' not in constants
    return tuple(np.asarray(constants['goal_columns']).tolist()) if cut else None


@dataclasses.dataclass(frozen=True)
class View:
    """How a policy wants its observations."""

    width: int  # Columns or channels in one frame.
    frame_stack: int = 1
    # Networks that take whole states get the rest of a partial goal from the nearest of these states of the data.
    goal_bank: np.ndarray | None = None
    goal_columns: np.ndarray | None = None  # The columns of a frame that a partial goal gives.
    units: Units = dataclasses.field(default_factory=dict)

    def frame(self, observation: Any) -> np.ndarray:
        """An environment's observation with the shape of a row of the data, still in the environment's units."""
        frame = flatten_observation(observation)
        return frame[..., : self.width] if isinstance(observation, Mapping) else channels_last(self.units, frame)

    def convert(self, frames: Any) -> Any:
        """Frames, in NumPy or in JAX, in the units and the type that the networks take."""
        return (
            frames if frames.dtype == np.uint8 and frames.ndim >= 3 else rescale(self.units, frames).astype(np.float32)
        )

    def is_partial(self, goals: Any) -> bool:
        return self.goal_columns is not None and goals.shape[-1:] == self.goal_columns.shape

    def goal(self, goals: Any) -> Any:
        """Partial goals, or whole states with their frames stacked, as the networks take them. In NumPy or in JAX."""
        if self.is_partial(goals):
            goals = rescale(self.units, goals, self.goal_columns).astype(np.float32)
            return goals if self.goal_bank is None else self._completed(goals)
        if self.goal_columns is None or self.goal_bank is not None:
            return self.convert(goals)
        return self.convert(goals)[..., self.goal_columns - self.width]

    def _completed(self, goals: Any) -> Any:
        assert self.goal_bank is not None
        xp, sources = goals.__array_namespace__(), np.full(self.width, -1)
        sources[self.goal_columns] = np.arange(goals.shape[-1])
        distances = xp.square(goals[..., None, :] - self.goal_bank[:, self.goal_columns]).sum(-1)
        whole = xp.where(sources >= 0, goals[..., sources], xp.asarray(self.goal_bank)[distances.argmin(-1)])
        return xp.concat([whole] * self.frame_stack, axis=-1)


@dataclasses.dataclass(frozen=True)
class Episode:
    episode_seed: tuple[int, ...]  # The start, the goal and all noise depend on this alone.
    options: dict[str, Any] | None  # These are passed to `reset`.
    action_noise: float | None = None
    record: bool = False  # Whether the outcome holds the trajectory.
    video: Path | None = None
    frame_skip: int = 3

    @property
    def policy_key(self) -> np.uint32:
        """The policy's noise is drawn from this and the step."""
        return np.random.SeedSequence([*self.episode_seed, 2]).generate_state(1)[0]


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The arrays are there if the episode was recorded, and are in the environment's units."""

    success: bool  # Only the last step counts.
    steps: int
    observations: np.ndarray | None = None  # (steps + 1, ...), of single frames.
    actions: np.ndarray | None = None  # (steps, ...), with any noise. Discrete ones count from 0.
    successes: np.ndarray | None = None  # (steps,), after each action.
    goal: np.ndarray | None = None  # As the environment gave it: a whole frame, or a partial goal.
    ever_success: bool = False
    seed: int | None = None  # The seed that `reset` was given.


def success_rates(tasks: Sequence[str], outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Success per task and `overall`, as fractions. `tasks` names the task of each outcome."""
    names, successes = np.array(tasks, object), np.array([outcome.success for outcome in outcomes])
    per_task = {name: successes[names == name].mean().item() for name in dict.fromkeys(tasks)}
    return per_task | {'overall': successes.mean().item()}
