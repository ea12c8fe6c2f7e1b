"""Which runs are read, which evaluations make a run's score, and which are pooled."""

import json
import shutil

import numpy as np
import pytest
from report_runs import make_ogbench_run, make_run, read_csv, write_csv

import agents
from cta.report import details, published
from cta.report.comparison import comparison_section
from cta.report.curves import curves_section
from cta.report.results import read, read_all, text
from cta.report.rows import arrange
from cta.report.statistics import interquartile_mean
from cta.report.success import success_section
from utils.data.catalog import DATASETS, TABLE1

QUICK = {'train_steps': 6000, 'eval_interval': 2000, 'eval_episodes': 10}


def grid_of(*roots):
    return arrange([published.renamed(run) for run in read_all(roots)[0]])


def labels(root):
    return {row.label: list(row.cells) for row in grid_of(root).rows}


def tables(root):
    return success_section(grid_of(root)).tables


@pytest.mark.parametrize(
    ('steps', 'expected', 'said'),
    [
        ((70, 80, 90, 100), 30, 'three evaluations (runs here: 1)'),
        ((25, 50, 90, 100), 10, 'last evaluation (runs here: 1)'),
    ],
)
def test_a_score_is_the_mean_of_the_last_three_or_the_last_and_never_the_best(tmp_path, steps, expected, said):
    run = make_run(tmp_path / 'run', train_steps=100)
    values = zip(steps, (0.9, 0.5, 0.3, 0.1), strict=True)
    write_csv(run / 'eval.csv', [{'step': step, 'evaluation/overall_success': x} for step, x in values])
    assert read(run).score() == expected
    assert said in success_section(grid_of(run)).paragraphs[0]


