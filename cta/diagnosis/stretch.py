"""The `render` command: a stretch of one episode of a dataset, as a page or as an MP4."""

import contextlib
from pathlib import Path

import numpy as np

from cta.diagnosis import plots
from cta.diagnosis.events import events_in
from cta.diagnosis.objects import Objects, estimated_objects, known_objects
from cta.diagnosis.page import check_out, write_page
from cta.diagnosis.pictures import Pictures
from cta.options import RenderOptions
from utils.data import npz
from utils.data.catalog import DatasetSpec, identify, lookup
from utils.data.dataset import Dataset
from utils.data.read import read
from utils.data.units import channels_last
from utils.environments.evaluation import Evaluator
from utils.errors import UserError
from utils.files import atomic_write


def render(options: RenderOptions) -> Path:
    """Write the page or the video, and give its path."""
    out, path = check_out(options.out, '.html', '.mp4'), options.dataset.expanduser()
    if not path.exists():
        raise UserError(f'{path} does not exist. Name the file of a dataset, as `cta generate` prints it.')
    dataset_spec = lookup(options.env_name) if options.env_name else identify(path, npz.provenance(path))
    discrete = options.discrete or bool(dataset_spec and dataset_spec.discrete)
    data = read(path, discrete, options.episode + 1, options.dataset_dir.expanduser() / 'unpacked')
    if dataset_spec and not data.pixels and data.observations.shape[1:] != (dataset_spec.observation_size,):
        raise UserError(f'{path} does not hold observations of {dataset_spec.environment}. Check --env_name.')
    states = _stretch(data, options)
    with contextlib.closing(Pictures(dataset_spec, data.pixels)) as pictures:
        video = pictures.video(states, first=options.start, skip=options.video_frame_skip)
    why = (
        pictures.fault or "Only images, and the states of a built-in environment other than a humanoid's, can be drawn."
    )
    if out.suffix == '.mp4':
        if not video:
            raise UserError(f'There is no video. {why} For plots, pass --out={out.with_suffix(".html")}')
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(out) as file:
            file.write(video.content)
        return out
    objects = Objects() if data.pixels else known_objects(dataset_spec, _walls(dataset_spec))
    objects = objects or estimated_objects(states, range(states.shape[1]), states[:0])
    write_page(
        'stretch',
        out,
        title=f'Episode {options.episode} of {path.name}, steps {options.start} to {options.start + len(states) - 1}',
        notes=[] if video else [f'Plots stand in for the video. {why}'],
        video=video,
        timeline=plots.changes(objects, states, options.start) if objects.items else None,
        path=plots.paths(objects, [(states, True)]),
        events=events_in(objects, states),
        first=options.start,
        gripper=objects.has_gripper,
        colours=objects.colours,
    )
    return out


def _stretch(data: Dataset, options: RenderOptions) -> np.ndarray:
    if options.episode >= len(data.last_rows):
        raise UserError(f'--episode={options.episode}, but {data.name} has episodes 0 to {len(data.last_rows) - 1}.')
    steps, end = data.lengths[options.episode] - 1, data.last_rows[options.episode]
    if options.start >= steps:
        raise UserError(f'--start={options.start}, but episode {options.episode} ends at step {steps}.')
    first = end - steps + options.start
    rows = slice(first, min(first + (options.steps or steps), end) + 1)
    return channels_last({'units_channels_first': True}, data.observations[rows]) if data.pixels else data.precise(rows)


def _walls(dataset_spec: DatasetSpec | None) -> np.ndarray | None:
    if not dataset_spec or not dataset_spec.uses_mujoco or dataset_spec.manipulation:
        return None
    with contextlib.closing(Evaluator(dataset_spec.name, 1)) as evaluator:
        return evaluator.spaces.free_cells
