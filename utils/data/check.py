"""Turn arrays as users store them into a `Dataset`, or into a message that names the file, the array and the row."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from utils.data import layout, npz
from utils.data.boundaries import episode_ends, is_end_flag, stays_set, without_compact_form
from utils.data.dataset import Dataset, aligned_table, chunks
from utils.data.order import follow
from utils.errors import UserError

MAX_ROWS = 2**30  # Rows are counted in 32 bits, with room to look ahead.
MAX_BYTES = 16 * 2**30  # This limit holds for each array that is kept in memory.
MAPPED_BYTES = 2**28  # Images in an `.npz` beyond this size stay on disk.
FAR = 1000  # A column keeps float64 if it lies this many times its range away from 0.
NEXT = 'next_observations'


def is_read(key: object) -> bool:
    return key in ('observations', 'actions', 'valids', NEXT) or is_end_flag(key)


def checked(
    name: str,
    arrays: Mapping[str, Any],
    discrete: bool,
    episodes: int | None = None,
    cache: Path | None = None,
    room: np.ndarray | None = None,
) -> Dataset:
    """`arrays` need only `shape` and `dtype` until they are read. Keeps the first `episodes`, where there are more."""
    arrays = _declared(name, arrays, cache)
    if layout.has_episode_axis(arrays):
        arrays = layout.unstack(name, arrays)
    source, flags = arrays['observations'], _flags(name, arrays)
    if len(source.shape) == 4 and source.dtype != np.uint8:
        raise UserError(f"{name}: array 'observations' holds images of {source.dtype}. Store them as uint8, 0 to 255.")
    ends = np.any([np.zeros(source.shape[0], bool), *flags.values()], axis=0)
    # Where the flags alone show the episodes, only those that are kept are read.
    plain = NEXT not in arrays and not any(map(stays_set, flags.values()))
    rows = int(_last_rows(name, ends)[:episodes][-1]) + 1 if plain else len(ends)

    mapped, float64_columns = _stays_on_disk(source, cache), dict[int, np.ndarray]()
    if len(source.shape) == 4:
        observations = (source.memory_map(cache) if mapped else np.asarray(source))[:rows]
    else:
        observations, float64_columns = _table(f"{name}: array 'observations'", source, rows, room=room)
    order: Any = slice(None)
    if NEXT in arrays:
        order, flags[NEXT] = follow(name, observations, arrays[NEXT], ends)
        observations, flags = observations[order], {key: x[order] for key, x in flags.items()}
    last_rows = _last_rows(name, ends if plain else episode_ends(name, flags, observations))
    unused = np.zeros(rows, bool)
    unused[last_rows[last_rows < rows] if isinstance(order, slice) else order[last_rows]] = True
    actions = _actions(f"{name}: array 'actions'", arrays['actions'], unused, discrete)[order]

    last_rows = last_rows[:episodes]
    kept = slice(last_rows[-1] + 1)
    if kept.stop == len(last_rows):
        raise UserError(f"{name}: array 'terminals' ends an episode at every row, which leaves no transition.")
    float64_columns = {column: values[order][kept] for column, values in float64_columns.items()}
    checksum = source.checksum if mapped else None
    return Dataset(name, observations[kept], actions[kept], last_rows, checksum, float64_columns)


def _declared(name: str, arrays: Mapping[str, Any], cache: Path | None) -> dict[str, Any]:
    """The arrays that will be read, once their declared shapes and types have been checked."""
    present = ', '.join(map(str, list(arrays)[:10])) or 'none'
    for key in ('observations', 'actions'):
        if key not in arrays:
            raise UserError(
                f'{name} has no array {key!r}. It needs observations, actions and terminals; it has {present}.'
            )
    source, following = arrays['observations'], arrays.get(NEXT)
    arrays = {'observations': source} | {key: x for key, x in arrays.items() if is_read(key) and key != NEXT}
    # A single number under a flag's name, such as `time_limit`, is a setting of the environment.
    arrays = {key: x for key, x in arrays.items() if x.shape or not is_end_flag(key)}
    for key, array in arrays.items():
        mapped = key == 'observations' and _stays_on_disk(source, cache)
        _check_header(f'{name}: array {key!r}', array, source.shape[:1], mapped)
    if following is not None and following.shape == source.shape and following.dtype.kind in 'biuf':
        return arrays | {NEXT: following}
    if not any(map(is_end_flag, arrays)) and not layout.has_episode_axis(arrays):
        raise UserError(f"{name} has no array 'terminals'. Set it in each episode's last row. The file has {present}.")
    return arrays


def _stays_on_disk(array: Any, cache: Path | None) -> bool:
    return bool(cache) and isinstance(array, npz.Member) and len(array.shape) == 4 and _size(array) > MAPPED_BYTES


def _size(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


def _check_header(where: str, array: Any, rows: tuple[int, ...], mapped: bool) -> None:
    if array.dtype.hasobject:
        raise UserError(f'{where} holds pickled objects, which are never loaded. Join the episodes into one array.')
    if array.dtype.kind not in 'biuf':
        raise UserError(f'{where} holds {array.dtype}, not numbers.')
    if not array.shape or min(array.shape) <= 0:
        raise UserError(f'{where} is empty: its shape is {array.shape}.')
    if array.shape[0] > MAX_ROWS or (not mapped and _size(array) > MAX_BYTES):
        raise UserError(
            f'{where} declares shape {array.shape}, {_size(array) / 2**30:,.1f} GiB. '
            f'The limit is {MAX_BYTES // 2**30} GiB and {MAX_ROWS:,} rows.'
        )
    if isinstance(array, npz.Member) and array.stored_bytes < _size(array):
        raise UserError(f'{where} is cut off: {array.stored_bytes:,} bytes cannot hold shape {array.shape}.')
    if array.shape[:1] != rows:
        raise UserError(f"{where} has {array.shape[0]} rows, but 'observations' has {rows[0]}.")


def _require(where: str, rows: np.ndarray, good: np.ndarray, start: int, rule: str) -> None:
    if not good.all():
        index = tuple(np.argwhere(~good)[0])
        raise UserError(f'{where} holds {rows[index]} in row {start + index[0]}; {rule}.')


def _flags(name: str, arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    flags = {}
    for key in filter(is_end_flag, arrays):
        where, values = f'{name}: array {key!r}', np.asarray(arrays[key]).ravel()
        if len(values) != arrays['observations'].shape[0]:
            raise UserError(f'{where} has shape {arrays[key].shape}; it needs one flag per row.')
        _require(where, values, (values == 0) | (values == 1), 0, 'flags are 0 or 1')
        flags[key] = values == 1
    return without_compact_form(flags, np.asarray(arrays['valids'])) if 'valids' in arrays else flags


def _last_rows(name: str, ends: np.ndarray) -> np.ndarray:
    if not ends.any():
        raise UserError(f"{name}: array 'terminals' marks no episode boundary. Set it on each episode's last row.")
    return np.append(np.flatnonzero(ends[:-1]), len(ends) - 1)


def _table(
    where: str, array: Any, rows: int, unused: np.ndarray | None = None, room: np.ndarray | None = None
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The first rows in float32, and the columns that need float64. A NaN in an `unused` row becomes 0."""
    if len(array.shape) > 2 and array.shape[2:] != (1,):
        raise UserError(
            f'{where} has shape {array.shape}. It needs (rows, size) or (episodes, steps, size), and images need '
            '(rows, height, width, channels).'
        )
    shape, float64_columns = (rows, math.prod(array.shape[1:])), {}
    table = room[:rows] if room is not None and room[:rows].shape == shape else aligned_table(*shape)
    for start, chunk in chunks(array):
        span = slice(start, start + len(chunk))
        kept = table[span]
        chunk = chunk[: len(kept)].reshape(kept.shape)
        with np.errstate(over='ignore'):
            kept[:] = chunk
        if not (finite := np.isfinite(kept)).all():
            excused = ~finite & (unused is not None and unused[span, None])
            kept[excused] = 0
            _require(where, kept, finite | excused, start, 'values must be finite in float32')
        if start == 0 and not np.can_cast(array.dtype, np.float32):
            extent = np.ptp(chunk, axis=0).astype(np.float64) if unused is None else np.inf
            far = (np.abs(kept[0]) > FAR * extent) & ((extent > 0) | (kept[0] != chunk[0]))
            float64_columns = {column: np.empty(rows) for column in np.flatnonzero(far).tolist()}
        for column, values in float64_columns.items():
            values[span] = chunk[:, column]
    return table, float64_columns


def _actions(where: str, array: Any, unused: np.ndarray, discrete: bool) -> np.ndarray:
    actions, _ = _table(where, array, len(unused), unused)
    if not discrete:
        if array.dtype.kind != 'f' and actions.shape[1] == 1:
            raise UserError(f'{where} holds integers. Pass --agent.discrete=True, or store them as floats.')
        return actions
    if actions.shape[1] != 1:
        raise UserError(f'{where} has shape {array.shape}, but a discrete action is one integer per row.')
    whole = (actions == np.round(actions)) & (actions >= 0) & (actions < 2**16)
    _require(where, actions, whole | unused[:, None], 0, 'a discrete action is a whole number from 0 to 65535')
    return np.where(whole, actions, 0)[:, 0].astype(np.int32)
