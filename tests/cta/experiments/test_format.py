"""A run of every format must open for good. Never write `formatN/` again: a new format gets a folder of its own.

Each is the run folder of:

    cta --agent=cta --env_name=switches-play-v0 --dataset=generated --dataset_episodes=200 --preset=quick \\
        --train_steps=3000 --eval_interval=3000 --agent.batch_size=128 --agent.lr=0.003 --agent.dual_dim=16 \\
        --agent.feature_dim=16 --agent.rank=2 --agent.dual_hidden_dims=32,32 \\
        --agent.{actor,value,rep,anchor,displacement}_hidden_dims=32
"""

import numpy as np
import pytest
from paths import FIXTURES

import cta
from utils.runs.folder import FORMAT
from utils.worlds import switches

pytestmark = pytest.mark.parametrize(
    'run', [FIXTURES / f'format{n}' for n in range(1, FORMAT + 1)], ids=lambda x: x.name
)


def test_a_run_still_reaches_its_goals(cli, run):
    stdout = cli('evaluate', run, '--workers=1').stdout
    assert 'success at step 3,000' in stdout
    assert float(stdout.split()[-1].removesuffix('%')) >= 90


def test_a_run_gives_values_and_analogies(run):
    policy, states = cta.load(run), switches.observe(switches.all_states())
    goal = states[123]
    assert np.corrcoef(policy.value(states, goal), switches.distance(states, goal))[0, 1] < -0.7
    there, onward = policy.analogy(states[0], states), policy.analogy(states, goal)
    assert there.shape == (len(states), 16)
    assert np.abs(there[1:]).max(1).min() > 0
    np.testing.assert_allclose(there + onward - policy.analogy(states[0], goal), 0, atol=1e-4)
