"""A run of format 1 must open for good. Never write `format1/` again: a new format gets a folder of its own.

It is the run folder of:

    cta --agent=cta --env_name=switches-play-v0 --dataset=generated --dataset_episodes=200 --preset=quick \\
        --train_steps=3000 --eval_interval=3000 --agent.batch_size=128 --agent.lr=0.003 --agent.dual_dim=16 \\
        --agent.feature_dim=16 --agent.rank=2 --agent.dual_hidden_dims=32,32 \\
        --agent.{actor,value,rep,anchor,displacement}_hidden_dims=32
"""

import numpy as np
from paths import FIXTURES

import cta
from utils.worlds import switches

RUN = FIXTURES / 'format1'


def test_a_run_of_format_1_still_reaches_its_goals(cli):
    stdout = cli('evaluate', RUN, '--workers=1').stdout
    assert 'success at step 3,000' in stdout
    assert float(stdout.split()[-1].removesuffix('%')) >= 90


def test_a_run_of_format_1_gives_values_and_analogies():
    policy, states = cta.load(RUN), switches.observe(switches.all_states())
    goal = states[123]
    assert np.corrcoef(policy.value(states, goal), switches.distance(states, goal))[0, 1] < -0.7
    there, onward = policy.analogy(states[0], states), policy.analogy(states, goal)
    assert there.shape == (len(states), 16)
    assert np.abs(there[1:]).max(1).min() > 0
    np.testing.assert_allclose(there + onward - policy.analogy(states[0], goal), 0, atol=1e-4)
