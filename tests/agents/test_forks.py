"""Agents that users derive from ours, in files of their own."""

import json

import jax
import numpy as np
import pytest
import small
from paths import FIXTURES, ROOT

import agents
import cta
from agents.parts import published
from agents.parts.agent import Spec
from utils.data.sampler import Index
from utils.training.compilation import jit_once

FORKS = FIXTURES / 'forks'


@pytest.fixture
def config_of(cli, tmp_path):
    def resolve(source, *flags):
        (tmp_path / 'fork.py').write_text(source)
        record = json.loads(cli(f'--agent={tmp_path / "fork.py"}', *flags, '--dry_run').stdout)
        return record | record['agent']

    return resolve


def test_each_fork_takes_under_30_lines():
    assert [len(path.read_text().splitlines()) < 30 for path in FORKS.glob('*.py')] == [True] * 3


def test_a_fork_of_cta_replaces_one_loss_and_keeps_the_other_four():
    ours, fork = (small.learner(x, Spec((2,), 1), **small.settings('cta')) for x in ('cta', f'{FORKS}/huber_cta.py'))
    state, batch = jit_once(ours.init)(0, {}), small.first_batch(ours, small.ring_dataset())
    before, after = (jit_once(learner.loss)(state.params, state, batch)[1] for learner in (ours, fork))
    changed = {name for name in before if name.endswith('_loss') and not np.isclose(before[name], after[name])}
    assert changed == {'value_loss'}
    assert float(after['value_loss']) == pytest.approx(
        float(batch['masks'].mean()) / 2, abs=0.1
    )  # Values start near 0.


def test_a_gradient_penalty_flattens_an_ensemble_of_ten(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, f'{FORKS}/smooth_gciql.py', hidden=(16,), lr=1e-2), '--train_steps=100']
    [free], [penalised] = (small.run_dirs(cli(*flags, f'--agent.penalty={x}')) for x in (0, 10))
    assert small.weights(penalised)['params/critic/0/kernel'].shape == (10, 5, 16)
    slopes = [small.rows(run / 'train.csv')[-1]['training/slope_mean'] for run in (free, penalised)]
    assert slopes[1] < slopes[0] / 3


@pytest.mark.optimized
def test_a_fork_that_predicts_chunks_reaches_goals_and_commits_to_each_chunk(cli, tmp_path):
    flags = small.on_ring(tmp_path, f'{FORKS}/chunked_bc.py', lr=1e-2, chunk_steps=2, discount=0.6)
    [run] = small.run_dirs(cli(*flags, '--env_name=ring:Ring-v0', '--eval_episodes=10', '--train_steps=1000'))
    assert small.rows(run / 'eval.csv')[-1]['evaluation/ahead_success'] >= 0.9

    def actions(*goals):
        policy = cta.load(run)
        return [policy.act([1, 0], goal).item() for goal in goals]

    steady, distracted = actions([0, 1], [0, 1], [0, 1]), actions([0, 1], [0, -1], [0, -1])
    assert steady[:2] == distracted[:2]
    assert steady[0] == steady[2] != distracted[2]


def test_a_value_that_a_fork_sets_wins_over_the_published_table_and_the_presets(config_of):
    source = (ROOT / 'agents' / 'gciql.py').read_text()
    edited = source.replace('alpha=1.0,', 'alpha=0.5, lr=0.02,').replace(
        'current=0.0, future=1.0', 'current=0.1, future=0.9'
    )
    for data in ('cube-single-play-v0', 'pointmaze-giant-stitch-v0'):
        config = config_of(edited, f'--env_name={data}', '--preset=quick')
        assert [config[key] for key in ('alpha', 'lr', 'actor_p_trajgoal', 'actor_p_randomgoal')] == [0.5, 0.02, 0.9, 0]
    assert (config['discount'], config['batch_size']) == (0.995, 256)  # What it left alone still follows them.
    assert config_of(source, '--env_name=cube-single-noisy-v0')['alpha'] == 0.03


def test_a_forks_own_presets_win_over_its_config(config_of):
    source = (ROOT / 'agents' / 'gcbc.py').read_text().replace('actor_hidden_dims=', 'lr=0.02, actor_hidden_dims=')
    source += "\ndef get_settings(preset, data):\n    return {'lr': 0.5}\n"
    assert config_of(source, '--env_name=scene-play-v0', '--preset=quick')['lr'] == 0.5


def test_a_subclass_of_scout_gets_scouts_presets(cli, config_of):
    flags = '--env_name=scene-play-v0', '--preset=quick'
    config = config_of('from agents.scout import Scout, get_config\nclass Mine(Scout):\n    pass\n', *flags)
    original = json.loads(cli('--agent=scout', *flags, '--dry_run').stdout)
    assert config['defaults'] == original['defaults']


def test_a_new_agents_keys_mean_what_it_says(config_of):
    source = (
        'from agents.parts.agent import Agent, base_config\n'
        'class Mine(Agent):\n    pass\n'
        'def get_config():\n    return base_config(warmup_steps=0, subgoal_steps=0, my_alpha=-1.0, discount=0.5)\n'
    )
    config = config_of(source, '--env_name=switches-play-v0', '--dataset=generated')
    assert [config[key] for key in ('warmup_steps', 'subgoal_steps', 'my_alpha', 'discount')] == [0, 0, -1, 0.5]


@pytest.mark.parametrize('name', published.SOURCES)
def test_the_published_defaults_are_those_of_each_agents_file(name):
    entry = agents.find(name)
    config = entry.module.get_config().to_dict()
    assert entry.kind.settings_from == name
    assert config == {key: published.defaults(name).get(key, value) for key, value in config.items()}


def test_a_misspelt_limit_is_refused(cli, tmp_path):
    source = "from agents.gcbc import GCBC, get_config\nclass Mine(GCBC):\n    limits = {'batch_sise': None}\n"
    (tmp_path / 'mine.py').write_text(source)
    stderr = cli(f'--agent={tmp_path}/mine.py', '--env_name=scene-play-v0', '--dry_run', ok=False).stderr
    assert "Did you mean 'batch_size'" in stderr


def test_a_fork_with_its_own_request_gets_the_subgoals_that_it_asks_for(tmp_path):
    source = 'from agents.cta import CTA, get_config\nclass Mine(CTA):\n'
    (tmp_path / 'mine.py').write_text(source + '    def request(self, draw): return super().request(draw)\n')
    for agent, shortcut in (('cta', True), (f'{tmp_path}/mine.py', False)):
        sampler = small.learner(agent, Spec((2,), 1)).sampler
        assert (
            'goal_is_nearer' in jax.eval_shape(sampler.pick, Index.smallest(), jax.random.key(0)).extras
        ) == shortcut