@pytest.mark.parametrize(
    ('env', 'interval', 'thousands'),
    [
        ('visual-scene-play-v0', 100_000, (300, 400, 500)),
        ('visual-scene-play-v0', 50_000, (300, 400, 500)),
        ('powderworld-easy-play-v0', 50_000, (300, 400, 500)),
        ('scene-play-v0', 50_000, (800, 900, 1000)),
        ('scene-play-v0', 50_000, (400, 450, 500)),
    ],
)
def test_a_run_of_the_published_length_is_scored_at_the_published_steps(tmp_path, env, interval, thousands):
    run = make_run(tmp_path / 'run', env=env, train_steps=1000 * thousands[-1], eval_interval=interval)
    success = {int(row['step']) // 1000: float(row['evaluation/overall_success']) for row in read_csv(run / 'eval.csv')}
    assert read(run).score() == pytest.approx(100 * np.mean([success[step] for step in thousands]))


def test_runs_that_are_scored_at_different_steps_share_no_cell(tmp_path):
    for seed, kept in enumerate([range(10), range(10), [9], [6, 7, 9], range(5)]):
        log = make_run(tmp_path / str(seed), seed=seed) / 'eval.csv'
        write_csv(log, [read_csv(log)[i] for i in kept])
    assert {row.label: [run.seed for run in cell.runs] for row, _, cell in grid_of(tmp_path).cells} == {
        'cta': [0, 1, 4],
        'cta (scored_at=1000000)': [2],
        'cta (scored_at=700000,800000,1000000)': [3],
    }


def test_an_agents_code_sets_its_runs_apart_across_datasets(tmp_path):
    make_run(tmp_path / 'released', 'mine')
    make_run(tmp_path / 'first', 'mine', seed=1, code={'agent': '1a'})
    make_run(tmp_path / 'second', 'mine', TABLE1[1], code={'agent': '2b'})
    make_run(tmp_path / 'only', 'cta', code={'agent': '3c'})
    scene, cube = ([name] for name in TABLE1[:2])
    assert labels(tmp_path) == {'cta': scene, 'mine': scene, 'mine (code=1a)': scene, 'mine (code=2b)': cube}
    assert 'edited agent code' in tables(tmp_path)[1].rows[0][-1]


def test_an_environments_code_sets_runs_apart_only_within_its_dataset(tmp_path):
    for env in 'ab':
        make_run(tmp_path / env, env=env, code={'environment': env})
    assert labels(tmp_path) == {'cta': ['a', 'b']}
    make_run(tmp_path / 'edited', env='a', seed=1, code={'environment': 'c'})
    assert labels(tmp_path) == {'cta': ['b'], 'cta (environment_code=a)': ['a'], 'cta (environment_code=c)': ['a']}


@pytest.mark.parametrize(
    ('change', 'label'),
    [
        ({'data': {'origin': 'generated', 'fingerprint': 'b'}}, 'cta (data=generated)'),
        ({'data': {'origin': 'official', 'fingerprint': 'b'}}, 'cta (fingerprint=b)'),
        ({'dataset_episodes': 10}, 'cta (dataset_episodes=10)'),
        ({'versions': {'mujoco': '4.2.0'}}, 'cta (mujoco=4.2.0)'),
        ({'preset': 'of-a-later-release'}, 'cta (preset=of-a-later-release)'),
        ({'preset': 'quick', **QUICK, 'defaults': QUICK}, 'cta (preset=quick)'),
        ({'settings': {'lr': 1e-3}}, 'cta (lr=0.001)'),
        ({'settings': {'expectile': 0.9}}, 'cta (expectile=0.9)'),
        ({'train_steps': 500_000}, 'cta (train_steps=500000)'),
        ({'precision': 'bfloat16'}, 'cta (precision=bfloat16)'),
        ({'dual_steps': 5}, 'cta (dual_steps=5)'),
        ({'dual_gc_negative': False}, 'cta (dual_gc_negative=False)'),
        ({'freeze_dual': True}, 'cta (freeze_dual=True)'),
        ({'eval_episodes': 5}, 'cta (eval_episodes=5)'),
        ({'run_group': 'new'}, 'cta (run_group=new)'),
    ],
)
def test_runs_that_differ_get_rows_labelled_by_the_difference(tmp_path, change, label):
    make_run(tmp_path / 'a')
    make_run(tmp_path / 'b', seed=1, **change)
    assert len(labels(tmp_path)) == 2
    assert label in labels(tmp_path)


@pytest.mark.parametrize('preset', ['paper', 'quick'])
@pytest.mark.parametrize('agent', agents.TABLE1)
def test_an_agent_on_its_defaults_keeps_one_row_across_datasets(tmp_path, agent, preset):
    from cta.experiments.resolve import resolve
    from cta.options import TrainOptions

    datasets = [*TABLE1, 'antmaze-giant-stitch-v0', 'antmaze-large-explore-v0', 'visual-scene-noisy-v0']
    data = 'generated' if preset == 'quick' else 'official'
    datasets = [env for env in datasets if data == 'official' or DATASETS[env].can_generate]
    for env in datasets:
        record = resolve(TrainOptions(agent=agent, env_name=env, preset=preset, dataset=data)).summary
        record |= {'format_version': 1, 'data': {'origin': data}}
        if preset == 'paper':
            del record['defaults']  # The published table alone must do, as it must for OGBench's folders.
        (make_run(tmp_path / env, until=1) / 'flags.json').write_text(json.dumps(record))
    (row,) = grid_of(tmp_path).rows
    assert (row.label, set(row.cells)) == (agent, set(datasets))
    assert not any(cell.changed for cell in row.cells.values())


@pytest.mark.parametrize('agent', ['gcbc', 'cta'])
def test_a_presets_first_stage_stays_out_of_the_label(tmp_path, agent):
    from cta.experiments.resolve import resolve
    from cta.options import TrainOptions

    for env in TABLE1:
        record = resolve(TrainOptions(agent=agent, env_name=env, preset='laptop', dataset='generated')).summary
        record |= {'format_version': 1, 'data': {'origin': 'generated'}}
        (make_run(tmp_path / env, until=1) / 'flags.json').write_text(json.dumps(record))
    assert [row.label for row in grid_of(tmp_path).rows] == [agent]


def test_another_datasets_default_is_a_change(tmp_path):
    make_run(tmp_path / 'a', settings={'subgoal_steps': 30})
    make_run(tmp_path / 'b', env='cube-single-play-v0', settings={'subgoal_steps': 30})
    make_run(tmp_path / 'c', settings={'subgoal_steps': 10})
    assert labels(tmp_path) == {'cta': list(TABLE1[:2]), 'cta (subgoal_steps=30)': ['scene-play-v0']}


def test_defaults_that_a_folder_records_keep_any_agent_in_one_row(tmp_path):
    for size, env in enumerate(TABLE1[:2]):
        make_run(tmp_path / env, 'mine', env, settings={'size': size}, defaults={'size': size})
    assert labels(tmp_path) == {'mine': list(TABLE1[:2])}
    make_run(tmp_path / 'later', 'mine', seed=1, settings={'size': 7}, defaults={'size': 7})
    assert all(len(cell.runs) == 1 for *_, cell in grid_of(tmp_path).cells)


def test_a_seed_counts_once(tmp_path):
    run = make_run(tmp_path / 'exp/a')
    (tmp_path / 'exp/loop').symlink_to(tmp_path)
    assert not grid_of(tmp_path, run).repeats
    copy = make_run(tmp_path / 'exp/b', until=500_000)
    grid = grid_of(tmp_path)
    assert [x.folder for x in grid.cells[0][2].runs] == [run]
    assert list(grid.repeats) == [copy]


def test_ogbench_runs_stand_beside_ours(tmp_path):
    make_run(tmp_path / 'a', 'hiql')
    make_ogbench_run(tmp_path / 'b')
    make_ogbench_run(tmp_path / 'c', 'dualhiql', train_steps=250_000, use_analogy=True)
    cells = {row[0]: row[1] for row in tables(tmp_path)[0].rows}
    assert 'hiql' in cells
    assert cells['hiql (trainer=ogbench, eval_episodes=20)'] == '45.0 (1)'
    assert cells['hiql_analogy (trainer=ogbench, train_steps=250000, eval_episodes=20)'] == '10.0 (1)'


def test_scout_stands_beside_published_cta_marked_as_such(tmp_path):
    make_run(tmp_path / 'a', 'scout')
    main, departures, _ = tables(tmp_path)
    assert (main.rows[1], main.quoted) == (['published cta (none for scout)', '90 ± 4', '50'], [1])
    assert 'another agent than cta' in departures.rows[0][-1]


def test_published_figures_give_the_papers_means(tmp_path):
    means = [np.mean([published.figure(agent, env).mean for env in TABLE1]) for agent in agents.TABLE1]
    assert means == pytest.approx([published.MEANS[agent] for agent in agents.TABLE1], abs=0.051)
    for env in TABLE1:
        make_run(tmp_path / env, env=env)
    assert tables(tmp_path)[0].rows[1][-2] == '56.3'


def test_departures_from_the_published_protocol_are_stated(tmp_path):
    for seed in range(8):
        make_run(tmp_path / f'same/{seed}', seed=seed)
    main, departures, _ = tables(tmp_path / 'same')
    assert (departures.rows[0][-1], 'differs' in main.caption) == ('none found', False)
    main, departures, _ = tables(make_run(tmp_path / 'a', train_steps=10, data={'origin': 'file'}, settings={'lr': 1}))
    assert 'differs' in main.caption
    assert departures.rows[0][-1].split('; ') == [
        'the data is file (published: official)',
        '10 updates (published: 1000000)',
        'lr=1',
        'finished seeds: 1 (published: 8)',
        'only the last evaluation counts',
    ]


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('flags.json', None),
        ('flags.json', b'[1]'),
        ('flags.json', b'{"agent": {}}'),
        ('eval.csv', b'\xff\xfe\n'),
        ('eval.csv', b'nonsense'),
        ('eval.csv', b'step,other\n1,0.5\n'),
        ('eval.csv', b'step,evaluation/overall_success\n1,nan\n'),
        ('eval.csv', b'step,evaluation/overall_success\n1,50\n'),
        ('train.csv', b'step,time/total_time\n1\n'),
    ],
)
def test_damage_names_its_file_and_costs_one_folder(tmp_path, name, content):
    good = make_run(tmp_path / 'good')
    path = shutil.copytree(good, tmp_path / 'bad') / name
    path.write_bytes(content) if content else path.unlink()
    runs, damaged = read_all([tmp_path])
    assert [run.folder for run in runs] == [good]
    assert name in damaged[path.parent]


