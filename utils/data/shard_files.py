"""Which files make up a folder of shards, in which order, and whether any is missing."""

import json
import re
from pathlib import Path

from utils.data.catalog import DATASETS
from utils.errors import UserError
from utils.files import write_text

MANIFEST = 'shards.json'  # It says how many shards there should be, so that a missing last one is noticed.
HELD_OUT = re.compile(r'(?<![a-z])(val|valid|validation|test|eval)(?![a-z])', re.IGNORECASE)


def holds_shards(path: Path) -> bool:
    return path.is_dir() and (bool(archives(path)) or (path / MANIFEST).exists())


def archives(folder: Path) -> list[Path]:
    """The folder's `.npz` files that are not hidden. Numbers in their names are ordered by value."""

    def order(path: Path) -> list[str]:
        return [part.zfill(32) if part.isdecimal() else part for part in re.split(r'(\d+)', path.name)]

    return sorted((path for path in sorted(folder.glob('*.npz')) if not path.name.startswith('.')), key=order)


def training_files(folder: Path) -> list[Path]:
    return [path for path in archives(folder) if not path.stem.endswith('-val')]


def numbered(folder: Path, prefix: str, count: int) -> list[Path]:
    """Shards named as OGBench's are."""
    return [folder / f'{prefix}-{number:03}.npz' for number in range(count)]


def declare(folder: Path, count: int) -> None:
    write_text(folder / MANIFEST, json.dumps({'shards': max(count, _declared(folder))}) + '\n')


def shard_files(folder: Path, count: int | None = None) -> list[Path]:
    """The training files, or the first `count` of them."""
    present, declared = archives(folder), _declared(folder)
    files = set(training_files(folder))
    if 0 < len(held_out := sorted(path for path in files if HELD_OUT.search(path.stem))) < len(files):
        raise UserError(
            f'{held_out[0]} looks like held-out data, but would be trained on as a shard. Move it, or rename it: the '
            'validation file of NAME.npz is NAME-val.npz.'
        )
    implied = [path.with_stem(path.stem.removesuffix('-val')) for path in present]
    expected = _with_gaps_filled(list(dict.fromkeys(implied)), declared)
    if count and count > max(len(expected), declared):
        raise UserError(f'--dataset_shards={count}, but {folder} has only {len(files)}.')
    if missing := [path for path in expected[:count] if path not in files]:
        more = f' and {len(missing) - 1:,} more' * (len(missing) > 1)
        before = expected.index(missing[0])
        instead = f', or pass --dataset_shards={before} to train on those before it' * bool(before)
        raise UserError(f'{folder} lacks the shard {missing[0].name}{more}. Complete the folder{instead}.')
    if len(expected) < (count or declared):
        raise UserError(f'{folder} should hold {declared:,} shards, and has {len(expected):,}. Complete the folder.')
    return expected[:count]


def _declared(folder: Path) -> int:
    """How many shards the manifest or the folder's official name promises, or else 0."""
    if not (folder / MANIFEST).exists():
        return next((spec.official_shards for spec in DATASETS.values() if spec.large_name == folder.name), 0)
    try:
        count = json.loads((folder / MANIFEST).read_bytes())['shards']
    except (ValueError, KeyError, TypeError):
        count = None
    if not isinstance(count, int) or not 0 < count <= 10**6:
        raise UserError(f'{folder / MANIFEST} must give the number of shards, as in {{"shards": 10}}.')
    return count


def _with_gaps_filled(files: list[Path], declared: int) -> list[Path]:
    """Names that count up from 0 or 1 should have no gap. Sparse numbers, such as dates, are not a count."""
    names = [match for path in files if (match := re.fullmatch(r'(.*?)(\d+)', path.stem))]
    by_number = {int(name[2]): path for name, path in zip(names, files, strict=False)}
    if len(by_number) != len(files) or len({name[1] for name in names}) != 1:
        return files
    if max(by_number) > max(2 * len(files) + 1, declared):
        return files
    width = min(len(name[2]) for name in names)
    first = 0 if 0 in by_number or (declared and width > 1 and declared not in by_number) else 1
    numbers = range(first, max(max(by_number) + 1, first + declared))
    return [by_number.get(n, files[0].with_stem(f'{names[0][1]}{n:0{width}}')) for n in numbers]
