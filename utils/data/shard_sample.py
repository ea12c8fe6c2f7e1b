"""A small dataset that stands for all shards wherever statistics are taken, because the shards may differ."""

import dataclasses
import math

import numpy as np

from utils.data.dataset import Dataset

ROWS = 200_000  # About this many states are taken from all shards together. Of images, each shard gives one piece.
PIECE_ROWS = 4096  # A longer episode is sampled in pieces.

Piece = dict[str, np.ndarray]  # An episode or a part of one, with the arrays of a dataset file.


@dataclasses.dataclass(frozen=True)
class Sample(Dataset):
    """Episodes from every shard. Their actions have the same range as those of all shards."""

    fingerprint: str = ''  # That of all shards.


def spread_pieces(shard: Dataset, share: float) -> list[Piece]:
    """Evenly spaced pieces, which make up that share of the sample."""
    starts = _starts(shard)
    count = 1 if shard.pixels else min(math.ceil(share * ROWS / len(shard.actions) * len(starts)), len(starts))
    return [_piece(shard, start) for start in starts[np.arange(count) * len(starts) // count]]


def extreme_pieces(shard: Dataset) -> list[tuple[float, Piece]]:
    """For each action column and each sign, how far the actions reach that way, and a piece in which they do."""
    starts, actions, found = _starts(shard), shard.actions.reshape(len(shard.actions), -1), []
    for sign, extremes in zip((-1, 1), shard.action_range(), strict=True):
        for column, value in enumerate(extremes):
            row = np.argmax((actions[:, column] == value) & shard.starts_transition)
            found.append((sign * float(value), _piece(shard, starts[np.searchsorted(starts, row, side='right') - 1])))
    return found


def joined(pieces: list[Piece]) -> Piece:
    return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}


def _starts(shard: Dataset) -> np.ndarray:
    """The first row of each piece. Every transition lies in exactly one piece."""
    episodes = zip(shard.first_rows, shard.last_rows, strict=True)
    return np.concatenate([np.arange(first, last, PIECE_ROWS - 1) for first, last in episodes])


def _piece(shard: Dataset, start: np.ndarray) -> Piece:
    rows = np.arange(start, min(start + PIECE_ROWS, shard.episode_ends(start) + 1))
    observations = shard.precise(rows) if shard.float64_columns else shard.observations[rows]
    return {'observations': observations, 'actions': shard.actions[rows], 'terminals': rows == rows[-1]}
