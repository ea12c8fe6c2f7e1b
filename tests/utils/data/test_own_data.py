"""Files as users store them give the result of a clean file, or a message that says where the fault is."""

import io
import json
import tracemalloc
import zipfile

import h5py
import jax
import numpy as np
import pytest
from own_world import TINY, Dictionary, Point, arrays, rows, run_in, saved

from utils.data.read import read
from utils.environments.fit import fit
from utils.errors import UserError

CLEAN = arrays()
ROWS = len(CLEAN['actions'])
ENDS = CLEAN['terminals']


def changed(key, index, value, dtype=None):
    array = CLEAN[key].astype(dtype or CLEAN[key].dtype)
    array[index] = value
    return {key: array}


def hdf5(path, **data):
    with h5py.File(path, 'w') as file:
        for key, array in data.items():
            file.create_dataset(key, data=array, compression='gzip' if array.ndim else None)


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.observations, CLEAN['observations'], strict=True)
    np.testing.assert_array_equal(dataset.actions, CLEAN['actions'], strict=True)
    assert dataset.last_rows.tolist() == [11, 18, 38, 47]


FORMS = {
    'clean': {},
    'float64': {key: x.astype(np.float64) for key, x in CLEAN.items()},
    'float16': {key: x.astype(np.float16) for key, x in CLEAN.items()},
    'big-endian': {key: x.astype('>f4') for key, x in CLEAN.items()},
    'column-major': {key: np.asfortranarray(x) for key, x in CLEAN.items()},
    'integer flags': {'terminals': ENDS.astype(np.int64)},
    'trailing axis': {key: x[..., None] for key, x in CLEAN.items()},
    'extra keys': {'rewards': np.full(3, np.nan), 'infos/qpos': np.zeros((ROWS, 4)), 'valids': np.ones(ROWS)},
    'a setting': {'time_limit': np.array(20)},
    'unmarked last episode': changed('terminals', -1, False),
    'timeouts': {'terminals': ENDS & (np.arange(ROWS) < 15), 'timeouts': ENDS & (np.arange(ROWS) >= 15)},
    "OGBench's compact form": {'terminals': ENDS | np.roll(ENDS, -1), 'valids': 1.0 - ENDS},
}


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize(('name', 'write'), [('a.npz', np.savez), ('a.npz', np.savez_compressed), ('a.hdf5', hdf5)])
def test_every_form_of_a_file_reads_as_the_clean_one(tmp_path, form, name, write):
    write(tmp_path / name, **CLEAN | FORMS[form])
    dataset = read(tmp_path / name)
    assert_clean(dataset)
    assert dataset.fingerprint == read(saved(tmp_path / 'clean.npz')).fingerprint


@pytest.mark.parametrize(('name', 'write'), [('a.npz', np.savez_compressed), ('a.hdf5', hdf5)])
def test_a_file_of_many_chunks_is_read_whole_or_up_to_an_episode(tmp_path, monkeypatch, name, write):
    for module in ('npz', 'dataset'):
        monkeypatch.setattr(f'utils.data.{module}.CHUNK_BYTES', 40)
    write(tmp_path / name, **CLEAN)
    assert_clean(read(tmp_path / name))
    np.testing.assert_array_equal(read(tmp_path / name, episodes=2).observations, CLEAN['observations'][:19])
    write(tmp_path / name, **CLEAN | changed('actions', 33, np.nan))
    with pytest.raises(UserError, match='nan in row 33'):
        read(tmp_path / name)


def minari_dataset(folder, monkeypatch, env, data_format='hdf5'):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv('MINARI_DATASETS_PATH', str(folder))
    episodes = []
    for indices in np.split(np.arange(ROWS), np.flatnonzero(ENDS)[:-1] + 1):
        states, flags = CLEAN['observations'][indices], np.zeros(len(indices) - 1, bool)
        if env is Dictionary:
            states = {'observation': states[:, [0, 0, 1]], 'achieved_goal': states, 'desired_goal': -states}
        steps = {'rewards': flags * 0.0, 'terminations': flags, 'truncations': flags}
        episodes.append(EpisodeBuffer(observations=states, actions=CLEAN['actions'][indices[:-1]], **steps))
    spaces = {'observation_space': env.observation_space, 'action_space': env().action_space}
    minari.create_dataset_from_buffers('point-v0', episodes, data_format=data_format, **spaces)
    return folder / 'point-v0'


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize(('env', 'columns'), [(Point, [0, 1]), (Dictionary, [0, 0, 1, 0, 1])])
@pytest.mark.parametrize('data_format', ['hdf5', 'arrow'])
def test_a_minari_dataset_keeps_each_episodes_last_observation(tmp_path, monkeypatch, env, columns, data_format):
    folder = minari_dataset(tmp_path, monkeypatch, env, data_format)
    for path in (folder, folder / 'data', *folder.glob('data/main_data.hdf5')):
        dataset = read(path)
        np.testing.assert_array_equal(dataset.observations, CLEAN['observations'][:, columns])
        np.testing.assert_array_equal(dataset.actions[~ENDS], CLEAN['actions'][~ENDS])
        np.testing.assert_array_equal(dataset.last_rows, np.flatnonzero(ENDS))


