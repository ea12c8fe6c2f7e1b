"""Convert observations from the user's units to those that the networks see.

A conversion is a dictionary of arrays, which a run stores among its constants. It is empty for ordinary data.
  units_offset          (2, size) float32. The two rows add up to a float64 offset, which is subtracted.
  units_gain            (size,) float32. It multiplies each column, and is 0 for a column that is ignored.
  units_channels_first  A bool, if any images are channels-first. It says whether the environment's are.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from utils.data.dataset import Dataset, aligned_table

CHUNK_ROWS = 2048  # Rows that are rescaled at once, in float64.

Units = Mapping[str, np.ndarray]


def units_in(constants: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(x) for name, x in constants.items() if name.startswith('units_')}


def rescaling(offset: np.ndarray, gain: np.ndarray) -> dict[str, np.ndarray]:
    """The conversion x ↦ (x − offset) · gain."""
    rounded = offset.astype(np.float32)
    return {'units_offset': np.array([rounded, offset - rounded], np.float32), 'units_gain': gain.astype(np.float32)}


def is_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether one observation of this shape is an image whose channels come first."""
    return len(shape) == 3 and shape[0] < min(*shape[1:], 17) and shape[2] > 4


def needs_float64(units: Units) -> bool:
    """Whether float32 is too coarse for observations in the user's units."""
    return 'units_gain' in units and bool(
        np.abs(np.spacing(units['units_offset'][0]) * units['units_gain']).max() > 0.01
    )


def channels_last(units: Units, images: Any) -> Any:
    """One image or a batch, in NumPy or in JAX, with its channels last. States are returned as they are."""
    if 'units_channels_first' not in units or not is_channels_first(images.shape[-3:]):
        return images
    return images.swapaxes(-3, -2).swapaxes(-2, -1)


def rescale(units: Units, states: Any, columns: Any = slice(None)) -> Any:
    """States of shape (..., frames x size), in NumPy or in JAX, or only their `columns`, in the networks' units."""
    if 'units_gain' not in units:
        return states
    factors = np.vstack([units['units_offset'], units['units_gain']])[:, columns]
    offset, remainder, gain = np.tile(factors, states.shape[-1] // factors.shape[1])
    return (states - offset - remainder) * gain


def unscale(units: Units, states: np.ndarray) -> np.ndarray:
    """States (..., size) in the user's units again. An ignored column gets its offset."""
    if 'units_gain' not in units:
        return states
    gain = units['units_gain'].astype(np.float64)
    return states / np.where(gain == 0, np.inf, gain) + units['units_offset'].sum(0, dtype=np.float64)


def converted(units: Units, dataset: Dataset, in_place: bool = False) -> Dataset:
    """The dataset in the networks' units. Rescaled observations are a copy, unless they are `in_place`."""
    if 'units_gain' not in units:
        return (
            dataclasses.replace(dataset, observations=channels_last(units, dataset.observations)) if units else dataset
        )
    table = dataset.observations if in_place else aligned_table(*dataset.observations.shape)
    for start in range(0, len(table), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        table[rows] = rescale(units, dataset.precise(rows))
    return dataclasses.replace(dataset, observations=table, float64_columns={})
