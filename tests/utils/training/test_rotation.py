"""Training on shards: whose turn it is, what is in memory, and resuming."""

import dataclasses
import functools
import gc
import signal
import types
import weakref

import jax
import numpy as np
import pytest
import small
from forked import wait_until
from own_world import TINY, arrays, rows, run_in, saved, weights
from swap_kill import kill_at_swap

from agents.parts.agent import Spec
from utils.data import check, units
from utils.data.dataset import aligned_table
from utils.data.read import read
from utils.data.sampler import Draw, Index, Segments
from utils.data.shards import Shards, Size
from utils.training import rotation as rotation_module
from utils.training.compilation import jit_once
from utils.training.rotation import Rotation
from utils.training.state import State, Stream
from utils.training.trainer import Trainer

LENGTHS = (12, 7, 20, 9), (10, 11, 3)  # 44 and 21 transitions.


def sized(*sizes, interval=1000):
    return Rotation(types.SimpleNamespace(sizes=[Size(*size) for size in sizes]), interval, {})


def test_turns_go_round_and_are_in_proportion_to_the_shards_transitions():
    equal, unequal = sized(*[(1001, 1)] * 3), sized((3001, 1), (1010, 10), (2000, 0))
    assert [equal.turn(step) for step in (0, 999, 1000, 3000)] == [(0, 1000), (0, 1000), (1, 2000), (0, 4000)]
    assert unequal.turn_ends.tolist() == [1500, 2000, 3000]
    assert sized((10**6, 1), (2, 1)).turn_ends.tolist() == [2000, 2050]


def test_padding_changes_no_draw():
    segments = Segments(*np.array([[0, 2, 5], [2, 4, 9], [7, 8, 9]], np.int32))
    index = Index(np.array([4, 9], np.int32), np.array([4, 8], np.int32), segments)
    padded = sized((10, 2), (30, 5)).padded_index(index)
    assert (len(padded.last_rows), len(padded.segments.labels)) == (5, 4)

    @jit_once
    def drawn(index):
        draw = Draw(index, jax.random.key(0), 200)
        return draw.rows, draw.end, draw.segment(), index.stacked(draw.rows + 1, 3)

    jax.tree.map(np.testing.assert_array_equal, drawn(padded), drawn(index))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / 'walks').mkdir()
    for number in range(4):
        saved(tmp_path / 'walks' / f'walk-{number}.npz', arrays(LENGTHS[number % 2], number))
    return tmp_path / 'walks'


def test_shards_train_as_their_files_would_in_turn_and_two_at_most_are_in_memory(folder, monkeypatch):
    shards, sample = Shards.open(sorted(folder.iterdir()), False, None, folder)
    rotation = Rotation(shards, 3, units.rescaling(np.array([0.1, 0.2]), np.array([2, 3])))
    learner = dataclasses.replace(small.learner('gcbc', Spec((2,), 2), **small.settings('gcbc')), steps=18)
    start = jit_once(learner.init)(0, {})
    plain = [Trainer(learner, [start], units.converted(rotation.units, read(file)), None) for file in shards.files]
    state = plain[0]._stacks[0].state
    for number, updates in [(0, 4), (1, 2), (2, 4), (3, 2), (0, 4), (1, 2)]:
        state = plain[0]._advance(state, *plain[number]._data.values(), None, None, updates)[0]

    tables = []

    def within_two_shards():
        gc.collect(0)  # JAX lets go of a NumPy array a moment after its last use, in a callback of the collector.
        return sum(table() is not None for table in tables) <= 2 * 2  # Each has observations and actions.

    def counted(rows, columns):
        table = aligned_table(rows, columns)
        tables.append(weakref.ref(table.base))
        wait_until(within_two_shards, 5)
        return table

    for module in (check, units, rotation_module):
        monkeypatch.setattr(module, 'aligned_table', counted)
    trainer = Trainer(learner, [start], sample, None, rotation=rotation)
    trainer.compile()
    for updates in (1, 12, 5):
        trainer.advance(updates)
    jax.tree.map(np.testing.assert_array_equal, trainer.states()[0].params, state.params)
    assert len(tables) == 6 * 2  # No shard is read beyond the sixth turn, which is the last.


def test_images_stream_from_the_shard_whose_turn_it_is(tmp_path):
    random = np.random.default_rng(0)
    for number, lengths in enumerate(LENGTHS):
        images = (
            random.integers(0, 256, (sum(lengths), 1, 1, 3)) // 8 + np.arange(sum(lengths))[:, None, None, None] * 4
        )
        saved(tmp_path / f'{number}.npz', arrays(lengths) | {'observations': np.tile(np.uint8(images), (1, 8, 8, 1))})
    shards, sample = Shards.open(sorted(tmp_path.iterdir()), False, None, tmp_path)
    settings = small.settings('gcbc', encoder='impala_debug', frame_stack=2, batch_size=4)
    learner = dataclasses.replace(small.learner('gcbc', Spec((8, 8, 3), 2), **settings), steps=6)
    start = State(np.int32(0), np.uint32(0), {}, {}, {}, None)
    trainer = Trainer(learner, [start], sample, None, rotation=Rotation(shards, 3, {}))
    trainer._swap(trainer._feed)
    second = read(shards.files[1])
    stacks = trainer._rows(Stream.BATCH, Index.of(second), 0, 4)
    expected = {name: second.observations[rows] for name, rows in stacks.items()}
    jax.tree.map(np.testing.assert_array_equal, trainer._frames(Stream.BATCH, np.uint32([0]), 4), expected)


@pytest.mark.optimized
def test_killed_at_a_swap_it_resumes_bit_for_bit_and_only_on_the_same_shards(fork, cli, folder, tmp_path):
    command = [*TINY, f'--dataset={folder}', '--dataset_replace_interval=3', '--train_steps=20', '--log_interval=1']
    cli(*command, f'--save_dir={tmp_path}/undisturbed')
    command += [f'--save_dir={tmp_path}/exp', '--save_seconds=0']
    fork(*command, setup=functools.partial(kill_at_swap, 16)).ends(-signal.SIGKILL)
    last = (folder / 'walk-3.npz').rename(tmp_path / 'aside')
    assert 'walk-3.npz has gone since' in cli(*command, ok=False).stderr
    last.rename(folder / 'walk-3.npz')
    assert 'Resuming at step 16' in cli(*command).stderr
    run, undisturbed = run_in(tmp_path / 'exp'), run_in(tmp_path / 'undisturbed')
    assert weights(run) == weights(undisturbed)
    assert rows(run / 'train.csv') == rows(undisturbed / 'train.csv')
