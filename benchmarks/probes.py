"""Work for a process of its own: the machine's rate, inputs, an update's arithmetic, the module and serial loops."""

import functools
import itertools
import json
import shutil
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np

import agents
import cta
from agents.parts.agent import Spec
from benchmarks.measure import Figures
from cta.commands.flags import parse
from cta.experiments.resolve import resolve
from cta.options import TrainOptions
from utils.data.catalog import TABLE1, lookup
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


def repeated_data(source: str, path: str, times: str) -> Figures:
    """A large file that the commands take for a real one, without the hours that it takes to generate."""
    with np.load(source) as file:
        rows = len(file['actions'])
        arrays = {key: np.concatenate([x] * int(times)) for key, x in file.items() if x.shape[:1] == (rows,)}
    np.savez(path, **arrays)
    return {'rows': rows * int(times)}


def repeated_runs(run: str, folder: str, size: str) -> Figures:
    """A run's logs under the names of Table 1's first agents and datasets, with eight seeds and ten evaluations."""
    flags, random = json.loads(Path(run, 'flags.json').read_bytes()), np.random.default_rng(0)
    header = Path(run, 'eval.csv').read_text().splitlines()[0]
    cells = list(itertools.product(agents.TABLE1[: int(size)], list(TABLE1)[: int(size)], range(8)))
    for agent, env_name, seed in cells:
        copy = Path(folder, env_name, agent, f'sd{seed:03}')
        copy.mkdir(parents=True)
        own = {'agent': flags['agent'] | {'agent_name': agent}, 'env_name': env_name, 'seed': seed}
        (copy / 'flags.json').write_text(json.dumps(flags | own | {'train_steps': 10, 'eval_interval': 1}))
        rows = [[step, *random.random(header.count(','))] for step in range(1, 11)]
        np.savetxt(copy / 'eval.csv', rows, '%g', ',', header=header, comments='')
        shutil.copy(Path(run, 'train.csv'), copy)
    return {'runs': len(cells)}


def python_api(run: str, runs: str, data: str, batch: str) -> Figures:
    """Milliseconds for each call of the `cta` module: the first time, with its imports and compilation, and again."""
    with np.load(data) as file:
        arrays = {key: file[key] for key in ('observations', 'actions', 'terminals')}
    states, policy = arrays['observations'][: int(batch)], functools.cache(lambda: cta.load(run))
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            'load': lambda: cta.load(run),
            **{x: lambda x=x: getattr(policy(), x)(states, states[::-1]) for x in ('act', 'value', 'analogy')},
            'evaluate': lambda: cta.evaluate(run, eval_episodes=1),
            'export': lambda: cta.export(run, Path(folder, 'policy.jax')),
            'train': lambda: cta.train(arrays, preset='quick', train_steps=1, save_dir=tempfile.mkdtemp(dir=folder)),
            **{x.__name__: functools.partial(x, runs) for x in (cta.results, cta.curves, cta.figures)},
        }
        return {x: [round(1e3 * t, 2) for t in timeit.repeat(call, number=1, repeat=2)] for x, call in calls.items()}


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
