"""Environments whose episodes depend on a seed alone."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from utils.environments.lean import lean
from utils.environments.opengl import choose_backend
from utils.errors import UserError

RENDERING_FIX = 'Without a screen, set MUJOCO_GL=egl (NVIDIA) or MUJOCO_GL=osmesa (after `apt install libosmesa6`).'


def make_env(env_id: str, *, renders: bool = False, **options: Any) -> Any:
    """`gymnasium.make`, with an action space that keeps its seed. OGBench touches OpenGL only if it must draw."""
    ogbench = env_id.startswith('ogbench:')
    renders = renders or env_id.startswith('ogbench:visual-')
    if ogbench and not renders:
        os.environ['MUJOCO_GL'] = 'disable'
    elif renders:
        choose_backend()
    try:
        with warnings.catch_warnings(action='ignore'):
            env: Any = gymnasium.make(env_id, disable_env_checker=True, **options)
            space = env.action_space
            if ogbench and renders:
                env.reset()
                env.render()
    except Exception as error:
        if not (ogbench or renders or _is_unknown_name(error, env_id)):
            raise
        if isinstance(error, TypeError) and "argument 'render_mode'" in str(error):
            raise UserError(f"{env_id} takes no render_mode='rgb_array', so it cannot be rendered.") from None
        raise UserError(
            f'Cannot {"render" if renders else "make"} {env_id} ({type(error).__name__}: {error}). '
            + (RENDERING_FIX if renders else 'Check --env_name.')
        ) from None
    kind = type(env.unwrapped)
    keep_action_space(env, lean(kind) if kind.__module__.startswith('ogbench.manipspace') else kind, space)
    return env


def keep_action_space(env: Any, kind: type, space: Any) -> None:
    """The manipulation environments build a new, unseeded space on each access, and `reset` samples from it."""
    if isinstance(getattr(kind, 'action_space', None), property):
        attributes = {'action_space': space, '__module__': type(env.unwrapped).__module__}
        env.unwrapped.__class__ = type(kind.__name__, (kind,), attributes)


def _is_unknown_name(error: Exception, env_id: str) -> bool:
    """Whether the id names nothing. Any other failure lies in the user's own code, and keeps its traceback."""
    if isinstance(cause := error.__cause__, ModuleNotFoundError):
        return f'{env_id.partition(":")[0]}.'.startswith(f'{cause.name}.')
    return isinstance(error, gymnasium.error.Error)


def seed_episode(env: Any, episode_seed: Sequence[int]) -> int:
    """Seed NumPy's global generator and the action space. Returns the seed for `env.reset`."""
    for_numpy, for_actions, for_reset = np.random.SeedSequence(episode_seed).generate_state(3).tolist()
    np.random.set_bit_generator(np.random.PCG64(for_numpy))  # type: ignore[attr-defined]
    env.action_space.seed(for_actions)
    return int(for_reset)
