"""Cut the withheld events from a dataset."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from cta.studies.events import detect
from cta.studies.ooc.pairs import Study
from utils.data import npz
from utils.data.dataset import Dataset


def cut(study: Study, dataset: Dataset) -> Dataset | None:
    """The data that is left, if any. Each piece between two cuts becomes an episode, so no future goal spans a cut."""
    # In a piece that starts with an object half way, events may be detected differently. So repeat until none is found.
    while True:
        events = detect(study.layout, dataset.observations, dataset.last_rows)
        if not (withheld := study.withheld(events)).any():
            return dataset
        steps = dataset.starts_transition.copy()  # Whether the transition from each time step is kept.
        for start, end in zip(events.starts[withheld], events.ends[withheld], strict=True):
            episode = np.searchsorted(dataset.last_rows, end)
            last = dataset.last_rows[episode]
            first = dataset.last_rows[episode - 1] + 1 if episode else 0
            steps[max(start - study.margin, first) : min(end + study.margin, last)] = False
        if not steps.any():
            return None
        kept = steps | np.roll(steps, 1)
        arrays: dict[str, Any] = {'observations': dataset.observations[kept], 'actions': dataset.actions[kept]}
        dataset = dataclasses.replace(dataset, **arrays, last_rows=np.flatnonzero(~steps[kept]))


def write(dataset: Dataset, path: Path, provenance: dict[str, Any]) -> None:
    """Write OGBench's format, with the provenance that a run copies into its `flags.json`."""
    arrays = {'observations': dataset.observations, 'actions': dataset.actions, 'terminals': ~dataset.starts_transition}
    npz.write(path, arrays, provenance)
