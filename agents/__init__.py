"""The registry. An agent is a file, here or anywhere else, with a `get_config()` and one subclass of `Agent`."""

import dataclasses
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agents.parts.authors import AUTHORS_AGENTS
from utils.errors import UserError, unknown

if TYPE_CHECKING:
    from agents.parts.agent import Agent, Spec

FOLDER = Path(__file__).resolve().parent
FIRST_STAGE = 'dual'  # The name under which a first stage is stored.
TABLE1 = (
    *('gcbc', 'qrl', 'crl', 'gcivl', 'gciql', 'hiql'),
    *('crl_dual', 'gcivl_dual', 'gciql_dual', 'hiql_dual', 'hiql_analogy', 'cta'),
)


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob('[!_]*.py'))


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    file: str | None  # For an agent that lives outside this package.
    module: ModuleType

    @property
    def kind(self) -> type['Agent']:
        from agents.parts.agent import Agent

        classes = [x for x in vars(self.module).values() if isinstance(x, type) and issubclass(x, Agent)]
        own = [x for x in classes if x.__module__ == self.module.__name__] or classes
        leaves = [x for x in own if not any(x in other.__mro__[1:] for other in own)]
        if len(leaves) != 1 or not hasattr(self.module, 'get_config'):
            raise UserError(f'{self.module.__file__} must define get_config() and one subclass of Agent.')
        return leaves[0]

    @property
    def original(self) -> ModuleType | None:
        """The file of the built-in agent that this one is, copies or subclasses."""
        name = self.kind.settings_from
        return importlib.import_module(f'agents.{name}') if name in names() else None

    def build(self, config: dict[str, Any], spec: 'Spec') -> 'Agent':
        from ml_collections import FrozenConfigDict

        return self.kind(FrozenConfigDict(config), spec)


def first_stage() -> Entry:
    return Entry(FIRST_STAGE, None, importlib.import_module('agents.parts.first_stage'))


def find(agent: str) -> Entry:
    """`agent` is a name, `agents/NAME.py`, or the path of a file."""
    path = Path(agent).expanduser()
    if path.suffix == '.py' and path.is_file() and path.resolve().parent != FOLDER:
        return Entry(path.stem, str(path.resolve()), _execute(path.resolve()))
    if not path.is_file() and path.parent not in (Path(), Path('agents')):
        raise UserError(f'The agent file {path} does not exist.')
    name = path.name.removesuffix('.py')
    if name not in names():
        if name in AUTHORS_AGENTS:
            analogy = ', or --agent=hiql_analogy in place of use_analogy=True' * (name == 'dualhiql')
            raise UserError(f"The CTA authors' {name} is --agent={AUTHORS_AGENTS[name]} here{analogy}.")
        raise unknown('agent', name, names())
    return Entry(name, None, importlib.import_module(f'agents.{name}'))


def _execute(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f'user_agent_{path.stem}', path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, 'exec'), vars(module))  # Cached bytecode can miss an edit made in a second.
    return module
