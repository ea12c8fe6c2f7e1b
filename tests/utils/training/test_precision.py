"""`--precision=bfloat16` rounds the gradients, and nothing else."""

import dataclasses

import jax
import numpy as np
import pytest
import small

from agents.parts.agent import Spec
from utils.runs.folder import read_flags
from utils.training.compilation import jit_once

OWN_LAYERS = """
import flax.linen as nn
from agents.gcbc import get_config
from agents.parts.agent import Agent


class Linear(Agent):
    @nn.compact
    def losses(self, batch, key):
        return {'actor': ((nn.Dense(1)(batch['observations']) - batch['actions']) ** 2).mean()}
"""


def test_losses_and_advantages_are_exact_and_gradients_are_near():
    exact = small.learner('hiql', Spec((2,), 1), **small.settings('hiql', hidden=(32, 32)))
    state, batch = jit_once(exact.init)(0, {}), small.first_batch(exact, small.ring_dataset())
    (expected, exact_metrics), (got, metrics) = (
        jit_once(jax.grad(learner.loss, has_aux=True))(state.params, state, batch)
        for learner in (exact, dataclasses.replace(exact, precision='bfloat16'))
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), metrics, exact_metrics)
    errors = [np.linalg.norm(x - expected[name]) / np.linalg.norm(expected[name]) for name, x in got.items()]
    assert 1e-3 < max(errors) < 0.03
    assert {x.dtype.name for x in got.values()} == {'float32'}


def test_a_run_records_its_precision_and_never_resumes_in_another(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcbc'), '--train_steps=3']
    [exact], [rounded] = (small.run_dirs(cli(*flags, *more)) for more in ([], ['--precision=bfloat16']))
    assert [read_flags(run)['precision'] for run in (exact, rounded)] == ['float32', 'bfloat16']
    expected, got = (small.weights(run)['params/actor/0/kernel'] for run in (exact, rounded))
    assert (got != expected).any()
    assert got == pytest.approx(expected, abs=2e-3)


def test_a_precision_that_no_layer_would_use_is_refused(cli, tmp_path):
    (file := tmp_path / 'linear.py').write_text(OWN_LAYERS)
    flags = [*small.on_ring(tmp_path, 'gcbc')[1:], f'--agent={file}', '--precision=bfloat16', '--train_steps=1']
    assert '--precision=bfloat16 has no effect on Linear' in cli(*flags, ok=False).stderr
