"""The code that defines a run. Changed code is another experiment, but a comment or an upgrade of CTA is no change.

`shipped.json` holds the hashes of this release's own files, which count only once a user has edited them.
`python -m cta.experiments.code` writes it again.
"""

import ast
import dataclasses
import datetime
import functools
import hashlib
import importlib.machinery
import importlib.util
import json
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from agents import FOLDER, Entry
from utils.data.catalog import DATASETS
from utils.errors import UserError

ROOT, SHIPPED = FOLDER.parent, Path(__file__).with_name('shipped.json')
TRAINING = ('utils/data/sampler.py', 'utils/training/learner.py')  # Every agent's weights depend on these too.
TRACKED = ('agents/**/*.py', 'utils/worlds/*.py', *TRAINING)
STDLIB = Path(sysconfig.get_path('stdlib')).resolve()
_imported: dict[Path, str] = {}  # The hash of each file when this process was first seen to have imported it.


@dataclasses.dataclass(frozen=True)
class Code:
    hashes: dict[str, str]  # Under `agent` and `environment`. One is absent where all of its code is as shipped.
    files: list[Path]  # Those that the hashes cover.
    edits_ours: bool  # Whether one of them is a shipped file.

    def made(self, flags: Mapping[str, Any]) -> bool:
        """Whether this is the code of the run with these flags. For format 1, no file may be newer than the run."""
        if 'code' in flags:
            return bool(flags['code'] == self.hashes)
        created = datetime.datetime.fromisoformat(flags['created']).timestamp()
        return not self.edits_ours and all(int(path.stat().st_mtime) <= created for path in self.files)


def code_of(agent: Entry, env_name: str | None = None) -> Code:
    """The agent's file and the environment's module, each with the files that it imports, libraries aside."""
    shipped = {ROOT / name: digest for name, digest in json.loads(SHIPPED.read_bytes()).items()}
    env_id = DATASETS[env_name].env_id if env_name in DATASETS else env_name or ''
    module, own_file = env_id.rpartition(':')[0], Path(agent.module.__file__ or '').resolve()
    roots = {
        'agent': [(own_file, agent.module.__package__ or ''), *((ROOT / name, '') for name in TRAINING)],
        'environment': [] if module == 'ogbench' else [x for x in _locate(module) if x[1] != 'utils'],
    }
    reached = {part: _closure(files) for part, files in roots.items()}
    found = {part: {path: x for path, x in files.items() if shipped.get(path) != x} for part, files in reached.items()}
    loaded = {vars(x).get('__file__') for x in sys.modules.copy().values() if type(x) is ModuleType} - {agent.file}
    for path, digest in reached['agent'].items():
        if str(path) in loaded and _imported.setdefault(path, digest) != digest:
            raise UserError(f'{path} has been edited since Python imported it. Restart Python to use the new code.')
    files = sorted({path for part in found.values() for path in part})
    hashes = {name: _hash(' '.join(sorted(part.values()))) for name, part in found.items() if part}
    return Code(hashes, files, any(path in shipped for path in files))


def shipped_hashes() -> dict[str, str]:
    paths = sorted(path for pattern in TRACKED for path in ROOT.glob(pattern))
    return {path.relative_to(ROOT).as_posix(): _read(path)[0] for path in paths}


def _closure(roots: Iterable[tuple[Path, str]]) -> dict[Path, str]:
    """The hash of each file that is reached. A file comes with the package that its relative imports start from."""
    todo, hashes = list(roots), dict[Path, str]()
    own_packages = {package.partition('.')[0] for _, package in todo if package}
    while todo:
        path, package = todo.pop()
        if path not in hashes:
            hashes[path], imports = _read(path)
            names = (importlib.util.resolve_name(x, package) for x in imports if package or not x.startswith('.'))
            todo += [found for name in names for found in _locate(name) if _defines_a_run(*found, own_packages)]
    return hashes


def _defines_a_run(path: Path, package: str, own_packages: set[str]) -> bool:
    top = package.partition('.')[0]
    if top in ('agents', 'cta', 'utils'):
        return package.startswith(('agents', 'utils.worlds'))
    installed = path.is_relative_to(STDLIB) or not {'site-packages', 'dist-packages'}.isdisjoint(path.parts)
    return not installed or top in own_packages


def _locate(name: str) -> Iterator[tuple[Path, str]]:
    """The source files that importing `name` runs, each with its package. It imports nothing."""
    top, *rest = name.split('.')
    try:
        spec = importlib.util.find_spec(top) if top else None
    except ValueError:  # A module such as `__main__` has no spec.
        return
    while spec:
        if spec.origin and spec.origin.endswith('.py'):
            yield Path(spec.origin).resolve(), spec.parent or ''
        inside = spec.submodule_search_locations
        spec = (
            importlib.machinery.PathFinder.find_spec(f'{spec.name}.{rest.pop(0)}', inside) if rest and inside else None
        )


def _read(path: Path) -> tuple[str, tuple[str, ...]]:
    return _parse(path.read_bytes(), str(path))


@functools.cache
def _parse(source: bytes, filename: str) -> tuple[str, tuple[str, ...]]:
    """A hash that leaves out comments, docstrings and layout, and the names of what the source imports."""
    tree, names = ast.parse(source, filename), []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                names += ['.' * node.level + '.'.join(filter(None, (node.module, x.name))) for x in node.names]
            case ast.Constant(str(text)) if re.fullmatch(r'\w[\w.]*:\w+', text):  # A Gymnasium entry point.
                names.append(text.partition(':')[0])
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node) is not None:
                del node.body[0]
    return _hash(ast.unparse(tree)), tuple(names)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


if __name__ == '__main__':
    SHIPPED.write_text(json.dumps(shipped_hashes(), indent=2) + '\n')
