"""The datasets that have a name, and what each name says."""

import dataclasses
import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from utils.errors import UserError, unknown

TABLE1 = tuple(
    f'{environment}-play-v0'
    for environment in (
        *('scene', 'cube-single', 'cube-double', 'cube-triple'),
        *('puzzle-3x3', 'puzzle-4x4', 'puzzle-4x5', 'puzzle-4x6'),
    )
)
ARM = 19  # In the manipulation environments, a state starts with this many columns for the arm.
CUBES = {'single': 1, 'double': 2, 'triple': 3, 'quadruple': 4, 'octuple': 8}
STATE_SIZES = {'pointmaze': 2, 'antmaze': 29, 'humanoidmaze': 69, 'antsoccer': 42, 'scene': 40, 'switches': 6}
LARGE = {  # OGBench's datasets of 100M transitions, and how many shards each has.
    **{f'cube-{size}-play-v0': 100 for size in ('double', 'triple', 'quadruple', 'octuple')},
    **{f'puzzle-{size}-play-v0': 100 for size in ('3x3', '4x4', '4x5', '4x6')},
    **{'scene-play-v0': 100, 'cube-quadruple-noisy-v0': 100, 'humanoidmaze-giant-navigate-v0': 25},
}


@dataclasses.dataclass(frozen=True)
class DatasetSpec:
    """One dataset: `visual-cube-double-play-v0` is family `cube`, size `double`, kind `play`, visual."""

    family: str
    size: str
    kind: str
    visual: bool = False

    @property
    def environment(self) -> str:
        return '-'.join(filter(None, ('visual' * self.visual, self.family, self.size)))

    @property
    def name(self) -> str:
        return f'{self.environment}-{self.kind}-v0'

    @property
    def env_id(self) -> str:
        """The Gymnasium id, with the module that registers it."""
        return f'{"ogbench" if self.official else f"utils.worlds.{self.family}"}:{self.environment}-v0'

    @property
    def official(self) -> bool:
        """Whether it is one of OGBench's. The others can only be generated."""
        return self.family != 'switches'

    @property
    def large_name(self) -> str:
        """The name of the folder of shards, for a dataset that OGBench also has with 100M transitions."""
        return f'{self.environment}-{self.kind}-100m-v0'

    @property
    def official_shards(self) -> int:
        return LARGE.get(self.name, 0)

    @property
    def manipulation(self) -> bool:
        return self.family in ('cube', 'scene', 'puzzle')

    @property
    def uses_mujoco(self) -> bool:
        return self.family not in ('powderworld', 'switches')

    @property
    def discrete(self) -> bool:
        return self.family == 'powderworld'

    @property
    def pixels(self) -> bool:
        return self.visual or self.discrete

    @property
    def observation_size(self) -> int:
        """The number of columns in a state. Images have none."""
        if self.family == 'cube':
            return ARM + 9 * CUBES[self.size]
        if self.family == 'puzzle':
            return ARM + 4 * math.prod(map(int, self.size.split('x')))
        return STATE_SIZES[self.family]

    @property
    def oracle_columns(self) -> tuple[int, ...]:
        """The columns of a state that equal OGBench's oracle goal representation, in its order."""
        if self.family == 'cube':
            return tuple(ARM + 9 * cube + axis for cube in range(CUBES[self.size]) for axis in range(3))
        if self.family == 'puzzle':
            return tuple(range(ARM + 1, self.observation_size, 4))
        return {'scene': (19, 20, 21, 29, 33, 36, 38), 'antsoccer': (15, 16)}.get(self.family, (0, 1))

    @property
    def can_generate(self) -> bool:
        """Ants and humanoids need expert policies that the ogbench package does not ship."""
        return self.family not in ('antmaze', 'humanoidmaze', 'antsoccer')

    @property
    def episodes(self) -> int:
        """Training episodes in the official dataset, for one that can be generated."""
        if self.family == 'pointmaze':
            return 5000 if self.kind == 'stitch' else 500 if self.size == 'giant' else 1000
        larger = {'triple': 3000, '4x5': 3000, 'medium': 3000, 'quadruple': 5000, '4x6': 5000, 'hard': 5000}
        return larger.get(self.size, 1000)

    @property
    def episode_rows(self) -> int:
        return 201 if self.kind == 'stitch' or not self.official else 2001 if self.size == 'giant' else 1001


_MAZES = ('medium', 'large', 'giant', 'teleport')
_GROUPS = (  # Each holds a family, its sizes, its kinds, and whether it has visual variants.
    ('pointmaze', _MAZES, ('navigate', 'stitch'), False),
    ('antmaze', _MAZES, ('navigate', 'stitch'), True),
    ('antmaze', ('medium', 'large', 'teleport'), ('explore',), True),
    ('humanoidmaze', _MAZES[:3], ('navigate', 'stitch'), True),
    ('antsoccer', ('arena', 'medium'), ('navigate', 'stitch'), False),
    ('cube', ('single', 'double', 'triple', 'quadruple'), ('play', 'noisy'), True),
    ('cube', ('octuple',), ('play',), False),
    ('scene', ('',), ('play', 'noisy'), True),
    ('puzzle', ('3x3', '4x4', '4x5', '4x6'), ('play', 'noisy'), True),
    ('powderworld', ('easy', 'medium', 'hard'), ('play',), False),
    ('switches', ('',), ('play',), False),
)
DATASETS = {
    dataset_spec.name: dataset_spec
    for family, sizes, kinds, has_visual in _GROUPS
    for dataset_spec in itertools.starmap(
        DatasetSpec, itertools.product([family], sizes, kinds, (False, True)[: 1 + has_visual])
    )
}


def identify(file: Path, provenance: Mapping[str, Any]) -> DatasetSpec | None:
    """The dataset that a file is, is a shard of, or was cut from, as its own note or its official name says."""
    noted = provenance.get('generated') or provenance.get('ooc', {}).get('env_name')
    return DATASETS.get(noted or re.sub(r'(-\d+)?(-val)?$', '', file.stem))


def plain_name(name: str) -> str:
    """The dataset behind a name with OGBench's `oraclerep`. The two have the same data, and differ in their goals."""
    return name.replace('-oraclerep-v0', '-v0')


def lookup(name: str) -> DatasetSpec:
    if name in DATASETS:
        return DATASETS[name]
    for spec in DATASETS.values():
        if spec.official_shards and name == spec.large_name:
            raise UserError(f'For {name}, pass --env_name={spec.name} --dataset_shards={spec.official_shards}.')
    words = name.split('-')
    for variant, reason in (('singletask', 'has rewards and no goals'), ('oraclerep', 'gives privileged goals')):
        if variant in words:
            plain = '-'.join([*words[: words.index(variant)], 'v0'])
            raise UserError(f'{name} {reason}. Use its goal-conditioned variant: --env_name={lookup(plain).name}')
    raise unknown('environment', name, DATASETS)
