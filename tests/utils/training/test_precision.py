"""`--precision=bfloat16` rounds the hidden layers in training, and nothing else."""

import dataclasses
import re

import jax
import numpy as np
import pytest
import small

from agents.parts.agent import Spec
from agents.parts.networks import MLP
from utils.runs.folder import read_flags
from utils.training.compilation import jit_once
from utils.training.precision import hidden_dtype


def test_gradients_stay_in_float32_and_near_the_exact_ones():
    exact = small.learner('cta', Spec((2,), 1), **small.settings('cta', hidden=(32, 32), low_alpha=0.1, high_alpha=0.1))
    state, batch = jit_once(exact.init)(0, {}), small.first_batch(exact, small.ring_dataset())
    # With biases of zero, η scales the tiny analogy of two near states up to full length, and its rounding error too.
    random = np.random.default_rng(0)
    params = {name: x + 0.1 * random.standard_normal(x.shape, np.float32) for name, x in state.params.items()}
    expected, got = (
        jit_once(jax.grad(learner.loss, has_aux=True))(params, state, batch)[0]
        for learner in (exact, dataclasses.replace(exact, precision='bfloat16'))
    )
    for name, x in got.items():
        assert x.dtype == np.float32
        assert np.linalg.norm(x - expected[name]) <= 0.1 * np.linalg.norm(expected[name]), name
    assert not np.allclose(got['value/anchor/1/kernel'], expected['value/anchor/1/kernel'], rtol=1e-3, atol=0)


def test_inputs_and_outputs_are_not_rounded():
    network, x = MLP((16, 16), 16), np.ones((1, 3), np.float32)
    weights = network.init(jax.random.key(0), x)
    with hidden_dtype('bfloat16'):
        program = jax.jit(network.apply).lower(weights, x).as_text()
    assert re.findall(r'dot_general.*x(\w+)>$', program, re.MULTILINE) == ['f32', 'bf16', 'f32']


def test_a_run_records_its_precision_and_never_resumes_in_another(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcbc', hidden=(16, 16)), '--train_steps=2']
    [exact], [rounded] = (small.run_dirs(cli(*flags, *more)) for more in ([], ['--precision=bfloat16']))
    assert [read_flags(run)['precision'] for run in (exact, rounded)] == ['float32', 'bfloat16']
    losses = [small.rows(run / 'train.csv')[-1]['training/loss'] for run in (exact, rounded)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=1e-3)


def test_a_precision_that_no_layer_would_use_is_refused(cli, tmp_path):
    result = cli(*small.on_ring(tmp_path, 'gcbc'), '--precision=bfloat16', '--train_steps=1', ok=False)
    assert '--precision=bfloat16 has no effect on GCBC' in result.stderr
