"""One clean log of a random walk, the forms in which people store such a log, and what training makes of a file."""

import h5py
import numpy as np
from own_world import arrays

from cta.experiments.prepare import prepare
from cta.experiments.resolve import resolve
from cta.options import TrainOptions

STEPS = 30  # This is the time limit. Every tenth episode ends earlier.
LENGTHS = [STEPS if number % 10 else 12 + number // 10 for number in range(60)]
CLEAN = arrays(LENGTHS)
# The noise makes every state unique, as in most continuous environments.
CLEAN['observations'] += np.random.default_rng(0).normal(0, 1e-3, CLEAN['observations'].shape).astype(np.float32)
STATES, ACTIONS, ENDS = (CLEAN[key] for key in ('observations', 'actions', 'terminals'))
ROWS = len(ENDS)
TIME_LIMITS = ENDS & (np.repeat(LENGTHS, LENGTHS) == STEPS)
TIME_STEPS = np.concatenate([np.arange(length) for length in LENGTHS])


def with_next(data):
    """After an episode's last row comes a final state that is in no other row."""
    states = data['observations']
    return data | {'next_observations': np.where(ENDS[:, None], states + 0.3 * states.std(0), np.roll(states, -1, 0))}


def shuffled(data):
    order = np.random.default_rng(1).permutation(ROWS)
    return {key: x[order] for key, x in data.items()}


def interleaved(data, environments=3):
    """Each environment writes one part of the log, and they take turns. The parts need not begin with an episode."""
    return {key: x.reshape(environments, -1, *x.shape[1:]).swapaxes(0, 1).reshape(x.shape) for key, x in data.items()}


def split(array):
    return np.split(array, np.cumsum(LENGTHS)[:-1])


def stacked(data, **padding):
    """As (episodes, steps, ...), with shorter episodes padded as `np.pad` does it."""

    def pad(x):
        return np.pad(x, [(0, STEPS - len(x))] + [(0, 0)] * (x.ndim - 1), **padding if x.ndim > 1 else {})

    return {key: np.stack([pad(x) for x in split(array)]) for key, array in data.items()}


def robomimic(path, data):
    with h5py.File(path, 'w') as file:
        for number, (states, actions) in enumerate(
            zip(split(data['observations']), split(data['actions']), strict=True)
        ):
            demo = file.create_group(f'data/demo_{number}')
            demo['obs/eef_pos'], demo['obs/object'] = states[:, :1], states[:, 1:]
            demo['obs/agentview_image'] = np.zeros((len(states), 4, 4, 3), np.uint8)
            demo['actions'], demo['dones'] = actions, np.arange(len(states)) >= len(states) - 5
    return path


def prepared(path, spaces=None, **options):
    """What a new run under the default preset would train on."""
    experiment = resolve(TrainOptions(agent='gcbc', dataset=str(path), save_dir=path.parent, **options))
    return prepare(experiment, experiment.source.load(False, 1), spaces)


def transitions(dataset):
    """Every state with its action and its steps to the episode's end, in an order that the file's has no part in."""
    rows = np.arange(len(dataset.actions))
    actions = dataset.actions * dataset.starts_transition[:, None]
    table = np.column_stack([dataset.observations, actions, dataset.episode_ends(rows) - rows])
    episodes = np.split(table, dataset.last_rows[:-1] + 1)
    return np.concatenate(sorted(episodes, key=lambda x: x[0, -3:].tolist()))
