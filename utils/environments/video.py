"""MP4s of episodes, with the goal on the left."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from utils.errors import UserError
from utils.files import atomic_write

FPS = 15
HEIGHT = 192  # Smaller frames are enlarged to at least this.


def enlarged(image: np.ndarray) -> np.ndarray:
    scale = -(-HEIGHT // len(image))
    return image.repeat(scale, 0).repeat(scale, 1)


def encode(frames: Sequence[np.ndarray]) -> bytes:
    """An MP4 of images (height, width, 3), in H.264, which browsers play."""
    import imageio.v3 as iio

    os.environ.setdefault('IMAGEIO_FFMPEG_NO_PREVENT_SIGINT', '1')  # Or starting FFmpeg would fork JAX's threads.
    return iio.imwrite(
        '<bytes>', np.array(frames), extension='.mp4', fps=FPS, macro_block_size=2, ffmpeg_log_level='error'
    )


class VideoRecorder:
    """It renders an environment as it is stepped, in a worker process."""

    def __init__(self, path: Path, env: Any, goal: np.ndarray | None) -> None:
        self._path, self._env, self._goal = path, env, goal
        self._frames: list[np.ndarray] = []
        self.shoot()

    def shoot(self) -> None:
        if (image := self._env.render()) is None:
            raise UserError("The environment's `render` gave no image under render_mode='rgb_array'.")
        self._frames.append(enlarged(image if self._goal is None else np.concatenate([self._goal, image], axis=1)))

    def close(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._path) as file:
            file.write(encode(self._frames))
