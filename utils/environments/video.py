"""An MP4 of one episode, with its goal on the left. For worker processes only."""

from pathlib import Path
from typing import Any

import numpy as np

FPS = 15
HEIGHT = 192  # Smaller frames are enlarged to at least this.


class VideoRecorder:
    def __init__(self, path: Path, env: Any, goal: np.ndarray | None) -> None:
        self._path, self._env, self._goal = path, env, goal
        self._frames: list[np.ndarray] = []
        self.shoot()

    def shoot(self) -> None:
        frame = np.concatenate([x for x in (self._goal, self._env.render()) if x is not None], axis=1)
        scale = -(-HEIGHT // len(frame))
        self._frames.append(frame.repeat(scale, 0).repeat(scale, 1))

    def close(self) -> None:
        import imageio.v3 as iio

        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_name(f'.{self._path.name}')
        iio.imwrite(partial, np.array(self._frames), fps=FPS, macro_block_size=2, ffmpeg_log_level='error')
        partial.replace(self._path)
