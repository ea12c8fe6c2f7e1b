"""Make a dataset with OGBench's scripted policies. The same command again goes on where it stopped.

cta generate --env_name=scene-play-v0 --dataset_episodes=1000
cta generate --env_name=cube-octuple-play-v0 --dataset_shards=100
"""

import dataclasses
from pathlib import Path

from cta.options import DataOptions, option
from utils.data.catalog import lookup
from utils.errors import UserError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(DataOptions):
    out: Path | None = option(
        None, 'the .npz or the folder of shards to write (default: where --dataset=generated looks)'
    )
    seed: int = option(0, 'the seed of the data; --dataset=generated uses 0', 0)


def run(flags: Flags) -> None:
    from utils.generation.generate import default_episodes, generate, generate_shards, generated_path, shards_folder
    from utils.workers import usable_cores

    if not flags.env_name:
        raise UserError('Name a dataset, as in --env_name=scene-play-v0.')
    dataset_spec = lookup(flags.env_name)
    episodes = flags.dataset_episodes or default_episodes(dataset_spec, flags.dataset_shards)
    usual = generated_path(flags.dataset_dir, dataset_spec, episodes, flags.seed)
    path = (flags.out or (shards_folder(usual) if flags.dataset_shards else usual)).expanduser()
    workers = flags.workers or usable_cores()
    if flags.dataset_shards:
        generate_shards(dataset_spec, path, flags.dataset_shards, episodes, workers, flags.seed)
    else:
        generate(dataset_spec, path, episodes, workers, flags.seed)
    print(path)
