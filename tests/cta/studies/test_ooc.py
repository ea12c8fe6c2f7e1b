"""The study from the command line, in the switches environment, and its section of the report."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from paths import ROOT

from cta.report.ooc_section import sections
from cta.report.published import OOC
from cta.studies.events import detect
from cta.studies.layouts import SWITCHES
from cta.studies.ooc.pairs import DEFAULTS, read_study
from main import main
from utils.data.read import read
from utils.environments.evaluation import Evaluator
from utils.worlds import switches

STUDY = read_study(DEFAULTS / 'switches.toml', SWITCHES)


def flags(folder):
    data = ['--env_name=switches-play-v0', '--dataset=generated', '--dataset_episodes=20', f'--dataset_dir={folder}']
    agent = ['--agents=gcbc', '--agent.actor_hidden_dims=8', '--agent.batch_size=8', '--train_steps=2']
    return ['ooc', *data, *agent, '--seed=3', '--eval_episodes=4', '--workers=1', f'--save_dir={folder / "exp"}']


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('ooc')
    assert main(flags(folder)) == 0
    return folder


def result_files(folder):
    return {json.loads(file.read_text())['trained_on']: file for file in folder.rglob('ooc-*.json')}


def test_one_run_learns_from_data_without_the_pairs_and_its_control_from_all_of_it(folder):
    paths = {'cut': next(folder.rglob('cut.npz')), 'uncut': next(folder.glob('generated/*[0-9].npz'))}
    for arm, file in result_files(folder).items():
        data = read(paths.pop(arm))
        assert json.loads(file.with_name('flags.json').read_text())['data']['fingerprint'] == data.fingerprint
        assert STUDY.withheld(detect(SWITCHES, data.observations, data.last_rows)).any() == (arm == 'uncut')
    assert not paths
    validation = read(next(folder.rglob('cut-val.npz')))
    assert not STUDY.withheld(detect(SWITCHES, validation.observations, validation.last_rows)).any()


def test_the_same_command_again_says_what_was_cut_and_neither_trains_nor_evaluates(folder, cli):
    result = cli(*flags(folder))
    left = read(next(folder.rglob('cut.npz'))).starts_transition.sum()
    assert f'Cut {4000 - left} of 4,000 transitions' in result.stdout
    assert result.stderr.count('Already trained') == 2
    assert 'Evaluated' not in result.stderr


def test_a_shortest_path_is_direct_and_one_that_never_does_a_withheld_step_is_only_total(folder, cli, monkeypatch):
    class Walker:
        """On the cut data, it knows all steps but the withheld ones."""

        memory_size = 0

        def __init__(self, view, avoids):
            from scipy.sparse.csgraph import shortest_path

            states = switches.all_states()
            self.view, self.number = view, {state: i for i, state in enumerate(states)}
            self.after = np.array([[self.number[switches.transition(s, a)] for a in switches.ACTIONS] for s in states])
            for i, j in np.argwhere(self.after >= 0) if avoids else ():
                step = switches.observe([states[i], states[self.after[i, j]]])
                if j % 3 == 2 and STUDY.withheld(detect(SWITCHES, step)).any():
                    self.after[i, j] = i
            self.distance = shortest_path(np.eye(len(states))[self.after].any(1).astype(float))

        def step(self, observations, goals, memory, *_):
            s, g = ([self.number[tuple(x)] for x in switches.state_of(both)] for both in (observations, goals))
            return switches.ACTIONS[self.distance[self.after[s], np.c_[g]].argmin(1)], memory

    play, avoids = Evaluator.play, iter([True, False])
    monkeypatch.setattr(Evaluator, 'play', lambda self, policy, *x: play(self, Walker(policy.view, next(avoids)), *x))
    row = cli(*flags(folder), '--run_group=scripted', f'--save_dir={folder.parent / "walker"}').stdout.splitlines()[-2]
    assert ' '.join(row.split()) == 'gcbc 0.0 (100.0) 100.0 (100.0) 100.0 (100.0) 100.0 (100.0) paper, 2 1 4'


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ('--env_name=cube-single-play-v0', 'needs events'),
        ('--env_name=visual-scene-play-v0', 'needs events'),
        ('--env_name=puzzle-3x3-play-v0', 'no default pairs'),
        ('--pairs=missing.toml', 'missing.toml'),
        ('--dataset_episodes=1', "The pair 'turn "),
        ('--dual_steps=5', 'no dual representation'),
        ('--agent.rank=2', 'rank'),
        ('--eval_episodes=0', 'at least 1'),
        ('--eval_tasks=1', 'Unknown flag'),
    ],
)
def test_a_study_that_cannot_work_is_refused_before_any_training(tmp_path, cli, change, cause):
    assert cause in cli(*flags(tmp_path), change, ok=False).stderr
    assert not (tmp_path / 'exp').exists()


def test_agents_share_the_data_and_each_takes_the_flags_that_it_has(cli):
    shared = '--env_name=scene-play-v0', '--dataset=generated', '--preset=quick', '--dry_run'
    result = cli('ooc', *shared, '--agents=cta,hiql,scout,cta', '--dual_steps=5', '--agent.rank=3')
    runs = json.loads(result.stdout)['runs']
    assert [(run['dual_steps'], run['agent'].get('rank')) for run in runs] == [(5, 3), (None, None), (None, None)]
    assert len({run['dataset_episodes'] for run in runs}) == 1


def copy_run(file, to, direct, seed, code=None, **settings):
    """A copy of an evaluated run, with the direct success on each withheld pair, and a total of 1."""
    shutil.copytree(file.parent, to, ignore=shutil.ignore_patterns('checkpoints'))
    run, result = (json.loads((to / name).read_text()) for name in ('flags.json', file.name))
    result['success']['withheld'] = {
        x.name: {'direct': y, 'total': 1} for x, y in zip(STUDY.pairs, direct, strict=True)
    }
    (to / 'flags.json').write_text(json.dumps(run | {'seed': seed, 'code': code, 'agent': run['agent'] | settings}))
    (to / file.name).write_text(json.dumps(result))
    return to / file.name


def test_the_section_pools_seeds_but_not_settings_and_skips_a_damaged_file(folder, tmp_path, capfd, monkeypatch):
    file = result_files(folder)['cut']
    copy_run(file, tmp_path / 'a', (0, 0.5, 1), seed=0)
    copy_run(file, tmp_path / 'a-again', (0, 0.5, 1), seed=0)
    copy_run(file, tmp_path / 'b', (0.5, 0.6, 1), seed=1)
    copy_run(file, tmp_path / 'c', (0, 0, 0), seed=0, lr=0.5)
    copy_run(file, tmp_path / 'd', (1, 1, 1), seed=2).write_text('{"study": ')
    monkeypatch.setitem(OOC, 'switches-play-v0', OOC['scene-play-v0'])
    (section,) = sections([tmp_path])
    overall, each, _ = section.tables
    assert [(*row[:2], row[3], row[6]) for row in overall.rows[:2]] == [
        ('gcbc (lr=0.0003)', '60.0 ± 14.1 (100.0 ± 0.0)', '–', '2'),
        ('gcbc (lr=0.5)', '0.0 (100.0)', '–', '1'),
    ]
    assert overall.rows[max(overall.quoted)][:2] == ['cta, published', '73 ± 9 (94 ± 4)']
    assert each.rows[0][:3] == [STUDY.pairs[0].name, 'gcbc (lr=0.0003)', '25.0 ± 35.4 (100.0 ± 0.0)']
    assert f'Skipped {tmp_path / "d"}' in capfd.readouterr().err


def test_the_section_never_pools_runs_whose_code_differs(folder, tmp_path):
    for seed, code in enumerate([{}, {}, {'agent': '1a'}, {'agent': '1a', 'environment': '2b'}]):
        copy_run(result_files(folder)['cut'], tmp_path / str(seed), (0, 0, 0), seed, code)
    seeds = {row[0]: row[6] for row in sections([tmp_path])[0].tables[0].rows}
    assert seeds == {'gcbc': '2', 'gcbc (code=1a)': '1', 'gcbc (code=1a, environment_code=2b)': '1'}


def test_the_report_shows_the_study_without_importing_jax_or_mujoco(folder, tmp_path):
    program = "import sys, main; main.main(sys.argv[1:]); print({'jax', 'mujoco'} & set(sys.modules))"
    command = [sys.executable, '-c', program, 'report', folder / 'exp', f'--out={tmp_path}']
    assert subprocess.check_output(command, cwd=ROOT, text=True).endswith('set()\n')
    page = (tmp_path / 'report.html').read_text()
    assert 'Out of combination: switches-play-v0' in page
    assert 'Skipped' not in page
