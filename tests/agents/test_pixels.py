"""Images, discrete actions, and data that stays on disk."""

import contextlib
import dataclasses
import functools
import json
import re

import jax
import numpy as np
import pytest
import short_episodes
import small

import agents
from agents.parts.agent import Spec
from utils.data.dataset import Dataset
from utils.training.compilation import jit_once
from utils.training.trainer import Trainer
from utils.workers import Worker

PIXELS = {'encoder': 'impala_debug', 'frame_stack': 2, 'p_aug': 0.5, 'batch_size': 4}


@pytest.mark.parametrize('agent', [*agents.TABLE1, 'ota', 'saw'])
def test_every_agent_takes_stacked_images_and_discrete_actions(agent):
    config = small.settings(agent, **PIXELS, discrete=True, actor_loss='awr')
    learner = small.learner(agent, Spec((8, 8, 3), 5), **config)
    state = jax.eval_shape(learner.init, 0, {})
    assert any('encoder' in name for name in state.params)
    images, keys = np.zeros((3, 8, 8, 6), np.uint8), jax.random.split(jax.random.key(0), 3)
    actions, _ = jax.eval_shape(learner.act, state, images, images, np.zeros((3, 0)), keys, 0.3)
    assert (actions.shape, actions.dtype) == ((3,), np.int32)


@pytest.mark.parametrize('reaches', [False, True])
def test_the_low_actors_loss_trains_the_code_only_when_asked(reaches):
    learner = small.learner('hiql', Spec((2,), 1), **small.settings('hiql', low_actor_rep_grad=reaches))
    state, random = jit_once(learner.init)(0, {}), np.random.default_rng(0)
    names = ('observations', 'next_observations', 'value_goals', 'low_actor_goals', 'high_actor_goals')
    batch = {name: random.normal(size=(4, 2)) for name in (*names, 'high_actor_targets')}
    batch |= {'actions': np.ones((4, 1)), 'rewards': np.zeros(4), 'masks': np.ones(4)}
    grads = jit_once(jax.grad(lambda params: learner.loss(params, state, batch)[1]['low_actor_loss']))(state.params)
    trained = {name.partition('/')[0] for name, x in grads.items() if np.any(x)}
    assert trained == ({'low_actor', 'eta'} if reaches else {'low_actor'})


def test_images_that_stream_from_disk_train_as_those_in_memory_do(tmp_path):
    random = np.random.default_rng(0)
    np.save(tmp_path / 'images.npy', random.integers(0, 256, (40, 8, 8, 3), np.uint8))
    held = Dataset('images', np.load(tmp_path / 'images.npy'), np.ones((40, 1), np.float32), np.array([19, 39]))
    mapped = dataclasses.replace(held, observations=np.load(tmp_path / 'images.npy', mmap_mode='r'))
    learner = small.learner('gcbc', Spec((8, 8, 3), 1), **small.settings('gcbc', **PIXELS))
    start, results = jit_once(learner.init)(0, {}), []
    for data in (held, mapped):
        trainer = Trainer(learner, [start], data, data)
        trainer.compile()
        assert not re.search(r'while/body.*conv_general', trainer._advance.as_text()), 'slow on a CPU'
        results.append((trainer.advance(5), trainer.validate(), trainer.states()[0].params))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), *results)


@pytest.mark.parametrize(
    ('agent', 'env_name'), [('cta', 'visual-cube-single-play-v0'), ('crl', 'powderworld-easy-play-v0')]
)
def test_a_real_pixel_environment_trains_and_scores(cli, tmp_path, monkeypatch, agent, env_name):
    monkeypatch.setenv('MUJOCO_GL', 'osmesa')
    scored_in = 'short_visual:Cube-v0' if agent == 'cta' else env_name
    with contextlib.closing(Worker(short_episodes.collector, env_name, 6)) as worker:
        for name in ('data.npz', 'data-val.npz'):
            np.savez(tmp_path / name, **worker.call('episode', (len(name),)))
    result = cli(
        *(f'--agent.{key}={value}' for key, value in small.settings(agent, **PIXELS).items()),
        *(f'--agent={agent}', f'--env_name={scored_in}', f'--dataset={tmp_path}/data.npz', '--workers=1'),
        *('--train_steps=2', '--eval_tasks=1', '--eval_episodes=1'),
        *(f'--save_dir={tmp_path}', f'--dataset_dir={tmp_path}'),
    )
    [run] = small.run_dirs(result)
    spec = json.loads((run / 'flags.json').read_text())['spec']
    assert spec['observation_shape'] == ([64, 64, 3] if agent == 'cta' else [32, 32, 6])
    assert np.isfinite(small.rows(run / 'train.csv')[-1]['validation/loss'])
    assert small.rows(run / 'eval.csv')[-1]['step'] == 2
