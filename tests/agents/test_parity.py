"""Against figures that the authors' programs gave for small networks and one batch."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import small
from paths import FIXTURES

from agents.parts.agent import Spec
from utils.training.compilation import jit_once
from utils.training.state import section

FILES = sorted((FIXTURES / 'reference').glob('*.npz'))


def assert_close(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        assert ours[name].shape == expected.shape, name
        assert np.linalg.norm(ours[name] - expected) <= tolerance * np.linalg.norm(expected) + 1e-9, name


def losses(metrics):
    return {name.removesuffix('_loss'): value for name, value in metrics.items() if name.endswith('_loss')}


def test_every_reference_is_here():
    assert len(FILES) == 16


@pytest.mark.parametrize('file', FILES, ids=lambda file: file.stem)
def test_losses_gradients_actions_and_updates_match_the_reference(file, monkeypatch):
    reference = dict(np.load(file))
    for name, noise in section(reference, 'noise').items():  # The authors' flows were given the same noise.
        monkeypatch.setattr(jax.random, name, lambda key, shape, x=noise: jnp.resize(x, shape))
    settings, batch, weights = (
        json.loads(str(reference['config'])),
        section(reference, 'batch'),
        section(reference, 'params'),
    )
    spec = Spec(batch['observations'].shape[1:], batch['actions'].shape[-1])
    learner = small.learner(settings.pop('agent'), spec, **settings)
    fresh = jax.eval_shape(learner.init, 0, {})
    assert {k: v.shape for k, v in (fresh.params | fresh.fixed).items()} == {k: v.shape for k, v in weights.items()}
    state = learner.start(weights, 0, {})

    with jax.default_matmul_precision('highest'):
        grads, metrics = jit_once(jax.grad(learner.loss, has_aux=True))(state.params, state, batch)
        assert_close(losses(metrics), section(reference, 'losses'), 3e-4)
        assert_close(grads, section(reference, 'grads'), 3e-4)

        goals = batch.get('actor_goals', batch.get('high_actor_goals', batch.get('value_goals')))
        keys = jax.random.split(jax.random.key(0), len(goals))
        memory = np.zeros((len(goals), learner.agent.memory_size()))
        actions, _ = jit_once(learner.act)(state, batch['observations'], goals, memory, keys, 0.0)
        assert_close({'actions': actions}, {'actions': reference['greedy_actions']}, 3e-4)

        update = jit_once(learner.update)
        for _ in range(4):  # An update reports the losses from before its own step.
            state, metrics = update(state, batch)
        assert_close(losses(metrics), section(reference, 'losses_after_3'), 1e-3)


@pytest.mark.parametrize(
    ('name', 'count'),
    [
        ('cta', 5_395_913),
        ('hiql_analogy', 6_821_961),
        ('gcivl_dual', 5_910_537),
        ('hiql', 2_810_907),
        ('gciql', 2_285_576),
        ('gcbc', 569_349),
    ],
)
def test_parameter_counts_on_scene_are_the_authors(name, count):
    state = jax.eval_shape(small.learner(name, Spec((40,), 5)).init, 0, {})
    assert sum(x.size for x in state.params.values()) == count


@pytest.mark.parametrize('name', ['cta', 'hiql', 'hiql_dual'])
def test_reusing_the_nearer_goal_gives_the_losses_and_gradients_of_the_equations(name):
    """Training takes the `goal_is_nearer` branch, and the reference vectors take the other."""
    settings = small.settings(name, subgoal_steps=100, actor_p_trajgoal=0.7, actor_p_randomgoal=0.3)
    learner = small.learner(name, Spec((2,), 1), **settings)
    state, batch = jit_once(learner.init)(0, {}), small.first_batch(learner, small.ring_dataset())
    random = np.random.default_rng(0)  # Fresh values are too near 0 to tell one advantage from another.
    params = {key: x + 0.2 * random.standard_normal(x.shape, np.float32) for key, x in state.params.items()}
    assert 0.2 < batch['goal_is_nearer'].mean() < 0.8
    plain = {key: x for key, x in batch.items() if key != 'goal_is_nearer'}
    ours, expected = (jit_once(jax.grad(learner.loss, has_aux=True))(params, state, x) for x in (batch, plain))
    for got, wanted in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        assert np.linalg.norm(got - wanted) <= 1e-4 * np.linalg.norm(wanted)
