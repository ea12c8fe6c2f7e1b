"""Which scripted policy collects each dataset, and with how much noise. A generated file records these values."""

from typing import Any

from utils.data.catalog import DatasetSpec

Settings = dict[str, Any]

P_STACK = {
    'single': [0, 0],
    'double': [0, 0.25],
    'triple': [0.05, 0.35],
    'quadruple': [0.1, 0.5],
    'octuple': [0, 0.35],
}


def oracle(dataset_spec: DatasetSpec) -> Settings:
    """The policy's name and settings. `p_stack` is the range from which each episode draws that probability."""
    if not dataset_spec.manipulation:
        return {'name': {'pointmaze': 'subgoal', 'powderworld': 'shapes', 'switches': 'walk'}[dataset_spec.family]}
    settings: Settings = {'name': 'plan' if dataset_spec.kind == 'play' else 'markov'}
    return settings | {'p_stack': P_STACK.get(dataset_spec.size, [0.5, 0.5])}


def noise(dataset_spec: DatasetSpec) -> Settings:
    """How the policy's actions are disturbed.

    `noise` and `noise_smoothing` are the plan oracles' own correlated noise. Gaussian noise has the standard deviation
    `std`, or else `std_per_action` times a level that each episode draws from 0 to `max_level`. An action is replaced
    by a random one with the probability `p_random`.
    """
    if dataset_spec.kind == 'noisy':
        p_random = 0.2 if dataset_spec.family == 'puzzle' else 0.1
        return {'max_level': 0.1, 'std_per_action': [1, 1, 1, 3, 10], 'p_random': p_random}
    if dataset_spec.manipulation:
        return {'noise': 0.1, 'noise_smoothing': 0.5}
    return {'pointmaze': {'std': 0.5}, 'powderworld': {'p_random': 0.5}, 'switches': {'p_random': 0.2}}[
        dataset_spec.family
    ]