@pytest.mark.parametrize('make', [make_run, make_ogbench_run])
def test_a_last_row_that_was_cut_off_anywhere_is_left_out_or_right(tmp_path, make):
    run = make(tmp_path / 'run')
    whole = read(run)
    for log in run.glob('*.csv'):
        content = log.read_bytes()
        for end in range(content.rindex(b'\n', 0, -1) + 1, len(content)):
            log.write_bytes(content[:end])
            cut = read(run)
            assert all(tasks == pytest.approx(whole.success[step]) for step, tasks in cut.success.items())
            assert cut.seconds.items() <= whole.seconds.items()


@pytest.mark.parametrize(
    'save',
    [
        lambda text: f'\n{text}\n \n'.replace('\n500000', '\n\n500000'),
        lambda text: f'{text},,\n,,',
        lambda text: text.rstrip(),
        lambda text: '\ufeff' + text.rstrip().replace('\n', '\r\n'),
        lambda text: text.replace('\n', '\r').replace('1000000', '1E+06'),
    ],
    ids=['blank lines', 'empty cells', 'no final newline', 'BOM and CRLF', 'CR and exponents'],
)
@pytest.mark.parametrize('make', [make_run, make_ogbench_run])
def test_logs_that_were_saved_again_give_the_same_result(tmp_path, make, save):
    run = make(tmp_path / 'run')
    clean = read(run)
    for log in run.glob('*.csv'):
        log.write_bytes(save(log.read_text()).encode())
    assert vars(read(run)) == vars(clean)


