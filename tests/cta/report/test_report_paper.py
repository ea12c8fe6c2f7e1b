"""What a paper needs: chosen rows and names, ablations, marked goals, sources, and figures that can be printed."""

import io
import itertools
import re
import statistics

import matplotlib as mpl
import numpy as np
import pytest
from report_runs import make_ogbench_run, make_run, read_csv

import cta
from cta.options import ReportOptions
from cta.report import plots, published
from cta.report.ablation import ablation_section
from cta.report.comparison import comparison_section
from cta.report.curves import curves_section
from cta.report.load import load
from cta.report.section import NOTHING, Best, Section, Table
from cta.report.success import success_section
from cta.report.write import write
from utils.data.catalog import DATASETS

SCENE, CUBE = 'scene-play-v0', 'cube-single-play-v0'
LEVELS = {5: 0.2, 10: 0.9, 30: 0.5}  # By subgoal_steps. The default is 10 on scene and 30 on the cube.
ORACLE = {'oracle_goals': True, 'spec': {'goal_columns': [19, 20, 21]}}


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp('exp')
    for env, seed in itertools.product((SCENE, CUBE), (0, 1)):
        make_run(root / f'gciql/{env}/{seed}', 'gciql', env, seed, 0.3)
        for steps, level in LEVELS.items():
            make_run(root / f'{steps}/{env}/{seed}', 'cta', env, seed, level, settings={'subgoal_steps': steps})
    make_run(root / 'other', 'hiql', 'puzzle-3x3-play-v0', until=300_000)
    return root


def grid_of(root, **options):
    return load(ReportOptions(dirs=[root], **options))[0]


def labels(root, **options):
    return [row.label for row in grid_of(root, **options).rows]


def raw_scores(folder):
    logs = [read_csv(path)[7:] for path in sorted(folder.glob('*/eval.csv'))]
    return [100 * statistics.mean(float(row['evaluation/overall_success']) for row in log) for log in logs]


def summary(folder):
    return f'{statistics.mean(raw_scores(folder)):.1f} ± {statistics.stdev(raw_scores(folder)):.1f}'


def test_the_user_orders_and_names_rows_and_datasets(root):
    grid = grid_of(
        root, agents='cta ()=CTA (ours, new), gciql, cta (subgoal_steps=5)==5', env_names=f'{CUBE}=C,{SCENE}'
    )
    section = success_section(grid, quote=False)
    (table,) = section.tables
    assert table.header[:3] == ['agent', 'C', SCENE]
    assert [row[:3] for row in table.rows] == [
        ['CTA (ours, new)', f'{summary(root / "30" / CUBE)} (2)', f'{summary(root / "10" / SCENE)} (2)'],
        ['gciql', f'{summary(root / "gciql" / CUBE)} (2)', f'{summary(root / "gciql" / SCENE)} (2)'],
        ['=5', f'{summary(root / "5" / CUBE)} (2)', f'{summary(root / "5" / SCENE)} (2)'],
    ]
    figure = curves_section(grid).plots[0].figure
    assert [axes.get_title() for axes in figure.axes] == ['C', SCENE]
    assert [text.get_text() for text in figure.legends[0].texts] == [row[0] for row in table.rows]


def test_an_agent_stands_for_all_its_rows_and_what_has_no_run_is_left_out(root):
    assert labels(root, agents={'cta': 'X'}, env_names=[SCENE]) == ['X', 'X (subgoal_steps=5)', 'X (subgoal_steps=30)']
    assert list(grid_of(root, agents='gciql').datasets) == [SCENE, CUBE]


def test_a_label_drops_what_only_set_it_apart_from_rows_that_are_left_out(tmp_path):
    make_run(tmp_path / 'a')
    make_run(tmp_path / 'b', 'hiql', run_group='new')
    assert labels(tmp_path, agents='hiql') == ['hiql']
    assert labels(tmp_path, agents='hiql,cta') == ['hiql (run_group=new)', 'cta']


