"""A point on a ring. The data drifts clockwise, so cloning it takes the long way to a goal just behind."""

import gymnasium
import numpy as np

STRIDE, GAP, NEAR = 0.5, 1.5, 0.4


def observe(angle):
    return np.stack([np.cos(angle), np.sin(angle)], -1).astype(np.float32)


def drifting_data(episodes=60, rows=300):
    random = np.random.default_rng(0)
    actions = np.clip(random.uniform(-1, 1.4, (episodes, rows)), -1, 1)
    angles = random.uniform(0, 2 * np.pi, (episodes, 1)) + STRIDE * (actions.cumsum(1) - actions)
    return {
        'observations': observe(angles.ravel()),
        'actions': actions.reshape(-1, 1),
        'terminals': np.arange(episodes * rows) % rows == rows - 1,
    }


class Ring(gymnasium.Env):
    """The short way takes 3 steps, and the long way at least 9. An episode has 7."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    task_infos = ({'task_name': 'ahead'}, {'task_name': 'behind'})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle = self.np_random.uniform(0, 2 * np.pi)
        self.goal = self.angle + (GAP, -GAP)[(options or {}).get('task_id', 1) - 1]
        return observe(self.angle), {'goal': observe(self.goal)}

    def step(self, action):
        self.angle += STRIDE * float(action[0])
        success = bool(np.cos(self.goal - self.angle) > np.cos(NEAR))
        return observe(self.angle), 0.0, success, False, {'success': success}


gymnasium.register('Ring-v0', Ring, max_episode_steps=7)
gymnasium.register('OtherRing-v0', Ring, max_episode_steps=7)
