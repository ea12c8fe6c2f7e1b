"""Small agents on the ring, and what tests read from their runs."""

import csv
from pathlib import Path

import numpy as np
import ring

import agents
from utils.data.check import checked
from utils.data.sampler import Index
from utils.runs.checkpoints import Checkpoints
from utils.training.compilation import jit_once
from utils.training.learner import Learner
from utils.training.state import Stream, stream_key

SIZES = {'dual_dim': 16, 'feature_dim': 8, 'rank': 2, 'rep_dim': 4, 'latent_dim': 16, 'batch_size': 64}


def settings(agent, hidden=(32,), **wanted):
    """Those of the small settings and of `wanted` that the agent has."""
    config = agents.find(agent).module.get_config()
    stacks = {key: hidden for key in config if key.endswith('_hidden_dims')}
    return {key: value for key, value in (stacks | SIZES | wanted).items() if key in config}


def learner(agent, spec, **config):
    entry = agents.find(agent)
    return Learner(entry.build(entry.module.get_config().to_dict() | config, spec), steps=1)


def first_batch(learner, data):
    def draw(index, observations, actions):
        picked = learner.sampler.pick(index, stream_key(0, Stream.BATCH, 0))
        frames = {name: observations[rows] for name, rows in picked.frames.items()}
        return learner.sampler.assemble(picked, frames, actions, None)

    return jit_once(draw)(Index.of(data), data.observations, data.actions)


def ring_dataset():
    return checked('ring', ring.drifting_data(), False)


def on_ring(folder, agent, **wanted):
    """Flags that train a small agent on the ring, without scoring."""
    data = folder / 'ring.npz'
    if not data.exists():
        np.savez(data, **ring.drifting_data())
    own = [f'--agent.{key}={value}' for key, value in settings(agent, **wanted).items()]
    return [f'--agent={agent}', f'--dataset={data}', f'--save_dir={folder / "exp"}', '--workers=1', *own]


def run_dirs(result):
    return [Path(line.removeprefix('Run: ')) for line in result.stdout.splitlines() if line.startswith('Run: ')]


def rows(path):
    return [{key: float(x) for key, x in row.items()} for row in csv.DictReader(path.read_text().splitlines())]


def weights(run, prefix='params/'):
    return {name: x for name, x in Checkpoints(run).newest().items() if name.startswith(prefix)}
