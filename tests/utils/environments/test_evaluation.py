"""Episodes in worker processes: what they depend on, and what happens when a worker is lost."""

import contextlib
import os
import signal

import jax
import numpy as np
import pytest
from forked import running, wait_until
from own_world import HIGH, LOW, MAP_ORIGIN, TINY, Mapped, arrays, rows, run_in, saved

import cta
from utils import workers
from utils.data.catalog import DATASETS
from utils.environments.episodes import Episode, View
from utils.environments.evaluation import EvaluationSettings, Evaluator
from utils.environments.pool import EnvPool
from utils.errors import UserError


class Scripted:
    """Actions that depend on the observation, the goal, the noise and how long the episode has lasted."""

    memory_size = 1

    def __init__(self, evaluator):
        self.spaces, self.view = evaluator.spaces, View(evaluator.spaces.observation_shape[-1])

    def step(self, observations, goals, memory, noise, temperature):
        phase = (observations + goals).reshape(len(goals), -1).sum(1, keepdims=True) + memory + noise[:, :1] % 7
        share = (1 + np.sin(phase + np.arange(self.spaces.action_dim))) / 2
        if self.spaces.bounds is None:
            return share.argmax(1), memory + 1
        low, high = self.spaces.bounds
        return np.float32(low + share * (high - low)), memory + 1


def played(env_name, count, episodes):
    with contextlib.closing(Evaluator(env_name, count)) as evaluator:
        return [outcome.observations.tobytes() for outcome in evaluator.play(Scripted(evaluator), episodes)]


def test_an_episode_is_the_same_whatever_is_played_beside_it():
    episodes = [Episode((seed, 1, number), None, 0.1, record=True) for seed in (0, 1) for number in range(20)]
    together = played('own_world:Jittery-v0', 1, episodes)
    assert played('own_world:Jittery-v0', 3, episodes[::-3]) == together[::-3]
    assert len(set(together)) == len(together)


@pytest.mark.parametrize('name', ['scene-play-v0', 'pointmaze-teleport-navigate-v0', 'powderworld-easy-play-v0'])
def test_an_ogbench_episode_depends_on_seed_task_and_number_alone(name):
    with contextlib.closing(workers.Worker(EnvPool, DATASETS[name].env_id, False)) as pool:
        spaces = pool.call('spaces')
        actions = np.full((2, spaces.action_dim), 0.5, np.float32) if spaces.bounds else np.ones(2, int)

        def opening(slot, *episode_seed):
            start = pool.call('start', slot, Episode(episode_seed, {'task_id': episode_seed[1]}), View(6))
            return np.array([*start, *(pool.call('step', [slot], actions)[0] for _ in range(9))]).tobytes()

        first = opening(0, 0, 2, 0)  # In an environment that has been reset before; the next is in a new one.
        assert opening(1, 0, 2, 0) == first
        assert opening(1, 0, 3, 0) != first
        if spaces.bounds:
            assert opening(1, 1, 2, 0) != first


def test_workers_never_import_jax():
    with contextlib.closing(Evaluator('own_world:WithoutJax-v0', 1)) as evaluator:
        assert evaluator.evaluate(Scripted(evaluator), (0, 0), EvaluationSettings(1))['overall'] == 1


@pytest.fixture
def faults(tmp_path, monkeypatch):
    folder = tmp_path / 'faults'
    folder.mkdir()
    monkeypatch.setenv('FAULTS', str(folder))
    return folder


