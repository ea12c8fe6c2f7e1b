"""A finger over three buttons in a step. Pushing it all the waypoints down toggles the light under it.

The right button works only while the left light is on.
"""

import gymnasium
import numpy as np

POSITIONS = np.array([-1.0, 0.0, 1.0])


class Lights(gymnasium.Env):
    """A goal asks for every light to change, and shows the finger anywhere."""

    observation_space = gymnasium.spaces.Box(-2, 2, (5,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = self.np_random
        self.state = np.array([random.uniform(-1, 1), 0, *random.integers(2, size=3)])
        self.goal = np.array([random.uniform(-1, 1), 0, *(1 - self.state[2:])])
        return self.state.copy(), {'goal': self.goal}

    def step(self, action):
        depth = self.state[1]
        self.state[:2] = np.clip(self.state[:2] + 0.4 * np.asarray(action), -1.5, 1.5)
        if depth < 1 <= self.state[1]:
            light = 2 + np.abs(POSITIONS - self.state[0]).argmin()
            if light < 4 or self.state[2]:
                self.state[light] = 1 - self.state[light]
        success = bool((self.state[2:] == self.goal[2:]).all())
        return self.state.copy(), 0.0, success, False, {'success': success}


def play(episodes=40, length=400):
    """Presses of random buttons."""
    env, random, steps = Lights(), np.random.default_rng(0), []
    for episode in range(episodes):
        state, waypoints = env.reset(seed=episode)[0], []
        for step in range(length):
            if not waypoints:
                position = random.choice(POSITIONS)
                waypoints = [(position, 0)] * 5 + [(position, 1.3)] * 4 + [(position, 0)] * 3
            action = np.clip((np.array(waypoints.pop(0)) - state[:2]) / 0.4 + random.normal(0, 0.1, 2), -1, 1)
            steps.append((state, action, step == length - 1))
            state = env.step(action)[0]
    return dict(zip(('observations', 'actions', 'terminals'), map(np.array, zip(*steps, strict=True)), strict=True))


gymnasium.register('Lights-v0', Lights, max_episode_steps=61)  # Time for five presses.