def test_tasks_with_one_name_keep_a_column_each(tmp_path):
    run = make_run(tmp_path / 'run', train_steps=1)
    header = ','.join(f'evaluation/{task}_success' for task in ('reach', 'reach', 'overall', 'overall'))
    (run / 'eval.csv').write_text(f'step,{header}\n1,0,0.3,0.9,0.4\n')
    (table,) = details.tasks_section(grid_of(run)).tables
    cells = dict(zip(table.header, *table.rows, strict=True))
    assert cells == {'agent': 'cta', 'reach': '0.0', 'reach (2)': '30.0', 'overall (2)': '90.0'}
    assert read(run).score() == 40


def test_one_seed_gives_no_probability_of_improvement(tmp_path):
    for agent, level, seeds in (('cta', 1, 2), ('hiql', 0.5, 2), ('gcbc', 0, 1)):
        for seed in range(seeds):
            make_run(tmp_path / f'{agent}{seed}', agent, seed=seed, level=level)
    assert comparison_section(grid_of(tmp_path)).tables[1].rows == [
        ['cta', '–', '100.0 [100.0, 100.0]', '–'],
        ['hiql', '0.0 [0.0, 0.0]', '–', '–'],
        ['gcbc', '–', '–', '–'],
    ]


def test_curves_are_means_over_finished_seeds_by_updates_and_by_time(tmp_path):
    logs = [read_csv(make_run(tmp_path / str(seed), seed=seed) / 'eval.csv') for seed in (0, 1)]
    make_run(tmp_path / 'running', seed=2, until=300_000)
    means = np.mean([[100 * float(row['evaluation/overall_success']) for row in log] for log in logs], 0)
    for plot, unit in zip(curves_section(grid_of(tmp_path)).plots, (1, 100 * 3600), strict=True):
        x, y = plot.figure.axes[0].lines[0].get_data()
        assert x == pytest.approx(np.arange(1, 11) * 100_000 / unit)
        assert y == pytest.approx(means)


def test_videos_that_would_overfill_the_page_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(details, 'VIDEO_BYTES', 8)
    for agent in ('cta', 'hiql'):
        (videos := make_run(tmp_path / agent, agent) / 'videos').mkdir()
        for task in (1, 2):
            (videos / f'step5-task{task}-episode0.mp4').write_bytes(b'film')
    section = details.videos_section(grid_of(tmp_path))
    assert [video.path.parts[-3] for video in section.videos] == ['hiql', 'cta']
    assert '2 more' in section.paragraphs[0]


def test_one_seed_gives_no_interval():
    assert str(interquartile_mean([[10.0], [20.0, 30.0]])) == '20.0'


def test_equal_values_are_one_setting():
    assert text([64.0, 0]) == text((64, 0.0)) == '64,0'
