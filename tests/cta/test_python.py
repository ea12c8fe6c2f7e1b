"""The policy in a program: trained from arrays, loaded, and exported."""

import jax
import numpy as np
import pytest
from own_world import HIGH, LOW, TINY, arrays, run_in, saved, weights

import cta

SETTINGS = {'actor_hidden_dims': (16,), 'batch_size': 32}
STATES = arrays()['observations']
PLANNER = """
import flax.linen as nn
import jax.numpy as jnp
from agents.gcbc import GCBC, get_config


class Stubborn(GCBC):
    '''It repeats each action three times.'''

    @nn.nowrap
    def memory_size(self):
        return 1 + self.spec.action_dim

    def act(self, observations, goals, memory, key, temperature):
        fresh, _ = super().act(observations, goals, memory, key, temperature)
        actions = jnp.where(memory[:, :1] > 0, memory[:, 1:], fresh)
        return actions, jnp.concatenate([(memory[:, :1] + 1) % 3, actions], axis=1)
"""


def exported(run, **options):
    cta.export(run, run / 'out' / 'policy.jax', **options)
    return jax.export.deserialize(bytearray((run / 'out' / 'policy.jax').read_bytes()))


def zeros(policy, batch):
    return np.zeros((batch, policy.in_avals[2].shape[1]), np.float32)


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    data = {key: x.tolist() for key, x in arrays().items()}
    return cta.train(data, agent='gcbc', settings=SETTINGS, train_steps=3, save_dir=tmp_path_factory.mktemp('arrays'))


def test_arrays_train_to_the_weights_of_their_file(run, cli, tmp_path):
    cli(*TINY, f'--dataset={saved(tmp_path / "walk.npz")}', '--train_steps=3', f'--save_dir={tmp_path}')
    assert weights(run) == weights(run_in(tmp_path))


@pytest.mark.parametrize(
    ('change', 'options', 'cause'),
    [
        ({}, {'train_step': 3}, "Did you mean 'train_steps'"),
        ({}, {'seeds': '0-3'}, 'takes no seeds'),
        ({'actions': [np.zeros((12, 2)), np.zeros((7, 2))]}, {}, 'end to end'),
        ({'observations': np.where(np.arange(48)[:, None] == 9, np.nan, STATES)}, {}, 'holds nan in row 9'),
    ],
)
def test_a_mistake_in_a_call_is_a_user_error(tmp_path, change, options, cause):
    with pytest.raises(cta.UserError, match=cause):
        cta.train(arrays() | change, agent='gcbc', save_dir=tmp_path, **{'train_steps': 1} | options)


def test_one_observation_is_answered_as_its_row_of_a_batch(run):
    policy = cta.load(run)
    batch = policy.act(STATES[:5], STATES[9])
    assert batch.shape == (5, 2)
    np.testing.assert_allclose(policy.act(STATES[3].tolist(), STATES[9]), batch[3], atol=1e-6, strict=True)


def test_inputs_that_do_not_fit_are_refused(run):
    policy = cta.load(run)
    for call, inputs, cause in (
        (policy.act, (np.zeros(3), STATES[0]), r'observations have shape \(3,\)'),
        (policy.act, (STATES[:3], STATES[:2]), '3 observations but 2 goals'),
        (policy.act, (STATES[0], [0, np.nan]), 'goals must be finite'),
        (policy.value, STATES[:2], 'has no value'),
        (policy.analogy, STATES[:2], 'has no dual representation'),
    ):
        with pytest.raises(cta.UserError, match=cause):
            call(*inputs)


def test_a_plan_is_held_between_steps_in_a_program_and_in_the_exported_file(tmp_path):
    (tmp_path / 'stubborn.py').write_text(PLANNER)
    settings = SETTINGS | {'standardize': True}
    run = cta.train(arrays(), agent=tmp_path / 'stubborn.py', settings=settings, train_steps=1, save_dir=tmp_path)
    moved = (tmp_path / 'stubborn.py').rename(run / 'stubborn.py')
    with pytest.raises(cta.UserError, match='which is gone'):
        cta.load(run)
    policy, file = cta.load(run, agent=moved), exported(run, agent=moved, eval_temperature=0.3)
    memory, actions = zeros(file, 4), []
    for step in range(4):
        actions.append(policy.act(STATES[step : step + 4], STATES[-4:], temperature=0.3))
        theirs, memory = file.call(STATES[step : step + 4], STATES[-4:], memory)
        np.testing.assert_allclose(theirs, actions[-1], atol=1e-5)
    assert [np.array_equal(x, actions[0]) for x in actions] == [True, True, True, False]
    assert ((actions >= LOW) & (actions <= HIGH)).all()
    with pytest.raises(cta.UserError, match='Call reset'):
        policy.act(STATES[0], STATES[1])
    policy.reset()
    np.testing.assert_array_equal(policy.act(STATES[:4], STATES[-4:], temperature=0.3), actions[0])


def test_a_run_keeps_the_units_that_it_started_with(tmp_path, monkeypatch):
    """Released runs stored no conversion, and go on without one. So does a run that takes their weights."""
    data, options = (
        arrays() | {'observations': STATES + 100},
        {'agent': 'gcbc', 'settings': SETTINGS, 'save_dir': tmp_path},
    )
    with monkeypatch.context() as patch:
        patch.setattr('cta.experiments.prepare.measure_units', lambda _: {})
        run = cta.train(data, train_steps=1, **options)
    assert cta.train(data, train_steps=2, **options) == run
    assert not cta.load(cta.train(data, train_steps=1, restore_path=str(run), **options)).view.units
    monkeypatch.setattr('cta.experiments.prepare.measure_units', lambda _: {})
    assert weights(run) == weights(cta.train(data, train_steps=2, run_group='undisturbed', **options))


def test_an_exported_policy_takes_a_desired_goal(tmp_path):
    data = arrays() | {'observations': np.column_stack([STATES.prod(1), STATES])}
    options = {'env_name': 'own_world:Dictionary-v0', 'eval_episodes': 0, 'train_steps': 1, 'save_dir': tmp_path}
    run = cta.train(data, agent='gcbc', settings=SETTINGS, **options)
    file, (states, goals) = exported(run), data['observations'].reshape(2, -1, 3)
    actions, _ = file.call(states, goals[:, 1:], zeros(file, len(states)))
    policy = cta.load(run)
    assert policy.learner.agent.spec.goal_columns == (1, 2)
    for given in (goals, goals[:, 1:]):
        np.testing.assert_allclose(actions, policy.act(states, given), atol=1e-6)


def test_stacked_channels_first_images_and_discrete_actions_are_exported(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(48, 8, 8, 3), dtype=np.uint8)
    data = arrays() | {'observations': images.transpose(0, 3, 1, 2), 'actions': np.arange(48) % 5}
    settings = SETTINGS | {'encoder': 'impala_debug', 'discrete': True, 'frame_stack': 2}
    run = cta.train(data, agent='gcbc', settings=settings, train_steps=1, eval_temperature=None, save_dir=tmp_path)
    file, stacks = exported(run, eval_temperature=1), np.concatenate([images[:-1], images[1:]], axis=-1)
    channels_first = stacks.transpose(0, 3, 1, 2)
    actions, _ = file.call(channels_first, channels_first[::-1], zeros(file, 47))
    policy = cta.load(run)
    assert policy.learner.input.shape == (8, 8, 6)
    for images in (stacks, channels_first):
        policy.reset()
        np.testing.assert_array_equal(actions, policy.act(images, images[::-1], temperature=1))
    assert set(actions.tolist()) == set(range(5))
