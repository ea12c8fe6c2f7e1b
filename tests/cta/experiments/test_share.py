"""`share` keeps a run's weights alone, and the copy serves wherever a run does."""

import numpy as np
import pytest
import small
from paths import FIXTURES

import cta
from cta.experiments.inherit import open_parent
from cta.experiments.resolve import resolve
from cta.experiments.saved import SavedRun, restore
from cta.options import TrainOptions
from utils.training import weights
from utils.worlds import switches

RUN = FIXTURES / 'format1'


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob('*') if path.is_file())


def test_a_shared_run_is_small_and_acts_as_the_run_does(cli, tmp_path):
    cli('share', RUN, tmp_path / 'copy')
    assert size(tmp_path / 'copy') < size(RUN / 'checkpoints/3000') / 3
    assert small.rows(tmp_path / 'copy/eval.csv') == small.rows(RUN / 'eval.csv')
    ours, theirs, states = cta.load(tmp_path / 'copy'), cta.load(RUN), switches.observe(switches.all_states())
    np.testing.assert_allclose(ours.act(states, states[123]), theirs.act(states, states[123]), atol=0.05)

    with pytest.raises(cta.UserError, match='cannot be resumed'):
        restore(ours.learner, SavedRun.open(tmp_path / 'copy').stored, tmp_path)
    assert 'exists' in cli('share', RUN, tmp_path / 'copy', ok=False).stderr
    assert 'no checkpoint of step 7' in cli('share', RUN, tmp_path / 'other', '--restore_epoch=7', ok=False).stderr
    assert [path.name for path in tmp_path.iterdir()] == ['copy']


def test_weights_are_restored_only_for_as_many_frames():
    def parent(frames):
        options = {'env_name': 'switches-play-v0', 'dataset': 'generated', 'preset': 'quick', 'restore_path': str(RUN)}
        return open_parent(resolve(TrainOptions(settings={'frame_stack': frames}, **options)))

    assert parent('1').step == 3000
    with pytest.raises(cta.UserError, match='frame_stack the same'):
        parent('2')


def test_targets_are_rebuilt_and_only_weights_are_rounded():
    third = np.float32([1 / 3])
    whole = {'params/value/0/kernel': third, 'fixed/target_value/0/kernel': 2 * third, 'optimizer/0/mu': third}
    whole |= {'fixed/dual/critic/0/bias': np.float32([1e5]), 'fixed/dual/target_critic/0/bias': third}
    opened = weights.unpack(weights.pack(whole | {'constants/observation_mean': third}))
    assert opened.pop(weights.MARK)
    assert {x.dtype for x in opened.values()} == {np.dtype(np.float32)}
    assert {name: x.item() for name, x in opened.items()} == {
        **dict.fromkeys(['params/value/0/kernel', 'fixed/target_value/0/kernel'], float(np.float16(1 / 3))),
        **dict.fromkeys(['fixed/dual/critic/0/bias', 'fixed/dual/target_critic/0/bias'], 1e5),
        'constants/observation_mean': third.item(),
    }
