"""Find the things in a dataset, and cut its episodes into moves. A move takes the world from one rest to the next.

A thing's column keeps its value until a move sets another. Changes are in standard deviations of their column.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans

from utils.data.dataset import Dataset, chunks
from utils.data.sampler import Segments
from utils.errors import UserError

REST, REST_ROWS = 5e-4, 10  # A column rests if, a quarter of the time, it changes by less than this in these rows.
STIR, SETTLE_ROWS = 0.01, 5  # The world has settled once no resting column has stirred by this for these rows.
NUDGE = 0.05  # A column takes part in a move if it ranges further than this.
MOVE = 0.3  # A smaller change from one rest to the next is no move.
SET = 0.5  # Moves set a column if its values before and after them correlate by less than this.
RARE = 0.1  # A kind of move that is rarer than this share of the commonest is an accident.
SLOW = 1.3  # So is a move that takes this many times as long as is usual for its kind.
NEVER = 0.05  # A kind needs a switch one way if it has it the other way at most this share of the usual.
MOST_KINDS = 100
MEASURED_ROWS, CLUSTERED_MOVES = 200_000, 2000

Found = Mapping[str, Any]


def measure(dataset: Dataset, places: int, stride: int) -> dict[str, np.ndarray]:
    """What scout knows of a dataset before it trains. Where nothing stays put, a move is any `stride` rows."""
    found = _find_things(dataset) | {'stride': np.array(stride)}
    first, last, reach = _cut(dataset, found)
    kinds, labels, counts = np.unique(_taking_part(reach, found), axis=0, return_inverse=True, return_counts=True)
    common = np.flatnonzero(counts >= RARE * counts.max())
    if len(common) > MOST_KINDS:
        raise UserError(
            f'scout takes up to {MOST_KINDS} kinds of move, and {dataset.name} has {len(common):,}: its things change '
            'in too many combinations. Use another agent.'
        )
    kinds, members, arm = kinds[common], [labels == kind for kind in common], ~found['resting']
    found['thing_centre'] = dataset.observations[last][:, found['things']].mean(0)
    before, after = (locate(dataset.observations[ends], found) for ends in (first, last))

    low, high = after.min(0), after.max(0)
    switches = ((after == low) | (after == high)).all(0) & found['resting'].any()
    free = kinds & ~switches
    sides = np.stack([before == low, before == high], axis=-1)
    expected = np.array([rows.sum() * sides.mean(0) for rows in members])
    barred = np.array([sides[rows].sum(0) for rows in members]) < NEVER * expected - 1
    aims = np.zeros((len(kinds), len(arm)), bool)
    aims[:, found['things']] = kinds
    found |= {
        'kinds': kinds,  # Per kind: which things' columns it changes.
        'durations': np.array([np.median((last - first)[rows]) for rows in members], np.float32),
        'switches': switches,  # Things' columns that have two values, so that a move can only flip them.
        'switch_sum': low + high,
        'barred': barred & switches[:, None],  # Per kind and switch: whether being low, or high, rules the move out.
        'movables': np.flatnonzero(~switches),
        'bodies': _pack(free),
        'alike': (free.sum(1) == free.sum(1)[:, None]) & ~(free @ free.T) & free.any(1),  # Pairs of bodies.
        # Per kind, and last for moving the arm alone: the state's columns that are involved, and those to steer.
        'views': _pack(np.array([*(arm | ((reach[rows] > STIR).mean(0) > 0.5) for rows in members), arm])),
        'aims': np.array([*aims, arm]),
    }
    return found | _repertoire(free, [after[rows] for rows in members], places)


def segments(dataset: Dataset, found: Found) -> Segments:
    """Each move with its kind. Accidents, and the rows after an episode's last move, have the label -1."""
    first, last, reach = _cut(dataset, found)
    known = {kind.tobytes(): label for label, kind in enumerate(found['kinds'])}
    kinds = np.array([known.get(kind.tobytes(), -1) for kind in _taking_part(reach, found)], int)
    ends = np.union1d(last, dataset.last_rows)
    labels = np.full(len(ends), -1, np.int32)
    labels[np.searchsorted(ends, last)] = np.where(last - first > SLOW * found['durations'][kinds], -1, kinds)
    return Segments(_first_rows(dataset, ends).astype(np.int32), ends.astype(np.int32), labels)


def locate(states: Any, found: Found) -> Any:
    """Where the things are."""
    return (states[..., found['things']] - found['thing_centre']) / found['thing_scale']


def place(things: Any, found: Found) -> Any:
    """The things' columns, back in the data's units."""
    return things * found['thing_scale'] + found['thing_centre']


def stirs(before: Any, after: Any, found: Found) -> Any:
    return (found['resting'] & (abs(after - before) > STIR * found['spread'])).any(-1)


