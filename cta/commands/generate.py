"""Make a dataset with OGBench's scripted policies. The same command again goes on where it stopped.

cta generate --env_name=scene-play-v0 --dataset_episodes=1000
"""

import dataclasses
from pathlib import Path

from cta.options import DataOptions, option
from utils.data.catalog import lookup
from utils.errors import UserError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(DataOptions):
    out: Path | None = option(None, 'the .npz to write (default: where --dataset=generated looks)')
    seed: int = option(0, 'the seed of the data; --dataset=generated uses 0', 0)


def run(flags: Flags) -> None:
    from utils.generation.generate import generate, generated_path
    from utils.workers import usable_cores

    if not flags.env_name:
        raise UserError('Name a dataset, as in --env_name=scene-play-v0.')
    dataset_spec = lookup(flags.env_name)
    episodes = flags.dataset_episodes or dataset_spec.episodes
    path = (flags.out or generated_path(flags.dataset_dir, dataset_spec, episodes, flags.seed)).expanduser()
    generate(dataset_spec, path, episodes, flags.workers or usable_cores(), flags.seed)
    print(path)