@pytest.fixture
def refusal(cli, tmp_path):
    """The one line that training on a file ends with. It names the file, and no run is left behind."""

    def train(path, *flags):
        stderr = cli(
            *TINY, f'--dataset={path}', f'--save_dir={tmp_path}/exp', '--train_steps=1', *flags, ok=False
        ).stderr
        assert not (tmp_path / 'exp').exists()
        assert path.stem in stderr.splitlines()[-1]
        return stderr.splitlines()[-1]

    return train


@pytest.mark.filterwarnings('ignore::UserWarning')
def test_a_minari_dataset_that_is_cut_off_or_too_large_is_refused(tmp_path, monkeypatch, refusal):
    folder = minari_dataset(tmp_path, monkeypatch, Point)
    data, metadata = folder / 'data' / 'main_data.hdf5', folder / 'data' / 'metadata.json'
    data.write_bytes(data.read_bytes()[:2000])
    assert 'cannot be read as a Minari dataset' in refusal(folder)
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {'total_steps': 10**12}))
    assert 'The limit is 16 GiB' in refusal(folder)


@pytest.mark.parametrize(('name', 'write'), [('mine.npz', np.savez), ('mine.hdf5', hdf5)])
def test_a_missing_empty_cut_off_or_html_file_is_refused(tmp_path, refusal, name, write):
    path = tmp_path / name
    assert 'does not exist' in refusal(path)
    write(path, **CLEAN)
    whole = path.read_bytes()
    for content, cause in ((b'', 'is empty'), (whole[:-300], 'not a whole'), (b'<html>Sign in</html>', 'not a whole')):
        path.write_bytes(content)
        assert cause in refusal(path)


def test_a_flipped_bit_is_refused(tmp_path, refusal):
    path = saved(tmp_path / 'mine.npz')
    content = bytearray(path.read_bytes())
    content[content.index(CLEAN['actions'].tobytes()) + 40] ^= 1
    path.write_bytes(content)
    assert "array 'actions' is damaged" in refusal(path)


FAULTS = {
    "has no array 'actions'. It needs observations, actions and terminals; it has observations, terminals, acts": {
        'actions': None,
        'acts': CLEAN['actions'],
    },
    "'actions' has 47 rows, but 'observations' has 48": {'actions': CLEAN['actions'][1:]},
    "'observations' holds nan in row 17": changed('observations', (17, 1), np.nan),
    "'actions' holds -inf in row 30": changed('actions', (30, 0), -np.inf),
    "'observations' holds inf in row 3; values must be finite in float32": changed('observations', 3, 1e300, float),
    "'terminals' holds nan in row 5": changed('terminals', 5, np.nan, float),
    "'terminals' marks no episode boundary": {'terminals': np.zeros(ROWS)},
    'leaves no transition': {'terminals': np.ones(ROWS)},
    "'observations' is empty": {key: x[:0] for key, x in CLEAN.items()},
    "'terminals' has shape (48, 2)": {'terminals': np.column_stack([ENDS, ENDS])},
    "'actions' holds -999 in row 20": changed('actions', (20, 1), -999),
    "'actions' holds integers. Pass --agent.discrete=True": {'actions': np.arange(ROWS) % 3},
    "'observations' holds images of float32": {'observations': np.zeros((ROWS, 8, 8, 3), np.float32)},
    "'observations' are images, which need an encoder": {'observations': np.zeros((ROWS, 8, 8, 3), np.uint8)},
}


@pytest.mark.parametrize('cause', FAULTS)
def test_a_faulty_array_is_refused_by_name_and_row(tmp_path, refusal, cause):
    data = {key: x for key, x in (CLEAN | FAULTS[cause]).items() if x is not None}
    assert cause in refusal(saved(tmp_path / 'mine.npz', data))