@pytest.mark.parametrize(
    ('flag', 'message'),
    [
        ('--agents=gcql', "Did you mean 'gciql'"),
        ('--agents=cta (subgoal_steps=6)', "Did you mean 'cta (subgoal_steps=5)'"),
        ('--agents=cta,', 'empty entry'),
        ('--agents=cta,cta=X', "'cta' twice"),
        ('--agents=cta=X,gciql=X', "would be named 'X'"),
        ('--agents=cta ()=X,cta (subgoal_steps=5)=X', "would be named 'X'"),
        ('--env_names=scene', f"Did you mean '{SCENE}'"),
        (f'--env_names={SCENE}=X,{CUBE}=X', "would be named 'X'"),
        ('--ablation=subgoal_step', "Did you mean 'subgoal_steps'"),
        ('--ablation=lr', 'differ in one of: subgoal_steps.'),
        ('--figure_width=0', 'at least 2'),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(cli, root, flag, message):
    assert message in cli('report', root, flag, ok=False).stderr
    assert not (root / 'report').exists()


def test_an_ablation_takes_each_cells_own_value_and_leaves_out_what_does_not_vary(root):
    section = ablation_section(grid_of(root), 'agent.subgoal_steps')
    assert section.tables[0].header == ['agent', 'subgoal_steps', SCENE, CUBE, 'mean']
    assert [row[:4] for row in section.paper.rows] == [
        ['cta', str(steps), *(summary(root / str(steps) / env) for env in (SCENE, CUBE))] for steps in LEVELS
    ]
    assert [[isinstance(cell, Best) for cell in row[2:]] for row in section.paper.rows] == [
        [x == 10] * 3 for x in LEVELS
    ]
    for axes, env in zip(section.plots[0].figure.axes, (SCENE, CUBE), strict=True):
        assert [tick.get_text() for tick in axes.get_xticklabels()] == ['5', '10', '30']
        means = [statistics.mean(raw_scores(root / str(steps) / env)) for steps in LEVELS]
        assert list(axes.lines[0].get_ydata()) == pytest.approx(means)


def test_an_ablation_never_mixes_runs_that_differ_in_more(tmp_path):
    for episodes, lr in itertools.product((100, 20), (3e-4, 1e-3)):
        data = {'origin': 'generated', 'fingerprint': str(episodes)}
        make_run(tmp_path / f'{episodes}-{lr}', dataset_episodes=episodes, data=data, settings={'lr': lr})
    (table,) = ablation_section(grid_of(tmp_path), 'dataset_episodes').tables
    assert [row[:2] for row in table.rows] == [[x, n] for x in ('cta', 'cta (lr=0.001)') for n in ('20', '100')]


@pytest.mark.parametrize(
    ('flags', 'mark'),
    [
        (ORACLE, 'goals=oracle'),
        ({'goal_columns': [0, 2], 'spec': {'goal_columns': [0, 2]}}, 'goals=columns 0,2'),
        ({'goal_columns': None, 'spec': {'goal_columns': [3]}}, 'goals=achieved_goal'),
    ],
)
def test_runs_with_partial_goals_are_always_marked_and_never_pooled(tmp_path, flags, mark):
    make_run(tmp_path / 'partial', seed=1, **flags)
    assert labels(tmp_path) == labels(tmp_path, agents='cta') == [f'cta ({mark})']
    assert labels(tmp_path, agents=f'cta ({mark})=Ours') == [f'Ours ({mark})']
    assert success_section(grid_of(tmp_path)).tables[1].rows[0][-1].startswith('goals: ')
    make_run(tmp_path / 'whole', spec={'goal_columns': None})
    make_run(tmp_path / 'whole-elsewhere', env=CUBE)
    grid = grid_of(tmp_path)
    assert {row.label: list(row.cells) for row in grid.rows} == {'cta': [SCENE, CUBE], f'cta ({mark})': [SCENE]}
    assert [row[2] for row in comparison_section(grid).tables[0].rows] == ['2', '1']
    assert not any(isinstance(cell, Best) for row in success_section(grid).paper.rows for cell in row)


def test_an_oraclerep_run_of_ogbenchs_trainer_is_marked_too(tmp_path):
    flags = make_ogbench_run(tmp_path / 'run') / 'flags.json'
    flags.write_text(flags.read_text().replace(SCENE, 'scene-play-oraclerep-v0'))
    assert [(row.label, x) for row, x, _ in grid_of(tmp_path).cells] == [('hiql (goals=oracle)', SCENE)]


def test_each_published_figure_comes_with_its_own_source_and_protocol(tmp_path):
    triple = 'cube-triple-play-v0'
    for seed in range(10):
        flags = ORACLE | {'dataset_shards': 100, 'eval_interval': 250_000, 'settings': {'batch_size': 4096}}
        make_run(tmp_path / str(seed), 'dqc', triple, seed, **flags)
    make_run(tmp_path / 'sharsa', 'sharsa', triple)
    make_run(tmp_path / 'saw', 'saw', triple)
    main, departures, sources = success_section(grid_of(tmp_path)).tables
    assert [main.rows[i] for i in main.quoted] == [
        ['published saw', '4 ± 2', '50'],
        ['published sharsa (goals=oracle)', '83 [81, 85]', '15'],
        ['published dqc (goals=oracle)', '98 [98, 99]', '50'],
    ]
    assert all(number in main.caption for number in ('2505.14975', '2512.10926'))
    assert departures.rows[1][-1].startswith('goals: state (published: oracle); shards of data: none (published: 100)')
    assert departures.rows[2][-1] == 'none found'
    assert sources.rows[1][-1].startswith('100M transitions; oracle goals; 10 seeds; 15 episodes per task')


def test_published_figures_are_percentages_on_known_datasets():
    assert {dataset for _, dataset in published.FIGURES} <= DATASETS.keys()
    assert all(0 <= figure.mean <= 100 for figure in published.FIGURES.values())
    assert {'ota', 'saw', 'sharsa', 'dqc'} <= set(published.AGENTS)


def test_a_papers_table_has_finished_runs_alone_and_says_the_rest_in_its_caption(root):
    table = success_section(grid_of(root, agents='hiql,gciql,cta ()')).paper.trimmed()
    assert table.header == ['agent', 'scene', 'cube-single', 'mean']
    assert [row[:2] for row in table.rows[:2]] == [
        ['gciql', summary(root / 'gciql' / SCENE)],
        ['cta', summary(root / '10' / SCENE)],
    ]
    assert all(words in table.caption for words in ('over 2 seeds', '50 episodes', 'end in -play-v0', 'differs'))


def test_empty_rows_columns_and_tables_are_left_out_but_records_keep_their_columns(tmp_path):
    table = Table('', ['name', 'gone', 'kept'], [['empty', NOTHING, NOTHING], ['full', NOTHING, '1']], [1])
    assert table.trimmed() == Table('', ['name', 'kept'], [['full', '1']], [0])
    tables = [table, table._replace(rows=table.rows[:1]), table._replace(records=True)]
    page = write([Section('a', 'A', [], tables), Section('b', 'Nothing', [], tables[1:2])], tmp_path).read_text()
    assert not re.search('gone|empty|Nothing', page + (tmp_path / 'a.tex').read_text())
    assert {path.name: list(read_csv(path)[0]) for path in tmp_path.glob('*.csv')} == {
        'a.csv': ['name', 'kept'],
        'a-3.csv': ['name', 'gone', 'kept'],
    }


def test_a_table_takes_both_columns_only_if_it_must(tmp_path):
    for columns, kind in ((2, 'table'), (8, 'table*')):
        table = Table('', ['agent', *['dataset'] * columns], [['cta', *['89.2 ± 8.0'] * columns]])
        write([Section('a', 'A', [], [table], paper=table)], tmp_path)
        assert f'\\begin{{{kind}}}' in (tmp_path / 'a-paper.tex').read_text()


def test_wall_time_includes_a_first_stage_or_says_that_it_does_not(tmp_path):
    make_run(tmp_path / 'new', dual_steps=5, inherited_seconds=3600)
    make_run(tmp_path / 'released', 'hiql_dual', dual_steps=5)
    section = curves_section(grid_of(tmp_path))
    ends = {line.get_label(): line.get_xdata()[-1] for line in section.plots[1].figure.axes[0].lines}
    assert ends == pytest.approx({'cta': 1 + 10_000 / 3600, 'hiql_dual': 10_000 / 3600})
    assert section.paragraphs[0].endswith('missing, for: hiql_dual.')


def test_figures_fit_a_column_and_embed_their_fonts_when_the_user_saves_them(root):
    names = {'gciql': '_a very long name, $x$, which has to be wrapped more than once ' * 2, 'cta': 'CTA'}
    figures = cta.figures(root, agents=names, ablation='subgoal_steps')
    assert list(figures) == ['ablation', 'iqm', 'curves-updates', 'curves-time']
    for name in ('ablation', 'iqm', 'curves-updates'):
        with mpl.rc_context({'pdf.fonttype': 3, 'savefig.bbox': 'tight'}):
            figures[name].savefig(file := io.BytesIO(), format='pdf')
        assert b'/MediaBox [ 0 0 234 ' in file.getvalue()
        assert (b'/FontFile2' in file.getvalue(), b'/Type3' in file.getvalue()) == (True, False)
        ink = figures[name].get_tightbbox()
        assert 0 <= ink.x0 < ink.x1 <= 3.25
        assert 0 <= ink.y0 < ink.y1 <= figures[name].get_figheight()
    assert figures['curves-time'].legends[0].texts[0].get_text().startswith('_a very long name')
    assert not (root / 'report').exists()


@pytest.mark.parametrize(
    'vision',
    [  # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
        [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
        [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
        [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
    ],
    ids=['protanopia', 'deuteranopia', 'tritanopia'],
)
def test_colour_blind_readers_can_tell_the_colours_apart(vision):
    linear = mpl.colors.to_rgba_array([*plots.COLOURS, 'white'])[:, :3] ** 2.2
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt(to_xyz @ np.clip(vision @ linear.T, 0, 1) / to_xyz.sum(1, keepdims=True))
    lab = np.transpose([116 * y, 500 * (x - y), 200 * (y - z)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 12


def test_results_and_curves_are_data_frames_of_the_raw_files(root):
    runs = cta.results(root, env_names={SCENE: 'Scene', 'puzzle-3x3-play-v0': 'Puzzle'})
    assert list(runs[runs['agent.subgoal_steps'] == 5].score) == pytest.approx(raw_scores(root / '5' / SCENE))
    assert runs.groupby('label').seed.count().to_dict() == {
        **dict.fromkeys(('gciql', 'cta', 'cta (subgoal_steps=30)', 'cta (subgoal_steps=5)'), 2),
        'hiql': 1,
    }
    (running,) = runs[runs.score.isna()].itertuples()
    assert (running.dataset, running.finished, running.step, running.folder) == (
        'Puzzle',
        False,
        300_000,
        root / 'other',
    )
    assert list(runs.filter(like='score/').mean(axis=1)) == pytest.approx(list(runs.score), nan_ok=True)
    curve, log = cta.curves(root, agents=['hiql']), read_csv(root / 'other/eval.csv')
    assert (list(curve.step), list(curve.seconds)) == ([100_000, 200_000, 300_000], [1000, 2000, 3000])
    for column, task in (('success', 'overall'), ('success/task2', 'task2')):
        assert list(curve[column]) == pytest.approx([100 * float(row[f'evaluation/{task}_success']) for row in log])


def test_python_mistakes_are_exceptions(tmp_path):
    for dirs, message in (((), 'Name each folder'), ([[tmp_path]], 'Name each folder'), ([tmp_path], 'No evaluated')):
        with pytest.raises(cta.UserError, match=message):
            cta.results(*dirs)
