"""Play data in FetchPickAndPlace-v4, from a noisy script that picks the block up, carries it and puts it down.

python examples/fetch_play.py EPISODES FILE.npz
"""

import argparse
from collections.abc import Iterator

import gymnasium
import numpy as np
from numpy.typing import NDArray

STEPS, TABLE_HEIGHT = 200, 0.425
GRASPING, CARRYING, LOWERING, RELEASING = 2, 3, 4, 5  # Indices into `script`.


def waypoints(env: gymnasium.Env, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Where to carry the block, and where to put it down."""
    centre = env.get_wrapper_attr('initial_gripper_xpos')[:2]
    via, end = (np.r_[centre + rng.uniform(-0.15, 0.15, 2), TABLE_HEIGHT] for _ in range(2))
    via[2] += 0.015 if rng.random() < 0.4 else rng.uniform(0, 0.45)
    return via, end


def play(env: gymnasium.Env, rng: np.random.Generator, seed: int) -> Iterator[tuple[NDArray, NDArray, bool]]:
    """One episode's observations, actions and terminals."""
    state = env.reset(seed=seed)[0]['observation']
    (via, end), phase, waited = waypoints(env, rng), 0, 0
    for step in range(STEPS):
        hand, block = state[:3], state[3:6]
        above, lifted = block + np.array([0, 0, 0.06]), np.r_[hand[:2], 0.53]
        script = [(above, 1), (block, 1), (block, -1), (via, -1), (end, -1), (hand, 1), (lifted, 1)]
        target, grip = script[phase]
        action = np.clip(np.r_[10 * (target - hand), grip] + rng.normal(0, 0.15, 4), -1, 1).astype(np.float32)
        waited += 1
        if waited > 20 or (waited >= 2 if phase in (GRASPING, RELEASING) else np.linalg.norm(target - hand) < 0.02):
            phase, waited = phase + 1, 0
        if phase == len(script):
            (via, end), phase = waypoints(env, rng), 0
        if phase in (CARRYING, LOWERING) and np.linalg.norm(hand - block) > 0.05:  # The block was dropped.
            phase, waited = 0, 0
        yield state.astype(np.float32), action, step == STEPS - 1
        state = env.step(action)[0]['observation']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('episodes', type=int)
    parser.add_argument('file')
    args = parser.parse_args()
    if args.episodes < 1:
        parser.error('episodes must be at least 1')
    env = gymnasium.make('gymnasium_robotics:FetchPickAndPlace-v4', max_episode_steps=STEPS)
    rng = np.random.default_rng(0)
    rows = [row for seed in range(args.episodes) for row in play(env, rng, seed)]
    observations, actions, terminals = map(np.array, zip(*rows, strict=True))
    np.savez(args.file, observations=observations, actions=actions, terminals=terminals)


if __name__ == '__main__':
    main()
