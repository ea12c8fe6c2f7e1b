"""Folders of shards: what is refused at the start, and what stands for all shards."""

import numpy as np
import pytest
from own_world import TINY, arrays, saved

from cta.experiments.resolve import resolve
from cta.options import TrainOptions
from utils.data import shard_sample, shards
from utils.data.read import read
from utils.data.shard_files import shard_files
from utils.data.shards import Shards
from utils.errors import UserError


def named(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names.split():
        (folder / f'{name}.npz').touch()
    return folder


@pytest.fixture
def files(tmp_path):
    return [saved(tmp_path / f'walk-{number}.npz', arrays(seed=number)) for number in range(4)]


def opened(files):
    return Shards.open(files, False, None, files[0].parent / 'unpacked')


@pytest.mark.parametrize('names', ['a-1 a-2 a-3', 'a-000 a-001', 'a-900 a-1000', '20260101 20260103', 'hall kitchen'])
def test_shards_are_taken_in_order_without_validation_files(tmp_path, names):
    named(tmp_path, f'{names} {names.split()[0]}-val .hidden')
    assert [file.stem for file in shard_files(tmp_path)] == names.split()


@pytest.mark.parametrize(
    ('folder', 'names', 'message'),
    [
        ('own', 'a-000 a-001 a-003', 'lacks the shard a-002.npz.*--dataset_shards=2'),
        ('own', 'a-2 a-3', 'lacks the shard a-1.npz'),
        ('own', 'hall kitchen-val', 'lacks the shard kitchen.npz'),
        ('own', 'train val', 'val.npz looks like held-out data'),
        ('scene-play-100m-v0', 'a-000 a-001', 'lacks the shard a-002.npz and 97 more'),
        ('scene-play-100m-v0', 'a-001 a-002', 'lacks the shard a-000.npz'),
    ],
)
def test_a_missing_shard_is_named(tmp_path, folder, names, message):
    with pytest.raises(UserError, match=message):
        shard_files(named(tmp_path / folder, names))


def test_the_first_shards_of_an_incomplete_folder_can_be_asked_for(tmp_path):
    assert [file.stem for file in shard_files(named(tmp_path, 'a-0 a-1 a-3'), 2)] == ['a-0', 'a-1']
    with pytest.raises(UserError, match='has only 3'):
        shard_files(tmp_path, 5)


def test_a_command_that_reads_one_file_names_a_shard_in_place_of_the_folder(tmp_path):
    with pytest.raises(UserError, match=r'is a folder of shards.*a-0\.npz'):
        read(named(tmp_path, 'a-0 a-0-val a-1'))


def flipped(content):
    return content[:300] + bytes([content[300] ^ 1]) + content[301:]


@pytest.mark.parametrize(
    ('damage', 'message'),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:500]), 'is cut off'),
        (lambda file: file.write_bytes(flipped(file.read_bytes())), 'is damaged'),
        (lambda file: saved(file, arrays() | {'observations': np.full((48, 2), np.nan)}), 'holds nan in row 0'),
        (lambda file: saved(file, arrays() | {'observations': np.ones((48, 3))}), r'rows of shape \(3,\)'),
        (lambda file: saved(file, arrays([2] * 24)), 'episodes of two rows'),
    ],
)
def test_a_damaged_shard_is_named_even_after_the_folder_was_accepted(files, damage, message):
    opened(files)
    damage(files[2])
    with pytest.raises(UserError, match=f'walk-2.npz.*{message}'):
        opened(files)


def test_a_folder_is_read_through_once_and_a_later_change_is_noticed(files, monkeypatch):
    first, sample = opened(files)
    saved(files[3], arrays(seed=9))
    with pytest.raises(UserError, match=r'walk-3\.npz has changed'):
        first.load(files[3])
    changed = opened(files)[1]
    assert changed.fingerprint != sample.fingerprint
    monkeypatch.setattr(shards.Shards, 'load', None)
    np.testing.assert_array_equal(opened(files)[1].observations, changed.observations)


def test_the_sample_has_real_transitions_of_every_shard_and_the_whole_range_of_actions(files, monkeypatch):
    monkeypatch.setattr(shard_sample, 'ROWS', 1)
    monkeypatch.setattr(shard_sample, 'PIECE_ROWS', 5)
    folder, sample = opened(files)
    whole = [folder.load(file) for file in files]

    def transitions(data):
        rows = np.flatnonzero(data.starts_transition)
        return set(map(tuple, np.hstack([data.observations[rows], data.actions[rows], data.observations[rows + 1]])))

    assert transitions(sample) < set().union(*map(transitions, whole))
    assert all(transitions(sample) & transitions(shard) for shard in whole)
    ranges = np.array([shard.action_range() for shard in whole])
    np.testing.assert_array_equal(sample.action_range(), [ranges[:, 0].min(0), ranges[:, 1].max(0)])


def test_an_action_out_of_bounds_is_named_with_its_shard_and_row(cli, files, tmp_path):
    data = arrays(seed=2)
    data['actions'][30, 0] = 40
    saved(files[2], data)
    flags = f'--dataset={tmp_path}', '--env_name=own_world:Point-v0', f'--save_dir={tmp_path}'
    assert "walk-2.npz: array 'actions' holds 40 in row 30" in cli(*TINY, *flags, ok=False).stderr


def test_the_interval_and_the_number_of_shards_name_the_run(files, tmp_path):
    def folder(**options):
        return resolve(TrainOptions(dataset=str(tmp_path), **options)).folders[0]

    assert folder() == folder(dataset_replace_interval=1000)
    assert len({folder(), folder(dataset_replace_interval=500), folder(dataset_shards=2)}) == 3


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'env_name': 'scene-play-v0', 'dataset_replace_interval': 5}, 'has no effect'),
        ({'env_name': 'cube-single-play-v0', 'dataset_shards': 5}, 'has no shards'),
        ({'env_name': 'cube-octuple-play-v0'}, '--dataset_shards=100'),
        ({'env_name': 'scene-play-100m-v0'}, '--env_name=scene-play-v0 --dataset_shards=100'),
    ],
)
def test_flags_for_shards_that_cannot_work_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        resolve(TrainOptions(**options))
