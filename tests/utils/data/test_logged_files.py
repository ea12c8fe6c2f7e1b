"""Files as people log them give the clean file's transitions, or a refusal before training."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logged import (
    ACTIONS,
    CLEAN,
    ENDS,
    LENGTHS,
    ROWS,
    STATES,
    STEPS,
    TIME_LIMITS,
    TIME_STEPS,
    interleaved,
    prepared,
    robomimic,
    shuffled,
    stacked,
    transitions,
    with_next,
)
from own_world import saved

from utils.data.check import checked
from utils.data.read import read
from utils.errors import UserError

EXPECTED = checked('clean', CLEAN, False)
STEPS_ONLY = {key: CLEAN[key] for key in ('observations', 'actions')}
RANDOM = np.random.default_rng(0)
NEAR_GOAL = np.linalg.norm(STATES, axis=1) < 0.6
FLAG_NAMES = ('truncated', 'truncations', 'dones', 'done', 'time_outs', 'is_last', 'infos/TimeLimit.truncated')


def changed(key, index, value):
    array = CLEAN[key].copy()
    array[index] = value
    return CLEAN | {key: array}


def with_column(values, dtype=np.float64):
    return CLEAN | {'observations': np.column_stack([STATES, values]).astype(dtype)}


def standardised(table):
    return (table - table.mean(0)) / table.std(0)


FORMS = {
    **{name: CLEAN | {'terminals': ENDS & ~TIME_LIMITS, name: TIME_LIMITS} for name in FLAG_NAMES},
    'next observations': with_next(CLEAN),
    'next observations and no flags': with_next(STEPS_ONLY),
    'next observations and no time limits': with_next(CLEAN | {'terminals': ENDS & ~TIME_LIMITS}),
    "D4RL's antmaze": CLEAN | {'terminals': NEAR_GOAL, 'timeouts': ENDS},
    'done for the last five steps': STEPS_ONLY | {'dones': np.any([np.roll(ENDS, -i) for i in range(5)], axis=0)},
    'episodes padded with zeros': stacked(CLEAN),
    'episodes padded with their last row': stacked(CLEAN, mode='edge'),
    'episodes padded with NaN, and no flags': stacked(STEPS_ONLY, constant_values=np.nan),
    'NaN as the last action': changed('actions', ENDS, np.nan),
    'a sentinel as the last action': changed('actions', ENDS, -999),
}


@pytest.mark.parametrize('form', FORMS)
def test_a_plain_form_gives_the_clean_rows(tmp_path, form):
    dataset = prepared(saved(tmp_path / 'log.npz', FORMS[form])).train
    np.testing.assert_array_equal(dataset.observations, STATES, strict=True)
    np.testing.assert_array_equal(dataset.actions[~ENDS], ACTIONS[~ENDS], strict=True)
    np.testing.assert_array_equal(dataset.last_rows, np.flatnonzero(ENDS))
    assert read(tmp_path / 'log.npz', episodes=2).lengths.tolist() == LENGTHS[:2]


def test_robomimic_demonstrations_are_read_in_their_order(tmp_path):
    assert read(robomimic(tmp_path / 'demo.hdf5', CLEAN)).fingerprint == EXPECTED.fingerprint


def test_episodes_may_have_one_more_observation_than_actions():
    data = {key: x[1:10] for key, x in stacked(CLEAN).items()}
    dataset = checked('log', data | {key: data[key][:, 1:] for key in ('actions', 'terminals')}, False)
    np.testing.assert_array_equal(dataset.observations, data['observations'].reshape(-1, 2))
    assert dataset.lengths.tolist() == [STEPS] * 9


def test_shuffled_rows_are_put_in_order_by_their_next_observations():
    dataset = checked('log', shuffled(with_next(changed('actions', ENDS, np.nan))), False)
    np.testing.assert_array_equal(transitions(dataset), transitions(EXPECTED))


def test_interleaved_rows_are_put_in_order_even_where_states_repeat():
    data = CLEAN | {'observations': STATES.round(1)}
    dataset = checked('log', interleaved(with_next(data)), False)
    np.testing.assert_array_equal(dataset.observations, data['observations'])
    np.testing.assert_array_equal(dataset.last_rows, np.union1d(np.flatnonzero(ENDS), ROWS // 3 * np.arange(1, 4) - 1))


UNITS = {'offset': (1, 1e4), 'map coordinates': (0.1, 5e6 + 0.2), 'micro': (1e-6, 0), 'mixed': ([1e-6, 1e3], [0, -7e3])}


@pytest.mark.parametrize('units', UNITS)
def test_other_units_give_the_clean_states_at_the_order_of_one(tmp_path, units):
    scale, offset = UNITS[units]
    data = CLEAN | {'observations': STATES.astype(float) * scale + offset}
    saved(tmp_path / 'log-val.npz', data)
    found = prepared(saved(tmp_path / 'log.npz', data))
    np.testing.assert_allclose(found.train.observations, 2 * (STATES - np.median(STATES[~ENDS], axis=0)), atol=0.02)
    np.testing.assert_array_equal(found.validation.observations, found.train.observations)


NUISANCES = {
    'time step': with_column(TIME_STEPS),
    'time left': with_column(1 - TIME_STEPS / STEPS, np.float32),
    'row number': with_column(np.arange(ROWS)),
    'wall clock': with_column(1.7e9 + RANDOM.exponential(0.05, ROWS).cumsum()),
    'wall clock in float32': with_column(1.7e9 + np.arange(ROWS), np.float32),
    'jitter': with_column(9.81 + RANDOM.normal(0, 1e-5, ROWS), np.float32),
    'jitter about zero': with_column(RANDOM.normal(0, 1e-5, ROWS)),
    'rounding that follows the state': with_column(1000 + 1e-4 * STATES[:, 0], np.float32),
}


@pytest.mark.parametrize('column', NUISANCES)
def test_a_clock_or_a_jittering_constant_is_ignored(tmp_path, column):
    observations = prepared(saved(tmp_path / 'log.npz', NUISANCES[column])).train.observations
    np.testing.assert_array_equal(observations, np.column_stack([STATES, np.zeros(ROWS)]))


JUMPS = 50 * (np.cumsum(RANDOM.random(ROWS) < 0.03) % 2)[:, None]
DRIFT = 0.1 * RANDOM.normal(size=(ROWS, 2)).cumsum(0)
SOUND = {
    'Cauchy': with_column(RANDOM.standard_cauchy(ROWS)),
    'log-normal': with_column(RANDOM.lognormal(0, 3, ROWS)),
    'rare impacts': with_column((RANDOM.random(ROWS) < 0.005) * RANDOM.exponential(500, ROWS)),
    'a rare switch': with_column(np.arange(ROWS) == 700),
    'a percentage': with_column(RANDOM.integers(100, size=ROWS)),
    'teleports': CLEAN | {'observations': STATES + JUMPS},
    'teleports and next observations': with_next(CLEAN | {'observations': STATES + JUMPS}),
    'teleports in one episode': STEPS_ONLY | {'observations': DRIFT + JUMPS, 'terminals': np.arange(ROWS) == ROWS - 1},
    'heavy-tailed actions': CLEAN | {'actions': RANDOM.standard_t(2, (ROWS, 2))},
    'a runner who only goes forward': with_column(np.cumsum(0.1 + np.roll(ACTIONS[:, 0], 1))),
    'a phase of three steps': CLEAN | {'observations': np.column_stack([DRIFT, np.tile(np.eye(3), (ROWS // 3, 3))])},
    'a small velocity': with_column(1e-6 * np.roll(ACTIONS[:, 0], 1)),
}


@pytest.mark.parametrize('kind', SOUND)
def test_a_sound_file_keeps_every_row_and_column(tmp_path, kind):
    dataset = prepared(saved(tmp_path / 'log.npz', SOUND[kind])).train
    np.testing.assert_allclose(standardised(dataset.observations), standardised(SOUND[kind]['observations']), atol=1e-3)
    np.testing.assert_array_equal(dataset.last_rows, np.flatnonzero(SOUND[kind]['terminals']))


REFUSED = {
    "'actions' holds -999 in row 33, column 1": changed('actions', (33, 1), -999),
    "'actions' holds 9999 in row 0, column 0": changed('actions', (slice(0, None, 3), 0), 9999),
    r"'observations' holds 1e\+30 in row 40, column 0": changed('observations', (40, 0), 1e30),
    "'observations' holds 4321.5 in row 41, column 1": changed('observations', (41, 1), 4321.5),
    "'observations' holds 0 in row 7, column 2": with_column(np.where(np.arange(ROWS) == 7, 0, 5e6 + STATES[:, 0])),
    "'terminals' cuts the data into episodes of two rows": CLEAN | {'terminals': np.arange(ROWS) % 2},
    "'terminals' stays set from row": CLEAN | {'terminals': NEAR_GOAL},
    f"'observations' jumps after row .* every {STEPS} rows": CLEAN | {'terminals': ENDS & ~TIME_LIMITS},
    "'observations' seems shuffled": shuffled(CLEAN),
    "'observations' continues row 0 in row 3": interleaved(CLEAN),
    "'next_observations' differs in row 0": shuffled(with_next(CLEAN | {'observations': STATES.round(1)})),
    "'next_observations' differs in row 0 from row 1": CLEAN | {'next_observations': np.roll(STATES, -3, axis=0)},
    "'observations' has shape .* swap those two axes": {
        k: x.swapaxes(0, 1) for k, x in stacked(STEPS_ONLY, mode='reflect').items()
    },
    "'observations' holds .* float32 is too coarse": CLEAN | {'observations': STATES + np.float32(5e6)},
}


@pytest.mark.parametrize('cause', REFUSED)
def test_an_ambiguous_file_is_refused_by_array_and_row(tmp_path, cause):
    with pytest.raises(UserError, match=f'log.npz: array {cause}'):
        prepared(saved(tmp_path / 'log.npz', REFUSED[cause]))


def test_ogbench_data_keeps_the_papers_units(tmp_path):
    data = CLEAN | {'observations': STATES * 100}
    for name, options in (('antmaze-giant-stitch-v0', {}), ('mine', {'env_name': 'antmaze-giant-stitch-v0'})):
        found = prepared(saved(tmp_path / f'{name}.npz', data), **options)
        np.testing.assert_array_equal(found.train.observations, data['observations'])


LAYOUTS = {
    'flat': lambda data: data,
    'with next observations': with_next,
    'shuffled': shuffled,
    'shuffled, with next observations': lambda data: shuffled(with_next(data)),
    'interleaved': interleaved,
    'stacked': stacked,
    'stacked, padded with NaN': lambda data: stacked(data, constant_values=np.nan),
}
MAY_BE_REFUSED = ('shuffled', 'interleaved')


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    layout=st.sampled_from([*LAYOUTS, 'robomimic']),
    terminal=st.sampled_from(['terminals', 'terminated', 'terminations', 'is_terminal']),
    time_limit=st.sampled_from([*FLAG_NAMES, 'timeouts', 'out_of_time']),
    flag_type=st.sampled_from([bool, np.int64, np.float32]),
    scales=st.lists(st.sampled_from([1e-6, 1e-3, 1, 40, 1e5]), min_size=2, max_size=2),
    offsets=st.lists(st.sampled_from([0, -3, 1e4, 5e6]), min_size=2, max_size=2),
    last_action=st.sampled_from([0, np.nan, -999]),
)
def test_any_layout_units_and_flag_names_give_the_clean_transitions_or_a_refusal(
    tmp_path_factory, layout, terminal, time_limit, flag_type, scales, offsets, last_action
):
    path = tmp_path_factory.getbasetemp() / ('log.hdf5' if layout == 'robomimic' else 'log.npz')
    data = {
        'observations': (STATES.astype(float) + offsets) * scales,
        'actions': changed('actions', ENDS, last_action)['actions'],
        terminal: (ENDS & ~TIME_LIMITS).astype(flag_type),
        time_limit: TIME_LIMITS.astype(flag_type),
    }
    robomimic(path, data) if layout == 'robomimic' else saved(path, LAYOUTS[layout](data))
    try:
        found = transitions(prepared(path).train)
    except UserError:
        # Only a flag with an unknown name, or states that float32 cannot tell apart, excuse the other layouts.
        if layout in MAY_BE_REFUSED or time_limit == 'out_of_time' or ('shuffled' in layout and max(offsets) >= 1e4):
            return
        raise
    expected = transitions(EXPECTED)
    np.testing.assert_array_equal(found[:, 2:], expected[:, 2:])
    np.testing.assert_allclose(standardised(found[:, :2]), standardised(expected[:, :2]), atol=1e-3)
    assert np.abs(found[:, :2]).max() < 5
    assert found[:, :2].std(0).min() > 0.5
