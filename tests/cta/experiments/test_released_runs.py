"""Runs that the released commit 7912a18 wrote, on Python 3.11 with MuJoCo 3.3.7. Never write `released/` again.

`released/halfway` holds the `exp` and `data` folders of `HALFWAY`, which SIGTERM stopped after its fifth evaluation.
`released/finished` holds four small runs on `switches-play-v0`. `my_agent` is the agent of docs/new-agent.md.
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import small
from paths import FIXTURES
from report_runs import make_run, read_csv

import cta
from utils.data.catalog import lookup
from utils.generation.collect import Collector

pytestmark = pytest.mark.optimized
RELEASED = FIXTURES / 'released'
STACKS = ('dual', 'actor', 'value', 'rep', 'anchor', 'displacement')
HALFWAY = [
    *('--agent=cta', '--env_name=pointmaze-medium-navigate-v0', '--dataset=generated', '--dataset_episodes=2'),
    *('--preset=quick', '--dataset_dir=data', '--save_dir=exp', '--workers=1', '--dual_steps=1000'),
    *('--train_steps=10000', '--eval_interval=1000', '--log_interval=1000', '--eval_episodes=1', '--eval_tasks=1'),
    *('--agent.dual_dim=8', '--agent.feature_dim=8', '--agent.rank=2', '--agent.rep_dim=4', '--agent.batch_size=64'),
    *(f'--agent.{stack}_hidden_dims=8' for stack in STACKS),
]


@pytest.fixture
def halfway(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / 'halfway', tmp_path / 'halfway'))
    (run,) = Path('exp').glob('*/*/cta-*/sd000')
    return run


def test_a_run_stopped_under_an_older_mujoco_is_finished_on_its_own_data(cli, halfway):
    data, earlier = sorted(Path('data').rglob('*.npz')), (halfway / 'eval.csv').read_text()
    assert f'under MuJoCo {version("mujoco")}' in cli('evaluate', halfway, '--workers=1').stderr
    cta.export(halfway, 'policy.jax')

    result = cli(*HALFWAY)
    assert 'Resuming at step 5,' in result.stderr
    assert small.run_dirs(result) == [halfway]
    assert sorted(Path('data').rglob('*.npz')) == data
    assert (halfway / 'eval.csv').read_text().startswith(earlier)
    expected = {str(step): '3.3.7' if step <= 5000 else version('mujoco') for step in range(1000, 10_001, 1000)}
    assert json.loads((halfway / 'flags.json').read_text())['eval_mujoco'] == expected


def test_data_that_only_the_older_mujoco_generates_is_asked_for_by_name(cli, halfway):
    shutil.rmtree('data')
    assert '2ep-seed0-mujoco3.3.7.npz, which is gone' in cli(*HALFWAY, ok=False).stderr
    assert not Path('data').exists()


def test_a_report_averages_no_evaluations_across_mujoco_versions(cli, tmp_path):
    make_run(tmp_path / 'old', seed=0)
    upgraded = make_run(tmp_path / 'upgraded', seed=1, eval_mujoco={'900000': '4.2.0', '1000000': '4.2.0'})
    cli('report', tmp_path)
    runs = {row['seed']: row for row in read_csv(tmp_path / 'report' / 'runs.csv')}
    assert [runs[seed]['agent'] for seed in '01'] == ['cta', 'cta (mujoco=4.2.0)']
    last = float(read_csv(upgraded / 'eval.csv')[-1]['evaluation/overall_success'])
    assert float(runs['1']['score']) == pytest.approx(100 * last, abs=0.01)


def test_a_released_run_of_scout_can_be_trained_further(tmp_path):
    old = RELEASED / 'finished' / 'scout'
    settings = json.loads((old / 'flags.json').read_text())['agent']
    settings = {key: tuple(x) if isinstance(x, list) else x for key, x in settings.items() if key != 'agent_name'}
    episodes = [Collector(lookup('switches-play-v0')).episode((number,)) for number in range(10)]
    data = {key: np.concatenate([x[key] for x in episodes]) for key in episodes[0]}
    options = {'train_steps': 3, 'save_dir': tmp_path, 'restore_path': old}
    new = cta.load(cta.train(data, agent='scout', settings=settings | {'lr': 1e-9}, **options))
    acted = np.load(RELEASED / 'finished' / 'actions.npz')
    np.testing.assert_allclose(new.act(acted['observations'], acted['goals']), acted['scout'], atol=1e-3)


@pytest.mark.parametrize('agent', ['cta', 'scout', 'qrl', 'my_agent'])
def test_a_finished_run_acts_and_scores_as_it_did(cli, agent):
    run = RELEASED / 'finished' / agent
    file = RELEASED / 'finished' / 'my_agent.py' if agent == 'my_agent' else None
    stdout = cli('evaluate', run, '--workers=1', *[f'--agent={file}'] * bool(file)).stdout
    recorded = small.rows(run / 'eval.csv')[-1]
    assert [line.split()[-1] for line in stdout.splitlines()[1:]] == [f'{x:.1%}' for x in list(recorded.values())[1:]]
    acted = np.load(RELEASED / 'finished' / 'actions.npz')
    actions = cta.load(run, agent=file).act(acted['observations'], acted['goals'])
    np.testing.assert_allclose(actions, acted[agent], atol=1e-4)