def _find_things(dataset: Dataset) -> dict[str, np.ndarray]:
    """Of the resting columns, those that moves set: a spring comes back, and an angle only drifts. Or else all."""
    states, spread = dataset.observations, dataset.moments()[1]
    rows = np.flatnonzero(dataset.starts_transition)
    rows = rows[:: -(-len(rows) // MEASURED_ROWS)]
    later = np.minimum(rows + REST_ROWS, dataset.episode_ends(rows))
    resting = np.quantile(np.abs(states[later] - states[rows]), 0.25, axis=0) < REST * spread
    spread = np.where(spread > 0, spread, 1)
    found = {'resting': resting, 'spread': spread}
    calm = rows[~stirs(states[rows], states[rows + 1], found)]
    found['home'] = np.median(states[calm if len(calm) else rows], axis=0)  # The arm, where it touches nothing.
    restless = found | {'resting': np.zeros_like(resting), 'things': np.arange(len(spread)), 'thing_scale': spread}

    last = _settled_rows(dataset, found)
    if not len(last):
        return restless
    first, scale = _first_rows(dataset, last), states[last].std(0)
    stirred = resting & (_reach(states, first, last) > NUDGE * spread)
    patterns, labels, counts = np.unique(stirred, axis=0, return_inverse=True, return_counts=True)

    def is_set(column: np.integer) -> bool:
        usual = labels == (counts * patterns[:, column]).argmax()
        before, after = states[first[usual], column], states[last[usual], column]
        sometimes = np.quantile(np.abs(after - before), 0.95) > max(NUDGE * spread[column], MOVE * scale[column])
        return bool(sometimes and np.square(after - before).mean() > (1 - SET) * (before.var() + after.var()))

    things = np.array([column for column in np.flatnonzero(resting & (scale > NUDGE * spread)) if is_set(column)])
    return found | {'things': things, 'thing_scale': scale[things]} if len(things) else restless


def _settled_rows(dataset: Dataset, found: Found) -> np.ndarray:
    states = dataset.observations
    moving = [stirs(states[start : start + len(after)], after, found) for start, after in chunks(states[1:])]
    rows = np.flatnonzero(np.concatenate(moving) & dataset.starts_transition[:-1]) + 1
    ends = dataset.episode_ends(rows)
    return rows[rows + SETTLE_ROWS < np.minimum(np.append(rows[1:], len(states)), ends + 1)] + SETTLE_ROWS


def _cut(dataset: Dataset, found: Found) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each move's first and last row, and how far each column ranges between them."""
    states = dataset.observations
    if found['resting'].any():
        last = _settled_rows(dataset, found)
        change = np.abs(states[last] - states[_first_rows(dataset, last)])[:, found['things']]
        last = last[(change > MOVE * found['thing_scale']).any(1)]
    else:
        strides = np.arange(found['stride'], len(states), found['stride'])
        last = np.union1d(strides[dataset.starts_transition[strides - 1]], dataset.last_rows)
    first = _first_rows(dataset, last)
    return first, last, _reach(states, first, last) / found['spread']


def _first_rows(dataset: Dataset, last: np.ndarray) -> np.ndarray:
    """A stretch starts where the one before it ends, or else where its episode starts."""
    starts = np.append(0, dataset.last_rows + 1)[np.searchsorted(dataset.last_rows, last)]
    return np.maximum(starts, np.append(0, last)[:-1])


def _reach(states: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    ranges = [np.ptp(states[start : end + 1], axis=0) for start, end in zip(first, last, strict=True)]
    return np.reshape(ranges, (-1, states.shape[1]))


def _taking_part(reach: np.ndarray, found: Found) -> np.ndarray:
    return (reach[:, found['things']] > NUDGE) | ~found['resting'].any()


def _pack(chosen: np.ndarray) -> np.ndarray:
    """Each row's chosen columns, packed to the left and padded with a column past the last."""
    size = chosen.shape[1]
    return np.sort(np.where(chosen, np.arange(size), size), axis=1)[:, : chosen.sum(1).max()]


def _repertoire(free: np.ndarray, outcomes: list[np.ndarray], places: int) -> dict[str, np.ndarray]:
    """For each kind: a move to where the goal has its things, and moves to typical places."""
    moves = []
    for kind, seen in enumerate(outcomes):
        moves.append((kind, True, seen[0]))
        if free[kind].any():
            sample = seen[:: -(-len(seen) // CLUSTERED_MOVES)] * free[kind]
            centres = kmeans(sample, min(places, len(sample)), iter=3, rng=0)[0]
            moves += [(kind, False, sample[np.square(sample - centre).sum(1).argmin()]) for centre in centres]
    kinds, to_goal, ends = map(np.array, zip(*moves, strict=True))
    return {'move_kinds': kinds, 'move_to_goal': to_goal, 'move_places': ends}
