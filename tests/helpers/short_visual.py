"""OGBench's visual cube with episodes of three steps, as software rendering takes a third of a second for each."""

import gymnasium
import ogbench  # noqa: F401

_spec = gymnasium.spec('visual-cube-single-v0')
gymnasium.register('Cube-v0', _spec.entry_point, max_episode_steps=3, kwargs=_spec.kwargs)
