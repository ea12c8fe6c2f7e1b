"""Work for a process of its own: the machine's rate, random data, an update's arithmetic, and plain serial loops."""

import itertools
import json
import sys
import timeit
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np

import cta
from agents.parts.agent import Spec
from benchmarks.measure import Figures
from cta.commands.flags import parse
from cta.experiments.resolve import resolve
from cta.options import TrainOptions
from utils.data.catalog import lookup
from utils.environments.make import seed_episode
from utils.generation.collect import Collector
from utils.training.compilation import jit_once
from utils.training.learner import Learner
from utils.training.trainer import Trainer


def matmul() -> Figures:
    size, device = 2048 if jax.default_backend() == 'cpu' else 8192, jax.devices()[0].device_kind
    x, square = jax.random.normal(jax.random.key(0), (size, size)), jax.jit(lambda x: x @ x)
    seconds = min(timeit.repeat(lambda: square(x).block_until_ready(), number=1, repeat=8))
    return {'device': device, 'jax': jax.__version__, 'gflops': round(2 * size**3 / seconds / 1e9)}


def random_data(path: str, episodes: str, *sizes: str) -> Figures:
    """Images if there are three sizes, and otherwise states."""
    random, rows = np.random.default_rng(0), 1001 * int(episodes)
    shape = rows, *map(int, sizes)
    observations = (
        random.integers(0, 256, shape, np.uint8) if len(sizes) == 3 else random.standard_normal(shape, np.float32)
    )
    actions, terminals = random.uniform(-1, 1, (rows, 5)), np.arange(rows) % 1001 == 1000
    np.savez(path, observations=observations, actions=actions.astype(np.float32), terminals=terminals)
    return {'rows': rows}


def gflop(*flags: str) -> Figures:
    """Of one seed's update, as XLA counts it once repeated and unused work is gone."""
    experiment = resolve(parse(TrainOptions, flags))
    data = experiment.source.load(False, experiment.workers).train
    learner = Learner(
        experiment.agent.build(experiment.config, Spec(data.observations.shape[1:], 5, experiment.frozen)), 1
    )
    lowered = Trainer(
        learner, [jit_once(learner.init)(0, learner.constants(data))], data, None, experiment.frozen
    ).lower()
    options: Any = {'xla_backend_optimization_level': 0, 'xla_cpu_experimental_ynn_fusion_type': ''}
    cost: Any = lowered.compile(options).cost_analysis()
    return {'gflop': round(cost['flops'] / 1e9, 2)}


def serial_evaluation(run: str, env_name: str, episodes: str) -> Figures:
    """One environment, and one call of the policy per step."""
    policy, env = cta.load(Path(run)), gymnasium.make(lookup(env_name).env_id)
    steps = 0
    for task, number in itertools.product(range(1, 6), range(int(episodes))):
        observation, info = env.reset(seed=seed_episode(env, (0, task, number)), options={'task_id': task})
        goal, done = info['goal'], False
        while not done:
            observation, _, terminated, truncated, _ = env.step(policy.act(observation, goal))
            done, steps = terminated or truncated, steps + 1
    return {'steps': steps}


def serial_generate(env_name: str, *episodes: str) -> Figures:
    """OGBench's oracles in one environment, as it comes. It plays the episodes that `generate` plays for each file."""
    collector = Collector(lookup(env_name), lambda env_id, renders, **options: gymnasium.make(env_id, **options))
    episode_seeds = [(0, split, number) for split, count in enumerate(episodes) for number in range(int(count))]
    return {'rows': sum(len(collector.episode(episode_seed)['actions']) for episode_seed in episode_seeds)}


if __name__ == '__main__':
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
