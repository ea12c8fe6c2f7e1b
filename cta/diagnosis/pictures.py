"""Images and videos of states. A renderer that fails costs the pictures and nothing else."""

import functools
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from utils.console import say
from utils.data.catalog import DatasetSpec
from utils.environments.camera import Camera, can_pose
from utils.environments.video import encode, enlarged
from utils.errors import UserError
from utils.workers import Worker
from utils.worlds import switches

MOST_FRAMES = 100  # A longer episode's video skips steps.


class Video(NamedTuple):
    content: bytes
    poster: bytes | None = None  # A JPEG of its last frame.


class Pictures:
    """Draws any state of a built-in environment, and any observation that is an image."""

    def __init__(self, dataset_spec: DatasetSpec | None, pixels: bool, wanted: bool = True) -> None:
        self._pixels, self._switches = (
            wanted and pixels,
            bool(wanted and dataset_spec and dataset_spec.family == 'switches'),
        )
        self._camera = Worker(Camera, dataset_spec) if wanted and dataset_spec and can_pose(dataset_spec) else None
        self.supported = bool(self._camera or self._pixels or self._switches)
        self.fault: str | None = None

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None

    def draw(self, states: np.ndarray) -> list[np.ndarray] | None:
        """RGB images of states (N, ...), or None if they cannot be drawn."""
        if self._pixels:
            channels = [0, 1, 2] if states.shape[-1] >= 3 else [0, 0, 0]
            return [enlarged(state[..., channels].astype(np.uint8)) for state in states]
        if np.isnan(states).any():
            return None
        if self._switches:
            return [enlarged(switches.draw(tuple(state))) for state in switches.state_of(states)]
        try:
            return list(self._camera.call('draw', states)) if self._camera else None
        except UserError as error:
            self.fail(error)
            return None

    def fail(self, error: UserError) -> None:
        self.close()
        self.fault = str(error).splitlines()[-1]
        say(f'Plots stand in for videos. {error}')

    def video(
        self, states: np.ndarray, goal: np.ndarray | None = None, first: int = 0, skip: int | None = None
    ) -> Video | None:
        """A video of states (T, ...), whose steps count from `first`, with the goal on the left."""
        steps = sorted({*range(0, len(states), skip or frame_skip(len(states))), len(states) - 1})
        if not (images := self.draw(states[steps])):
            return None
        beside = [labelled(x, 'goal') for x in (goal is not None and self.draw(goal[None])) or ()]
        frames = [np.hstack([*beside, labelled(x, f'step {first + t}')]) for t, x in zip(steps, images, strict=True)]
        return Video(encode(frames), jpeg(frames[-1]))

    def stills(self, states: np.ndarray, labels: Sequence[str] = ()) -> Sequence[bytes | None]:
        images = self.draw(states)
        if images and labels:
            images = list(map(labelled, images, labels))
        return list(map(jpeg, images)) if images else [None] * len(states)


def frame_skip(steps: int) -> int:
    return -(-steps // MOST_FRAMES)


def labelled(image: np.ndarray, text: str) -> np.ndarray:
    """The image under a band of text."""
    band = Image.new('RGB', (image.shape[1], 20))
    ImageDraw.Draw(band).text((5, 2), text, font=_font())
    return np.vstack([np.asarray(band), image])


def jpeg(image: np.ndarray) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), 'jpeg', quality=85)
    return file.getvalue()


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(14)
