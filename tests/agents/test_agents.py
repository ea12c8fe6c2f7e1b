"""Every agent through the command line, on a problem whose best policy is known and is not the data's."""

import re
import shutil

import pytest
import small
from paths import HELPERS, ROOT

import agents

pytestmark = pytest.mark.optimized

SHARP = {'lr': 1e-2, 'lr_schedule': 'cosine', 'tau': 0.1, 'subgoal_steps': 2, 'chunk_steps': 1}
SHARP |= {'abstraction_factor': 2, 'backup_horizon': 2, 'policy_chunk_size': 1, 'awr_alpha': 10, 'kl_alpha': 10}
SHARP |= {'value_geom_sample': True}  # Among uniform goals, too few are near for a backup of two steps.


def scores(cli, folder, agent, **settings):
    evaluation = ['--env_name=ring:Ring-v0', '--eval_episodes=10', '--train_steps=2000']
    trained = cli(*small.on_ring(folder, agent, **SHARP | settings), *evaluation)
    [run] = small.run_dirs(trained)
    row = small.rows(run / 'eval.csv')[-1]
    restored = re.findall(r'(ahead|behind) +([\d.]+)%', cli('evaluate', run, '--workers=1').stdout)
    assert {task: float(x) / 100 for task, x in restored} == {
        task: row[f'evaluation/{task}_success'] for task in ('ahead', 'behind')
    }
    return row['evaluation/ahead_success'], row['evaluation/behind_success']


@pytest.mark.parametrize('agent', [name for name in agents.names() if name != 'gcbc'])
def test_every_agent_but_cloning_takes_the_short_way_against_the_data(cli, tmp_path, agent):
    config = agents.find(agent).module.get_config()
    settings = {'alpha': 0.1} if config.get('actor_loss') == 'ddpgbc' else {}
    settings |= {} if agent == 'qrl' else {'discount': 0.8}
    settings |= {'hidden': (32, 32), 'kappa_d': 0.8} if agent == 'dqc' else {}  # Its critic alone knows the way.
    assert min(scores(cli, tmp_path, agent, low_alpha=10, high_alpha=10, **settings)) >= 0.9


def test_cloning_follows_the_data_and_never_turns_back(cli, tmp_path):
    assert scores(cli, tmp_path, 'gcbc')[1] == 0


def test_the_documented_agent_trains_from_outside_the_checkout(spawn, tmp_path):
    page = (ROOT / 'docs' / 'new-agent.md').read_text()
    (tmp_path / 'my_agent.py').write_text(re.search(r'```python\n(.*?)```', page, re.DOTALL)[1])
    shutil.copy(HELPERS / 'ring.py', tmp_path)
    flags = small.on_ring(tmp_path, str(tmp_path / 'my_agent.py'), lr=1e-2)
    evaluation = ['--env_name=ring:Ring-v0', '--eval_episodes=10', '--train_steps=1000', '--agent.horizon=4']
    process = spawn(*flags, '--agent=my_agent.py', *evaluation, cwd=tmp_path)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    [log] = tmp_path.glob('exp/Debug/*/my_agent-*/sd000/eval.csv')
    assert small.rows(log)[-1]['evaluation/overall_success'] >= 0.9
