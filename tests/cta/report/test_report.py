"""A whole report, from run folders to files."""

import base64
import itertools
import random
import re
import statistics
import subprocess
import sys

import pytest
from paths import ROOT
from report_runs import make_run, read_csv

from cta.report.section import Section, Table
from cta.report.write import write

LEVELS = {'cta': 0.6, 'hiql': 0.5}
DATASETS = {'scene-play-v0': 0.25, 'cube-single-play-v0': -0.25}
WATCHED = """
import sys, main
try:
    sys.exit(main.main(sys.argv[1:]))
finally:
    print('imported:', sorted({'jax', 'mujoco'} & sys.modules.keys()))
"""


def watched(*arguments):
    command = [sys.executable, '-c', WATCHED, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)


@pytest.fixture(scope='module')
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp('exp')
    for agent, env, seed in itertools.product(LEVELS, DATASETS, range(6)):
        make_run(root / agent / env / f'sd{seed}', agent, env, seed, LEVELS[agent] + DATASETS[env])
    make_run(root / 'running', seed=6, level=0, until=900_000)
    make_run(root / 'first-stage', 'dual', eval_episodes=0, until=1)
    (make_run(root / 'broken', seed=7) / 'flags.json').write_text('{"agent": ')
    (videos := root / 'cta/scene-play-v0/sd0/videos').mkdir()
    for step in (900_000, 1_000_000):
        (videos / f'step{step}-task1-episode0.mp4').write_bytes(b'film of step %d' % step)
    return root, watched('report', root)


@pytest.fixture
def out(made):
    return made[0] / 'report'


def raw_scores(root, agent, env, column='overall'):
    return [
        100 * statistics.mean(float(row[f'evaluation/{column}_success']) for row in read_csv(path)[7:])
        for path in (root / agent / env).glob('*/eval.csv')
    ]


def middle_half(samples):
    runs = sorted(itertools.chain(*samples))
    return statistics.mean(runs[len(runs) // 4 : -(len(runs) // 4)])


def improvement(samples):
    wins = [
        [0.5 if abs(x - y) < 1e-6 else x > y for x in ours for y in theirs]
        for ours, theirs in zip(samples[:2], samples[2:], strict=True)
    ]
    return 100 * statistics.fmean(map(statistics.fmean, wins))


def check_estimate(cell, statistic, samples, tolerance):
    value, *interval = map(float, re.findall(r'[\d.]+', cell))
    rng = random.Random(1)
    draws = sorted(statistic([rng.choices(x, k=len(x)) for x in samples]) for _ in range(4000))
    assert value == pytest.approx(statistic(samples), abs=0.051)
    assert interval == pytest.approx([draws[100], draws[-101]], abs=tolerance)


def test_cells_match_the_raw_files(made, out):
    table = {row['agent']: row for row in read_csv(out / 'success.csv')}
    numbers = {(row['agent'], row['dataset']): row for row in read_csv(out / 'cells.csv')}
    for agent, env in itertools.product(LEVELS, DATASETS):
        scores = raw_scores(made[0], agent, env)
        mean, std = statistics.mean(scores), statistics.stdev(scores)
        assert table[agent][env].startswith(f'{mean:.1f} ± {std:.1f} (6')
        assert float(numbers[agent, env]['mean']) == pytest.approx(mean, abs=1e-3)
        assert float(numbers[agent, env]['std']) == pytest.approx(std, abs=1e-3)
    means = [statistics.mean(raw_scores(made[0], 'cta', env)) for env in DATASETS]
    assert (table['cta']['mean'], table['cta']['episodes per task']) == (f'{statistics.mean(means):.1f}', '50')
    task = raw_scores(made[0], 'hiql', 'scene-play-v0', 'task3')
    assert read_csv(out / 'tasks.csv')[0]['task3'] == f'{statistics.mean(task):.1f} ± {statistics.stdev(task):.1f}'


def test_intervals_match_a_stratified_bootstrap_of_the_raw_files(made, out):
    scores = {agent: [raw_scores(made[0], agent, env) for env in DATASETS] for agent in LEVELS}
    means = {row['agent']: row['interquartile mean'] for row in read_csv(out / 'comparison.csv')}
    probabilities = {row['agent']: row for row in read_csv(out / 'comparison-2.csv')}
    for ours, theirs in itertools.permutations(LEVELS):
        check_estimate(means[ours], middle_half, scores[ours], 0.6)
        check_estimate(probabilities[ours][theirs], improvement, scores[ours] + scores[theirs], 3)


def test_the_table_and_the_path_are_printed(made, out):
    assert re.search(r'^published cta +90 ± 4 +86 ± 3 +88\.0 +50$', made[1].stdout, re.MULTILINE)
    assert f'Report: {out / "report.html"}\n' in made[1].stdout


def test_a_damaged_folder_is_named_and_a_first_stage_is_passed_over(made, out):
    assert f'Skipped {made[0] / "broken"}: flags.json is damaged' in made[1].stderr
    assert [row['folder'] for row in read_csv(out / 'skipped.csv')] == [str(made[0] / 'broken')]


def test_an_unfinished_run_is_shown_as_such(made, out):
    assert '(6; 1 unfinished)' in made[1].stdout
    assert [(row['seed'], row['step']) for row in read_csv(out / 'unfinished.csv')] == [('6', '900000')]


def test_the_page_holds_its_figures_and_newest_videos_and_links_to_nothing(out):
    page = (out / 'report.html').read_text('utf-8')
    embedded = {base64.b64decode(x) for x in re.findall(r'base64,([^"]*)', page)}
    figures = ('iqm', 'curves-updates', 'curves-time')
    assert embedded == {(out / f'{name}.png').read_bytes() for name in figures} | {b'film of step 1000000'}
    assert set(re.findall(r'(?:src|href)="(#|[^:"]*)', page)) == {'#', 'data'}
    assert all((out / f'{name}.pdf').read_bytes().startswith(b'%PDF') for name in figures)
    assert '<td>1,234</td>' in page


def test_report_and_its_help_import_neither_jax_nor_mujoco(made):
    assert made[1].stdout.endswith('imported: []\n')
    assert watched('report', '--help').stdout.endswith('imported: []\n')


def test_runs_that_have_no_score_yet_still_get_a_report(cli, tmp_path):
    make_run(tmp_path / 'exp/run', until=1)
    assert '1 unfinished' in cli('report', tmp_path / 'exp', f'--out={tmp_path / "a/b"}').stdout
    assert (tmp_path / 'a/b/report.html').exists()


def test_a_new_report_removes_only_the_last_ones_files(tmp_path):
    (tmp_path / 'mine.csv').touch()
    for name in ('old', 'new'):
        write([Section(name, name, [], [Table('', ['a'], [['1']])])], tmp_path)
    assert sorted(path.name for path in tmp_path.glob('*.csv')) == ['mine.csv', 'new.csv']


def test_mistakes_name_their_fix(cli, tmp_path):
    assert 'is not a folder' in cli('report', tmp_path / 'nowhere', ok=False).stderr
    run = make_run(tmp_path / 'run', eval_episodes=0, until=1)
    assert '--eval_episodes above 0' in cli('report', tmp_path, ok=False).stderr
    assert 'Name a folder with --out' in cli('report', tmp_path, f'--out={run / "flags.json"}', ok=False).stderr
    assert not (tmp_path / 'report').exists()
