"""`analogies`, and the probes behind its numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
import ring
import small

import cta
from cta.options import AnalogiesOptions
from cta.studies.analogies import probes, readout
from cta.studies.analogies.survey import Survey
from cta.studies.events import UNKNOWN
from cta.studies.layouts import SWITCHES
from main import main
from utils.data.catalog import lookup
from utils.data.dataset import Dataset
from utils.data.read import read

pytestmark = pytest.mark.optimized


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """A representation trained on `switches`, and an agent that has frozen it."""
    folder = tmp_path_factory.mktemp('analogies')
    data = ['--env_name=switches-play-v0', '--dataset=generated', '--dataset_episodes=100', f'--dataset_dir={folder}']
    sizes = ['--agent.dual_hidden_dims=64,64', '--agent.dual_dim=32', '--agent.batch_size=128']
    sizes += ['--agent.value_hidden_dims=8', '--agent.actor_hidden_dims=8']
    rates = ['--agent.lr=5e-3', '--agent.lr_schedule=cosine', '--agent.tau=0.1', '--agent.standardize']
    steps = ['--dual_steps=4000', '--train_steps=1', '--eval_episodes=0']
    assert main(['--agent=gcivl_dual', *data, *sizes, *rates, *steps, '--workers=1', f'--save_dir={folder}']) == 0
    return folder


def run_of(folder, agent='dual'):
    return next(folder.glob(f'Debug/*/{agent}-*/sd000'))


@pytest.fixture(scope='module')
def numbers(folder):
    assert main(['analogies', str(run_of(folder)), f'--dataset_dir={folder}', '--count=200']) == 0
    return json.loads((run_of(folder) / 'analogies' / 'numbers.json').read_text())


def test_the_learned_field_tracks_the_exact_one(numbers):
    assert numbers['field_rank_correlation']['φ(x)·α(s, g)'] >= 0.9


def test_learned_analogies_tell_the_task_and_values_fall_with_the_steps_taken(numbers, folder):
    task = numbers['accuracy']['task, nearest neighbour in another context']
    assert task['analogy'] > 0.9
    assert 0.08 < task['chance'] < 0.15  # There are eight tasks.
    assert numbers['value_rank_correlation']['φ(s)·ψ(g)'] < -0.5
    assert (numbers['analogies'], numbers['data'].endswith('-val.npz')) == (200, True)
    pictures = {path.stem for path in (run_of(folder) / 'analogies').glob('*.png')}
    assert pictures == {'map', 'nearest', 'value', 'field'}


def test_a_trained_representation_sees_every_switch(numbers):
    steps = {name: row['φ(s)·ψ(g)'] for name, row in numbers['steps_per_object'].items()}
    assert abs(steps.pop('unchanged')) < 2
    # The exact median is 7. An expectile below 1 overestimates a distance.
    assert steps == pytest.approx(dict.fromkeys(SWITCHES.objects, 9), abs=3)


def test_the_nearest_analogies_are_the_same_change_in_other_episodes(numbers):
    observations = read(Path(numbers['data'])).observations
    rows = np.array([numbers['nearest']['row'], *numbers['nearest']['rows']])
    changes = (observations[rows + numbers['steps']] - observations[rows])[:, 2:]
    assert np.abs(changes[0]).sum() == 1
    assert (changes == changes[0]).all()
    assert len(set(rows // 201)) == 5


def test_a_frozen_representation_gives_the_same_analogies_and_never_its_untrained_phi(folder):
    first, second = (
        Survey(AnalogiesOptions(run_dir=run_of(folder, x), dataset_dir=folder)) for x in ('dual', 'gcivl_dual')
    )
    np.testing.assert_allclose(first.analogies, second.analogies, atol=1e-5)
    assert second.field() is None
    assert second.value()
    second.objects()
    assert list(second.numbers['value_rank_correlation']) == ['V(s, g)']
    assert list(second.numbers['steps_per_object']['west']) == ['pairs', 'V(s, g)']


@pytest.mark.parametrize(
    ('name', 'width', 'columns'), [('pointmaze-medium-navigate-v0', 2, [0, 1]), ('cube-double-play-v0', 37, [28, 29])]
)
def test_without_events_the_map_is_coloured_by_the_displacement_of_the_agent_or_of_a_cube(folder, name, width, columns):
    survey = Survey(AnalogiesOptions(run_dir=run_of(folder), dataset_dir=folder, count=12))
    observations = np.zeros((len(survey.data.actions), width), np.float32)
    observations[:, columns] = np.arange(len(observations))[:, None] * (-1, 1)
    survey.dataset_spec, survey.layout = lookup(name), None
    survey.data = Dataset(name, observations, survey.data.actions, survey.data.last_rows)
    np.testing.assert_allclose(survey.map().axes[0].collections[0].get_array(), 135)


@pytest.mark.parametrize(
    ('change', 'cause'), [('--row=200', 'The nearest is --row='), ('--steps=500', 'only 0 windows of 500 steps')]
)
def test_a_choice_that_gives_no_analogy_is_refused(folder, cli, change, cause):
    assert cause in cli('analogies', run_of(folder), f'--dataset_dir={folder}', change, ok=False).stderr


def test_a_window_stays_in_its_episode_and_holds_exactly_one_event():
    lights = [[0, 0, 1, 0], [0, 0, 1, 0], [1, 0, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0], [0, 0, 0, 0]]
    observations = np.pad([*lights, [0, 0, 0, 1]], ((0, 0), (2, 0)))
    data = Dataset('', observations, observations, np.array([5, 7]))
    found = probes.windows(data, SWITCHES, 2)
    assert found.starts.tolist() == [0, 2]
    assert [SWITCHES.tasks[task].name for task in found.tasks] == ['turn on west', 'turn on south']
    assert found.contexts.tolist() == [0b010, 0b011]
    assert probes.windows(data, None, 2).starts.tolist() == [0, 1, 2, 3]
    assert set(probes.windows(data, None, 2).tasks) == {UNKNOWN}


@pytest.mark.parametrize(
    ('holds', 'task', 'context'), [('task', 1, 0.5), ('context', 0, 1), ('both', 1, 1), ('episode', 1 / 3, 0.5)]
)
def test_the_probes_find_what_a_vector_holds_and_nothing_else(holds, task, context):
    rng, episodes = np.random.default_rng(0), np.arange(600) // 2
    tasks, contexts = rng.integers(2, size=(2, 300))[:, episodes]
    columns = {'task': [tasks], 'context': [contexts], 'both': [3 * tasks, contexts]}
    vectors = np.transpose(columns.get(holds, rng.normal(size=(40, 300))[:, episodes]))
    vectors = vectors + 0.01 * rng.normal(size=vectors.shape)
    found = probes.Windows(np.arange(600), episodes, tasks, contexts)
    accuracy, chance = probes.task_accuracy(vectors, found)
    assert chance == pytest.approx(1 / 3, abs=0.02)
    assert accuracy == pytest.approx(task, abs=0.1)
    assert probes.context_accuracy(vectors, found) == pytest.approx((context, context), abs=0.1)


def test_values_are_read_in_the_units_of_the_users_file(cli, tmp_path):
    """Map coordinates are beyond float32, and the networks see them converted."""
    data = ring.drifting_data(4, 100)
    np.savez(tmp_path / 'ring.npz', **data | {'observations': data['observations'].astype(float) + 5e6})
    [run] = small.run_dirs(cli(*small.on_ring(tmp_path, 'gcivl_dual', hidden=(8,)), '--train_steps=2'))
    policy, rows = cta.load(run), np.arange(50)
    for function in readout.value_functions(policy).values():
        values = readout.apply_at(function, policy, read(tmp_path / 'ring.npz'), rows, rows + 1)
        states = data['observations'].astype(float) + 5e6
        np.testing.assert_allclose(values, function(states[rows], states[rows + 1]), atol=1e-5)
        assert len(np.unique(values)) == len(rows)
