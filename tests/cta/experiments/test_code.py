"""Changed code is another experiment. Comments and upgrades are no change."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import small
from own_world import TINY, arrays, saved
from paths import FIXTURES, HELPERS

import cta
from cta.experiments import code

AGENT = '''"""A fork."""
from agents.gcbc import GCBC, get_config
from scaling import SCALE

class Mine(GCBC):
    def actor_loss(self, batch):
        return 1 * SCALE * super().actor_loss(batch)
'''


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path('mine.py').write_text(AGENT)
    Path('scaling.py').write_text('SCALE = 1\n')
    saved(Path('walk.npz'))
    yield
    sys.modules.pop('scaling', None)


@pytest.fixture
def folder_of(cli):
    return lambda *flags: json.loads(cli(*flags, '--dry_run').stdout)['run_dirs'][0]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_shipped_json_describes_this_checkout():
    assert json.loads(code.SHIPPED.read_bytes()) == code.shipped_hashes(), 'Run `make shipped` to release your edit.'


def test_an_edited_agent_starts_afresh_and_its_old_run_opens_with_its_own_code(cli):
    command = *TINY, '--agent=mine.py', '--dataset=walk.npz', '--train_steps=2'
    [first] = small.run_dirs(cli(*command))
    edit('mine.py', '"""A fork."""', '# Only a comment.\n\n')
    assert 'Already trained' in cli(*command).stderr
    edit('mine.py', '1 * SCALE', '2 * SCALE')
    [second] = small.run_dirs(cli(*command))
    losses = [small.rows(run / 'train.csv')[0]['training/loss'] for run in (first, second)]
    assert losses[1] == pytest.approx(2 * losses[0], rel=1e-3)
    with pytest.raises(cta.UserError, match='has been edited since'):
        cta.load(first)
    assert (first / 'code' / 'mine.py').read_text() == AGENT
    edit('scaling.py', '1', '20')
    del sys.modules['scaling']
    assert cta.load(first, agent=first / 'code' / 'mine.py').act([0, 0], [1, 1]).shape == (2,)
    assert sys.modules['scaling'].SCALE == 1


def test_an_edit_to_a_file_that_the_agent_imports_counts(cli, folder_of):
    command = '--agent=mine.py', '--dataset=walk.npz'
    before = folder_of(*command)
    edit('scaling.py', '1', '20')
    assert 'Restart Python' in cli(*command, '--dry_run', ok=False).stderr
    del sys.modules['scaling'], code._imported[Path('scaling.py').resolve()]
    assert folder_of(*command) != before


def test_an_edit_to_the_environment_counts_also_behind_an_entry_point(folder_of):
    Path('lab').mkdir()
    Path('lab/__init__.py').write_text("import gymnasium\ngymnasium.register('Lab-v0', 'lab.point:Point')\n")
    Path('lab/point.py').write_text('from .physics import Point\n')
    shutil.copy(HELPERS / 'own_world.py', 'lab/physics.py')
    command = '--agent=gcbc', '--dataset=walk.npz', '--env_name=lab:Lab-v0'
    before = folder_of(*command)
    edit('lab/physics.py', '< 0.2', '< 0.9')
    assert folder_of(*command) != before


def test_an_edit_to_our_own_files_counts_for_the_agents_that_use_them(folder_of, monkeypatch):
    before = [folder_of(f'--agent={agent}', '--dataset=walk.npz') for agent in ('hiql', 'gcbc')]
    Path('shipped.json').write_text(json.dumps(code.shipped_hashes() | {'agents/cta.py': 'as it was shipped'}))
    monkeypatch.setattr(code, 'SHIPPED', Path('shipped.json'))
    after = [folder_of(f'--agent={agent}', '--dataset=walk.npz') for agent in ('hiql', 'gcbc')]
    assert [x == y for x, y in zip(before, after, strict=True)] == [False, True]


def test_a_released_run_of_an_outside_agent_keeps_its_folder_until_the_file_is_edited(cli, folder_of, monkeypatch):
    shutil.copy(FIXTURES / 'released' / 'finished' / 'my_agent.py', 'my_agent.py')
    command = *TINY, '--agent=my_agent.py', '--dataset=walk.npz', '--train_steps=2'
    with monkeypatch.context() as released:
        released.setattr('cta.experiments.resolve.code_of', lambda *_: code.Code({}, [], False))
        [run] = small.run_dirs(cli(*command))
    flags = json.loads((run / 'flags.json').read_text()) | {'format_version': 1}
    (run / 'flags.json').write_text(json.dumps({key: x for key, x in flags.items() if not key.startswith('code')}))
    written = Path('my_agent.py').stat().st_mtime
    os.utime('my_agent.py', (written + 3600,) * 2)  # The run recorded no code, so a newer file may be another.
    assert folder_of(*command) != str(run)
    os.utime('my_agent.py', (written,) * 2)
    assert 'Resuming at step 2' in cli(*command, '--train_steps=4').stderr
    edit('my_agent.py', 'steps = 1 +', 'steps = 2 +')
    assert folder_of(*command) != str(run)


def test_a_finished_sweep_whose_dataset_file_changed_is_refused(cli):
    flags = *TINY[1:], '--dataset=walk.npz', '--train_steps=2'
    cli('--agent=gcbc', *flags)
    assert 'All 1 runs finished' in cli('sweep', '--agents=gcbc', *flags).stdout
    saved(Path('walk.npz'), arrays(seed=1))
    assert 'walk.npz has changed since' in cli('sweep', '--agents=gcbc', *flags, ok=False).stderr


def test_a_first_stage_never_stands_in_for_a_forks_own_dual_loss(cli):
    Path('own.py').write_text(
        'from agents.cta import CTA, get_config\nclass Own(CTA):\n    def dual_value_loss(self, batch): ...\n'
    )
    command = '--dataset=walk.npz', '--dual_steps=5', '--dry_run'
    assert 'overrides `dual_value_loss`' in cli('--agent=own.py', *command, ok=False).stderr
    cli(f'--agent={FIXTURES}/forks/huber_cta.py', *command)


@pytest.mark.parametrize(
    ('act', 'cause'),
    [('pass', 'has no `act` method'), ('def act(self, s, g, memory, *_): return s[:, :1], memory', 'shape (1,), but')],
)
def test_an_agent_that_cannot_act_is_refused_before_it_trains(cli, act, cause):
    Path('mute.py').write_text(
        'from agents.gcbc import GCBC, get_config\nfrom agents.parts.agent import Agent\n'
        f'class Mute(GCBC):\n    act = Agent.act\n    {act}\n'
    )
    command = *TINY, '--agent=mute.py', '--dataset=walk.npz', '--env_name=own_world:Point-v0', '--train_steps=2'
    assert cause in cli(*command, ok=False).stderr
    assert not list(Path().rglob('train.csv'))


def test_each_checkpoint_is_evaluated_on_episodes_of_its_own(cli, monkeypatch):
    from utils.environments.evaluation import Evaluator

    play, goals = Evaluator.play, []

    def noting(self, policy, episodes, *rest):
        goals.append({episode.episode_seed for episode in episodes})
        return play(self, policy, episodes, *rest)

    monkeypatch.setattr(Evaluator, 'play', noting)
    flags = '--dataset=walk.npz', '--env_name=own_world:Point-v0', '--train_steps=3', '--eval_interval=1'
    [run] = small.run_dirs(cli(*TINY, *flags, '--eval_episodes=5'))
    cli('evaluate', run, '--workers=1')
    assert len(set().union(*goals[:3])) == 15
    assert goals[3] == goals[2]
