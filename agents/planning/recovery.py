"""How the arm backs off after a skill has failed.

A failure leaves the arm in a state that the data hardly has, such as a gripper closed on nothing in mid-air. A cloned
controller does not find its way out of that. A linear model does, because it steers each column apart from the others.
"""

import numpy as np

from agents.planning.skill_set import SkillSet
from utils.data.dataset import Dataset
from utils.data.motion import explained

HORIZON = 4  # Steps. The model predicts the change over this many from their mean action.


def find_back_off(dataset: Dataset, found: SkillSet) -> None:
    """Set the pose to back off to, which is where episodes start, and the gain that turns its error into an action."""
    states, steps = dataset.observations, dataset.sampled_rows
    found.back_off_pose = np.median(states[dataset.first_rows], axis=0)
    found.back_off_reach, found.back_off_gain = np.zeros(states.shape[1]), np.zeros((states.shape[1], 1))
    steps = steps[steps + HORIZON <= dataset.episode_ends(steps)]
    if dataset.actions.ndim == 1 or not len(steps):  # Discrete actions do not add up, so the controller backs off.
        return
    actions = dataset.actions[steps[:, None] + np.arange(HORIZON)].mean(1, float)
    changes = (states[steps + HORIZON] - states[steps]).astype(float)
    fit, response = explained(changes, actions), np.linalg.lstsq(actions - actions.mean(0), changes)[0]
    # Each of the arm's columns counts by how well the model predicts it.
    weights = ~found.resting / (changes.std(0) * np.sqrt(1.001 - fit)).clip(1e-30)
    found.back_off_gain = weights[:, None] * np.linalg.pinv(response * weights, rtol=0.01)
    found.back_off_reach = np.quantile(np.abs(changes), 0.99, axis=0)