@pytest.mark.parametrize(('fault', 'said'), [('die', 'died (exit status 9)'), ('hang', 'hung')])
def test_the_episodes_of_a_lost_worker_are_played_again(faults, monkeypatch, capfd, fault, said):
    episodes = [Episode((0, 1, number), None, record=True) for number in range(40)]
    expected = played('own_world:Point-v0', 1, episodes)
    (faults / fault).touch()
    ready = workers.ready

    def impatient(pool):
        """Patience runs out once the fault has struck, and not before, however slow this machine is."""
        if fault == 'hang' and not monkeypatch.struck:
            wait_until(lambda: pool[0].connection.poll() or not any(faults.iterdir()))
            if not pool[0].connection.poll():
                monkeypatch.struck = True
                pool[0].asked_at -= workers.PATIENCE
        return ready(pool)

    monkeypatch.struck = False
    monkeypatch.setattr(workers, 'ready', impatient)
    assert played('own_world:Faulty-v0', 1, episodes) == expected
    assert f'A worker process {said}' in capfd.readouterr().err


@pytest.fixture
def command(tmp_path):
    data = f'--dataset={saved(tmp_path / "walk.npz")}'
    return [*TINY, data, '--env_name=own_world:Faulty-v0', '--train_steps=2', f'--save_dir={tmp_path}']


def test_an_episode_that_did_not_finish_is_never_counted(faults, cli, command, tmp_path):
    for names, cause in ((['die.1', 'die.2'], 'these episodes have no result'), (['raise'], 'the simulator broke')):
        for name in names:
            (faults / name).touch()
        assert cause in cli(*command, ok=False).stderr
        assert not (run_in(tmp_path) / 'eval.csv').exists()
    assert 'Already trained' in cli(*command).stderr
    assert [row['step'] for row in rows(run_in(tmp_path) / 'eval.csv')] == ['2']


@pytest.mark.parametrize(('number', 'status'), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_hung_worker_neither_holds_up_nor_outlives_its_parent(faults, fork, command, tmp_path, number, status):
    (faults / 'hang').touch()
    process = fork(*command)
    process.until(lambda: not any(faults.iterdir()))
    (worker,) = process.workers()
    os.kill(process.pid, number)
    process.ends(status)
    wait_until(lambda: not running(worker), 30)
    assert not (run_in(tmp_path) / 'eval.csv').exists()


@pytest.mark.parametrize(
    ('name', 'cause'),
    [('own_world:Aimless-v0', 'gives no goal'), ('own_world:Piont-v0', 'Point'), ('own_wrold:Point-v0', 'own_wrold')],
)
def test_an_environment_that_cannot_be_evaluated_is_refused(name, cause):
    with contextlib.closing(Evaluator(name, 1)) as evaluator, pytest.raises(UserError, match=cause):
        _ = evaluator.spaces


def test_a_dictionary_environment_in_its_own_units_is_learned_evaluated_and_exported(tmp_path):
    data = arrays([20] * 200)
    data['observations'] = np.column_stack([data['observations'].prod(1), *[data['observations']] * 2])
    data['observations'] = data['observations'].astype(float) / 10 + MAP_ORIGIN
    settings = {
        'actor_hidden_dims': (32, 32),
        'batch_size': 128,
        'lr': 0.003,
        'discount': 0.3,
        'actor_geom_sample': True,
    }
    options = {'env_name': 'own_world:Mapped-v0', 'train_steps': 400, 'workers': 1, 'save_dir': tmp_path}
    run = cta.train(data, agent='gcbc', settings=settings, **options)
    assert float(rows(run / 'eval.csv')[-1]['evaluation/overall_success']) >= 0.9

    observation, _ = Mapped().reset(seed=0)
    action = cta.load(run).act(observation, observation['desired_goal'])
    way = observation['desired_goal'] - observation['achieved_goal']
    np.testing.assert_array_equal(np.sign(action - (LOW + HIGH) / 2), np.sign(way))

    cta.export(run, tmp_path / 'policy.jax')
    file = jax.export.deserialize(bytearray((tmp_path / 'policy.jax').read_bytes()))
    state = np.concatenate([observation['observation'], observation['achieved_goal']])
    with jax.enable_x64():
        actions, _ = file.call(state[None], observation['desired_goal'][None], np.zeros((1, 1), np.float32))
    np.testing.assert_allclose(actions[0], action, atol=1e-4)
