"""A hand that carries two blocks about a table, and now and then flips a switch. It has no physics."""

import numpy as np

from utils.data.dataset import Dataset

HAND, BLOCKS, ANGLES, SWITCH, TOUCH = [0, 1], [[2, 3], [4, 5]], [6, 7], 8, 9


def play(episodes=60, skills=20, p_switch=0.1, p_knock=0.0, slowness=1):
    """With the probability `p_knock`, the block that is put down knocks the other one to a random place."""
    random, states = np.random.default_rng(0), []

    def move(target, steps, block=None):
        for left in range(steps * slowness, 0, -1):
            state[HAND] += (target - state[HAND]) / left + random.normal(0, 0.01, 2)
            state[TOUCH] = block is not None and 1 + random.uniform()
            if block is not None:
                state[BLOCKS[block]] = state[HAND]
            states.append(state.copy())

    last_rows = []
    for _ in range(episodes):
        state = np.array([*random.uniform(-1, 1, 8), random.integers(2), 0])
        for _ in range(skills):
            if random.uniform() < p_switch:
                move(np.array([1.2, 0]), 16)
                state[SWITCH] = 1 - state[SWITCH]
                move(random.uniform(-1, 1, 2), 16)
                continue
            block = random.integers(2)
            move(state[BLOCKS[block]], 12)
            move(random.uniform(-1, 1, 2), 8, block)
            state[ANGLES[block]] += random.uniform(-0.3, 0.3)
            if random.uniform() < p_knock:
                state[BLOCKS[1 - block]] = random.uniform(-1, 1, 2)
            move(random.uniform(-1, 1, 2), 12)
        last_rows.append(len(states) - 1)
    states = np.float32(states)
    return Dataset('table', states, np.diff(states[:, HAND], axis=0, append=0).clip(-1, 1), np.array(last_rows))
