"""Pairs of states to make analogies of, and what can be read from those."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, pairwise_distances
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cta.studies.events import UNKNOWN, detect
from cta.studies.layouts import Layout
from utils.data.dataset import Dataset

FOLDS = 3
CHUNK = 512  # Rows of a distance matrix that are held at once.


@dataclasses.dataclass(frozen=True)
class Windows:
    """Stretches of one length, each within an episode. Where there are events, exactly one ends in each."""

    rows: np.ndarray  # Where each begins.
    episodes: np.ndarray
    tasks: np.ndarray  # All `UNKNOWN` where there are no events.
    contexts: np.ndarray  # Bit i is the state of the i-th of the task's context objects.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> 'Windows':
        return Windows(*(array[which] for array in vars(self).values()))


def windows(data: Dataset, layout: Layout | None, steps: int) -> Windows:
    episodes = np.repeat(np.arange(len(data.last_rows)), data.lengths)
    rows = np.flatnonzero(np.arange(len(episodes)) + steps <= data.last_rows[episodes])
    if not layout:
        return Windows(rows, episodes[rows], np.full(len(rows), UNKNOWN), np.zeros(len(rows), int))
    events = detect(layout, data.observations, data.last_rows)
    first, beyond = (np.searchsorted(events.ends, x, side='right') for x in (rows, rows + steps))
    rows, which = rows[beyond - first == 1], first[beyond - first == 1]
    codes = [
        sum(int(states[i]) << bit for bit, i in enumerate(layout.tasks[task].context))
        for task, states in zip(events.tasks, events.contexts, strict=True)
    ]
    found = Windows(rows, episodes[rows], events.tasks[which], np.array(codes, int)[which])
    return found[found.tasks != UNKNOWN]


def strangers(some: Windows, others: Windows) -> np.ndarray:
    """(some, others): from another episode, and not the same task in the same context."""
    alike = (some.tasks[:, None] == others.tasks) & (some.contexts[:, None] == others.contexts)
    return (some.episodes[:, None] != others.episodes) & ~(alike & (others.tasks != UNKNOWN))


def _chunks(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A few rows at a time, with their distances to all."""
    for rows in np.array_split(np.arange(len(vectors)), -(-len(vectors) // CHUNK)):
        yield rows, pairwise_distances(vectors[rows], vectors)


def task_accuracy(vectors: np.ndarray, found: Windows) -> tuple[float, float] | None:
    """How often the nearest stranger has the same task, and how often a random stranger does."""
    hits, chances = [], []
    for rows, distances in _chunks(vectors):
        allowed, same = strangers(found[rows], found), found.tasks[rows, None] == found.tasks
        fair = (allowed & same).any(1)  # Or else the data has this task in no other context.
        hits += same[np.arange(len(rows)), np.where(allowed, distances, np.inf).argmin(1)][fair].tolist()
        chances += ((allowed & same).sum(1)[fair] / allowed.sum(1)[fair]).tolist()
    return (float(np.mean(hits)), float(np.mean(chances))) if hits else None


def context_accuracy(vectors: np.ndarray, found: Windows) -> tuple[float, float] | None:
    """How well a context object's state is read, given the task: by the nearest neighbour, and by a linear probe.

    Both learn from other episodes. Accuracy is balanced, so chance is a half, and averaged over tasks and objects.
    """
    scores = []
    for task in np.unique(found.tasks):
        x, these = vectors[found.tasks == task], found[found.tasks == task]
        nearest = np.concatenate(
            [np.where(these.episodes[rows, None] != these.episodes, d, np.inf).argmin(1) for rows, d in _chunks(x)]
        )
        for bit in range(int(these.contexts.max()).bit_length()):
            states = these.contexts >> bit & 1
            if min(len(np.unique(these.episodes[states == state])) for state in (0, 1)) < FOLDS:
                continue
            folds = list(StratifiedGroupKFold(FOLDS).split(x, states, these.episodes))
            if all(np.ptp(states[learned]) for learned, _ in folds):
                probe = make_pipeline(StandardScaler(), LogisticRegression(class_weight='balanced', max_iter=1000))
                guesses = states[nearest], cross_val_predict(probe, x, states, cv=folds)
                scores.append([balanced_accuracy_score(states, guess) for guess in guesses])
    return tuple(np.mean(scores, 0).tolist()) if scores else None


def nearest(vector: np.ndarray, query: Windows, vectors: np.ndarray, found: Windows, count: int) -> np.ndarray:
    """The places in `found` of the strangers that are nearest to one window, no two from one episode."""
    allowed = np.flatnonzero(strangers(query, found)[0])
    order = allowed[np.linalg.norm(vectors[allowed] - vector, axis=1).argsort(kind='stable')]
    return order[np.sort(np.unique(found.episodes[order], return_index=True)[1])[:count]]


def later_rows(data: Dataset, rng: np.random.Generator, count: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, and for each a number of steps, up to `longest`, that stays within its episode."""
    rows = rng.choice(np.flatnonzero(data.starts_transition), count)
    room = data.episode_ends(rows) - rows
    return rows, rng.integers(np.minimum(room, longest), endpoint=True)
