"""Run folders with synthetic success rates, in the form that the trainers write."""

import csv
import json
import zlib

import numpy as np

TASKS = [f'task{i}' for i in range(1, 6)]


def write_csv(path, rows):
    with path.open('w', newline='') as file:
        writer = csv.DictWriter(file, rows[0], lineterminator='\n')
        writer.writeheader()
        writer.writerows(rows)


def read_csv(path):
    with path.open(encoding='utf-8', newline='') as file:
        return list(csv.DictReader(file))


def make_run(folder, agent='cta', env='scene-play-v0', seed=0, level=0.5, until=None, settings=(), **changes):
    flags = {
        'format_version': 1,
        'agent': {'agent_name': agent, 'lr': 3e-4, 'expectile': 0.7, **dict(settings)},
        'env_name': env,
        'seed': seed,
        'preset': 'paper',
        'run_group': 'Debug',
        'train_steps': 1_000_000,
        'eval_interval': 100_000,
        'eval_episodes': 50,
        'eval_temperature': 0.0,
        'data': {'origin': 'official', 'fingerprint': 'aaaa'},
        'versions': {'mujoco': '3.3.7'},
        'parameters': 1234,
        'device': 'cpu',
    } | changes
    folder.mkdir(parents=True)
    (folder / 'flags.json').write_text(json.dumps(flags))
    last, rng = flags['train_steps'], np.random.default_rng(zlib.crc32(f'{agent}{env}{seed}'.encode()))
    steps = [x for x in (*range(flags['eval_interval'], last, flags['eval_interval']), last) if x <= (until or last)]
    skill, scores = np.clip(level + rng.normal(0, 0.1), 0, 1), []
    for step in steps:
        tasks = rng.binomial(50, skill * (step / last) ** 0.3, len(TASKS)) / 50
        named = {f'evaluation/{task}_success': x for task, x in zip(TASKS, tasks, strict=True)}
        scores.append({'step': step, **named, 'evaluation/overall_success': tasks.mean()})
    if scores:
        write_csv(folder / 'eval.csv', scores)
        write_csv(folder / 'train.csv', [{'step': x, 'training/loss': 1.0, 'time/total_time': x / 100} for x in steps])
    return folder


def make_ogbench_run(folder, agent='hiql', train_steps=1_000_000, **settings):
    """It has no format version, evaluates step 1 but not always the last, and puts `step` in the last column."""
    flags = {'agent': {'agent_name': agent, 'dataset_class': 'HGCDataset', **settings}, 'env_name': 'scene-play-v0'}
    flags |= {'seed': 0, 'run_group': 'Debug', 'train_steps': train_steps, 'eval_interval': 100_000}
    flags |= {'eval_episodes': 20, 'eval_temperature': 0, 'eval_tasks': None, 'logtostderr': False}
    folder.mkdir(parents=True)
    (folder / 'flags.json').write_text(json.dumps(flags))
    rows = [
        {'evaluation/task1_open_success': step / 2e6, 'evaluation/overall_success': step / 2e6, 'step': step}
        for step in (1, *range(100_000, train_steps + 1, 100_000))
    ]
    write_csv(folder / 'eval.csv', rows)
    return folder
