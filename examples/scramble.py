"""An OGBench dataset and its environment as a stranger's robot: columns shuffled, in other units, with noisy sensors.

  python examples/scramble.py scene-play-v0 DATASET.npz

That writes scrambled.npz here. With this folder on PYTHONPATH, `--env_name=scramble:Scrambled-v0` is its environment.
"""

import argparse
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from utils.data.catalog import lookup
from utils.environments.make import make_env

FILE = 'scrambled.npz'
NOISE = 0.005  # In each column's standard deviations.


def sense(states: NDArray, sensors: Mapping[str, NDArray], rng: np.random.Generator) -> NDArray:
    noisy = states + sensors['noise'] * rng.normal(size=states.shape)
    return np.asarray((noisy * sensors['gain'] + sensors['offset'])[..., sensors['order']], np.float32)


class Scrambled(gymnasium.ObservationWrapper):
    """Goals are read through the same sensors as states."""

    def __init__(self) -> None:
        with np.load(FILE) as file:
            self.sensors = {key: file[key] for key in ('noise', 'gain', 'offset', 'order')}
            super().__init__(make_env(str(file['env_id'])))

    def observation(self, observation: NDArray) -> NDArray:
        return sense(observation, self.sensors, self.np_random)

    def reset(self, **options: Any) -> tuple[NDArray, dict[str, Any]]:
        observation, info = super().reset(**options)
        return observation, info | {'goal': self.observation(info['goal'])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('env_name')
    parser.add_argument('dataset')
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with np.load(args.dataset) as file:
        states, rest = file['observations'], {key: file[key] for key in ('actions', 'terminals')}
    size = states.shape[1]
    gain = 10 ** rng.uniform(-2, 2, size)
    sensors = dict(gain=gain, offset=gain * rng.normal(0, 5, size), order=rng.permutation(size))
    sensors['noise'] = NOISE * states.std(0, dtype=float)
    np.savez(FILE, observations=sense(states, sensors, rng), env_id=lookup(args.env_name).env_id, **rest, **sensors)


gymnasium.register('Scrambled-v0', lambda **_: Scrambled())

if __name__ == '__main__':
    main()
