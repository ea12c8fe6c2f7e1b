"""Choose the pairs of states that make analogies, and probe the analogies for their task and context."""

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
CHUNK = 512  # Rows of a distance matrix that are in memory at once.


@dataclasses.dataclass(frozen=True)
class Windows:
    """Trajectory windows of one length, each within an episode. Where there are events, exactly one ends in each."""

    starts: np.ndarray  # The time step at which each starts.
    episodes: np.ndarray
    tasks: np.ndarray  # All `UNKNOWN` where there are no events.
    contexts: np.ndarray  # Bit i is the state of the i-th of the task's context objects.

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: np.ndarray) -> 'Windows':
        return Windows(*(array[which] for array in vars(self).values()))


def windows(data: Dataset, layout: Layout | None, steps: int) -> Windows:
    episodes = np.repeat(np.arange(len(data.last_rows)), data.lengths)
    starts = np.flatnonzero(np.arange(len(episodes)) + steps <= data.last_rows[episodes])
    if not layout:
        return Windows(starts, episodes[starts], np.full(len(starts), UNKNOWN), np.zeros(len(starts), int))
    events = detect(layout, data.observations, data.last_rows)
    first, beyond = (np.searchsorted(events.ends, x, side='right') for x in (starts, starts + steps))
    starts, which = starts[beyond - first == 1], first[beyond - first == 1]
    bits = (x[list(layout.tasks[task].context)] for task, x in zip(events.tasks, events.contexts, strict=True))
    contexts = [x @ 2 ** np.arange(len(x)) for x in bits]
    found = Windows(starts, episodes[starts], events.tasks[which], np.array(contexts, int)[which])
    return found[found.tasks != UNKNOWN]


def eligible(some: Windows, others: Windows) -> np.ndarray:
    """A mask (some, others) of the pairs from different episodes that are not the same task in the same context."""
    alike = (some.tasks[:, None] == others.tasks) & (some.contexts[:, None] == others.contexts)
    return (some.episodes[:, None] != others.episodes) & ~(alike & (others.tasks != UNKNOWN))


def _chunks(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of a few vectors at a time, with their distances to all vectors."""
    for chunk in np.array_split(np.arange(len(vectors)), -(-len(vectors) // CHUNK)):
        yield chunk, pairwise_distances(vectors[chunk], vectors)


def task_accuracy(vectors: np.ndarray, found: Windows) -> tuple[float, float] | None:
    """For vectors (N, dim), how often the nearest eligible neighbour has the same task, and the chance level."""
    hits, baselines = [], []
    for chunk, distances in _chunks(vectors):
        allowed, same = eligible(found[chunk], found), found.tasks[chunk, None] == found.tasks
        counted = (allowed & same).any(1)  # Otherwise the data has this task in no other context.
        hits += same[np.arange(len(chunk)), np.where(allowed, distances, np.inf).argmin(1)][counted].tolist()
        baselines += ((allowed & same).sum(1)[counted] / allowed.sum(1)[counted]).tolist()
    return (float(np.mean(hits)), float(np.mean(baselines))) if hits else None


def context_accuracy(vectors: np.ndarray, found: Windows) -> tuple[float, float] | None:
    """How well the nearest neighbour and a linear probe predict a context object's state from vectors (N, dim).

    Both know the task and use other episodes. Accuracy is balanced (chance is 0.5), and a mean over tasks and objects.
    """
    accuracies = []
    for task in np.unique(found.tasks):
        x, these = vectors[found.tasks == task], found[found.tasks == task]
        nearest = np.concatenate(
            [np.where(these.episodes[chunk, None] != these.episodes, d, np.inf).argmin(1) for chunk, d in _chunks(x)]
        )
        for bit in range(int(these.contexts.max()).bit_length()):
            states = these.contexts >> bit & 1
            if min(len(np.unique(these.episodes[states == state])) for state in (0, 1)) < FOLDS:
                continue
            folds = list(StratifiedGroupKFold(FOLDS).split(x, states, these.episodes))
            if all(np.ptp(states[training]) for training, _ in folds):
                probe = make_pipeline(StandardScaler(), LogisticRegression(class_weight='balanced', max_iter=1000))
                predictions = states[nearest], cross_val_predict(probe, x, states, cv=folds)
                accuracies.append([balanced_accuracy_score(states, predicted) for predicted in predictions])
    return tuple(np.mean(accuracies, 0).tolist()) if accuracies else None


def nearest(vector: np.ndarray, query: Windows, vectors: np.ndarray, found: Windows, count: int) -> np.ndarray:
    """The indices of the eligible `vectors` (N, dim) that are nearest to `vector` (dim,), no two from one episode."""
    allowed = np.flatnonzero(eligible(query, found)[0])
    order = allowed[np.linalg.norm(vectors[allowed] - vector, axis=1).argsort(kind='stable')]
    return order[np.sort(np.unique(found.episodes[order], return_index=True)[1])[:count]]


def future_offsets(data: Dataset, rng: np.random.Generator, count: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Random time steps (count,), and for each an offset of up to `longest` that stays within its episode."""
    starts = rng.choice(np.flatnonzero(data.starts_transition), count)
    room = data.episode_ends(starts) - starts
    return starts, rng.integers(np.minimum(room, longest), endpoint=True)
