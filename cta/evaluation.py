"""What an evaluation gives, as a value and as files."""

import csv
import dataclasses
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cta.report.escape import spreadsheet
from utils.environments.episodes import Episode, Outcome, success_rates
from utils.files import atomic_write, write_text


@dataclasses.dataclass(frozen=True)
class Evaluation:
    success: dict[str, float]  # Per task and `overall`, as fractions.
    settings: dict[str, Any]  # What was evaluated, where and how.
    episodes: list[dict[str, Any]] = dataclasses.field(repr=False)  # The rows of `episodes.csv`.
    # For each episode: `observations` (steps + 1, ...), `actions` (steps, ...), `successes` (steps,) and `goal`.
    trajectories: list[dict[str, Any]] | None = dataclasses.field(repr=False)

    @classmethod
    def of(cls, episodes: Sequence[tuple[str, Episode]], outcomes: Sequence[Outcome], settings: dict[str, Any]) -> Self:
        rows = [
            {'task': task, 'task_id': episode.episode_seed[1], 'episode': episode.episode_seed[2], 'seed': x.seed}
            | {'success': int(x.success), 'ever_success': int(x.ever_success), 'steps': x.steps}
            for (task, episode), x in zip(episodes, outcomes, strict=True)
        ]
        keys = 'observations', 'actions', 'successes', 'goal'
        recorded = [{key: getattr(x, key) for key in keys} for x in outcomes if x.observations is not None]
        return cls(success_rates([task for task, _ in episodes], outcomes), settings, rows, recorded or None)

    def write(self, folder: Path) -> None:
        """Replace the files of any earlier evaluation in the folder, so that they always belong together."""
        text = io.StringIO()
        writer = csv.DictWriter(text, self.episodes[0], lineterminator='\n')
        writer.writeheader()
        writer.writerows(row | {'task': spreadsheet(row['task'])} for row in self.episodes)
        if (folder / 'evaluation.json').exists():
            for stale in (folder / 'trajectories.npz', *folder.glob('videos/step*-episode*.mp4')):
                stale.unlink(missing_ok=True)
        if self.trajectories:
            with atomic_write(folder / 'trajectories.npz') as file:
                np.savez_compressed(file, **_as_dataset(self.trajectories))
        write_text(folder / 'episodes.csv', text.getvalue())
        record = json.dumps(self.settings | {'success': self.success}, indent=2, default=np.ndarray.tolist)
        write_text(folder / 'evaluation.json', record + '\n')


def _as_dataset(trajectories: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The episodes end to end. A row's `successes` is that of the step that led to it, and a last action is 0."""
    return {
        'observations': np.concatenate([x['observations'] for x in trajectories]),
        'actions': np.concatenate([part for x in trajectories for part in (x['actions'], 0 * x['actions'][:1])]),
        'terminals': np.concatenate([np.arange(len(x['observations'])) == len(x['actions']) for x in trajectories]),
        'successes': np.concatenate([np.append(False, x['successes']) for x in trajectories]),
        'goals': np.array([x['goal'] for x in trajectories]),
    }