def test_a_pixel_encoder_on_states_is_refused(tmp_path, refusal):
    assert "'observations' are states" in refusal(saved(tmp_path / 'mine.npz'), '--agent.encoder=impala_small')


def test_a_validation_file_of_other_sizes_is_refused(tmp_path, refusal):
    saved(tmp_path / 'mine-val.npz', CLEAN | {'actions': CLEAN['actions'][:, :1]})
    assert "mine-val.npz: array 'actions' has rows of shape (1,)" in refusal(saved(tmp_path / 'mine.npz'))


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (
            {'observations': np.zeros((ROWS, 3))},
            "'observations' has rows of shape (3,), but the environment gives (2,)",
        ),
        ({'actions': np.zeros((ROWS, 3))}, "'actions' has 3 columns, but the environment has 2"),
        (changed('actions', (21, 0), -0.5), "'actions' holds -0.5 in row 21, outside the environment's bounds [0, 4]"),
    ],
)
def test_data_that_does_not_fit_the_environment_is_refused(tmp_path, refusal, change, cause):
    assert cause in refusal(saved(tmp_path / 'mine.npz', CLEAN | change), '--env_name=own_world:Point-v0')


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickled_objects_are_never_loaded(tmp_path, refusal):
    trap = np.array([Trap(tmp_path / 'unpickled')] * ROWS)
    assert "'actions' holds pickled objects" in refusal(saved(tmp_path / 'mine.npz', CLEAN | {'actions': trap}))
    assert_clean(read(saved(tmp_path / 'extra.npz', CLEAN | {'infos': trap})))
    assert not (tmp_path / 'unpickled').exists()


@pytest.mark.parametrize(
    ('name', 'width', 'cause'),
    [
        ('huge.npz', 10**9, 'The limit is 16 GiB'),
        ('huge.hdf5', 10**9, 'The limit'),
        ('lying.npz', 5 * 10**7, 'cut off'),
    ],
)
def test_a_declared_size_is_refused_before_it_is_allocated(tmp_path, fork, name, width, cause):
    path, rest = tmp_path / name, {key: CLEAN[key] for key in ('actions', 'terminals')}
    if path.suffix == '.npz':
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {'descr': '<f4', 'fortran_order': False, 'shape': (ROWS, width)})
        with zipfile.ZipFile(saved(path, rest), 'a') as archive:
            archive.writestr('observations.npy', header.getvalue())
    else:
        hdf5(path, **rest)
        with h5py.File(path, 'a') as file:
            file.create_dataset('observations', (ROWS, width), np.float32, chunks=(1, 1000))
    output = fork(*TINY, f'--dataset={path}', f'--save_dir={tmp_path}', memory=2**30).ends(1)
    assert f"{path}: array 'observations'" in output
    assert cause in output


def test_without_an_environment_a_run_says_what_it_read_and_is_not_evaluated(tmp_path, cli):
    saved(tmp_path / 'mine-val.npz', arrays(seed=1))
    stderr = cli(*TINY, f'--dataset={saved(tmp_path / "mine.npz")}', f'--save_dir={tmp_path}', '--train_steps=2').stderr
    assert '4 episodes of 7 to 20 rows, 48 in all' in stderr
    for key, values in (('observations', CLEAN['observations']), ('actions', CLEAN['actions'][~ENDS])):
        assert f'{key} (2,), from {values.min():.3g} to {values.max():.3g}' in stderr
    run = run_in(tmp_path)
    assert 'validation/loss' in rows(run / 'train.csv')[0]
    assert not (run / 'eval.csv').exists()
    assert 'Name one with --env_name' in cli('evaluate', run, ok=False).stderr


def test_reading_checking_and_measuring_make_no_second_copy_of_the_data(tmp_path):
    count = 1_000_000
    data = {'observations': np.ones((count, 40)), 'actions': np.ones((count, 5), np.float32)}
    path = saved(tmp_path / 'large.npz', data | {'terminals': np.arange(count) % 1000 == 999})
    tracemalloc.start()
    dataset = read(path)
    dataset.describe(), dataset.moments(), dataset.fingerprint, fit(dataset, None, None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    path.unlink()
    assert peak < 1.5 * (dataset.observations.nbytes + dataset.actions.nbytes)
    assert np.shares_memory(jax.device_put(dataset.observations, jax.devices('cpu')[0]), dataset.observations)
