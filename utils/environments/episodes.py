"""What passes between the scorer and its workers."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from utils.data.dataset import flatten_observation


@dataclasses.dataclass(frozen=True)
class Spaces:
    """What an environment says of itself."""

    observation_shape: tuple[int, ...]  # Of a dictionary: `observation` and `achieved_goal`, joined.
    action_dim: int
    bounds: tuple[np.ndarray, np.ndarray] | None  # None where actions are discrete.
    tasks: tuple[str, ...]  # Empty where `reset` draws a goal by itself.
    goal_size: int = 0  # Of a dictionary's `desired_goal`.
    goal_columns: tuple[int, ...] = ()  # Where `observation` repeats `achieved_goal`, if it does.


@dataclasses.dataclass(frozen=True)
class View:
    """How a policy wants its observations."""

    width: int  # Columns or channels in one frame.
    frame_stack: int = 1
    # A `desired_goal` is only part of a state. The nearest of these states from the data gives the rest.
    goal_bank: np.ndarray | None = None
    goal_columns: np.ndarray | None = None

    def frame(self, observation: Any) -> np.ndarray:
        """An environment's observation as a row of the data."""
        frame = flatten_observation(observation)
        return frame[..., : self.width] if isinstance(observation, Mapping) else frame

    def whole_goal(self, desired: Any) -> Any:
        """The goal to aim at for a `desired_goal`, or for a batch of them, in NumPy or in JAX."""
        assert self.goal_bank is not None
        xp, sources = desired.__array_namespace__(), np.full(self.width, -1)
        sources[self.goal_columns] = np.arange(desired.shape[-1])
        distances = xp.square(desired[..., None, :] - self.goal_bank[:, self.goal_columns]).sum(-1)
        goal = xp.where(sources >= 0, desired[..., sources], xp.asarray(self.goal_bank)[distances.argmin(-1)])
        return xp.concat([goal] * self.frame_stack, axis=-1)


@dataclasses.dataclass(frozen=True)
class Episode:
    episode_seed: tuple[int, ...]  # The start, the goal and all noise depend on this alone.
    options: dict[str, Any] | None  # For `reset`.
    action_noise: float | None = None
    record: bool = False  # Whether the outcome holds the observations.
    video: Path | None = None
    frame_skip: int = 3


@dataclasses.dataclass(frozen=True)
class Outcome:
    success: bool  # At the last step.
    steps: int
    observations: np.ndarray | None = None
