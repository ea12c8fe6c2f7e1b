"""Flags are the fields of an `Options` dataclass. This module parses them, and spells them out again."""

import argparse
import dataclasses
import typing
from collections.abc import Sequence
from typing import Any, NoReturn

from cta.options import Options, TrainOptions, boolean
from utils.errors import UserError, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f'{message[0].upper()}{message[1:]}. See --help.')


def parse[T: Options](kind: type[T], argv: Sequence[str], program: str = 'cta', description: str | None = None) -> T:
    """`--agent.KEY=VALUE` goes to a field named `settings`, where there is one."""
    parser = _Parser(
        program, description=description, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    fields, hints = {field.name: field for field in dataclasses.fields(kind)}, typing.get_type_hints(kind)
    for name, read in kind.readers().items():
        field = fields[name]
        options: dict[str, Any] = {'type': read, 'help': field.metadata['about']}
        if field.metadata['positional']:
            many = '+' if typing.get_origin(hints[name]) else None
            parser.add_argument(name, metavar=name.upper(), nargs=many, **options)
            continue
        if read is boolean:
            options |= {'nargs': '?', 'const': True}
        if field.default not in (None, False):
            options['help'] += f' (default: {field.default})'
        parser.add_argument(f'--{name}', default=field.default, metavar=read.__name__.upper(), **options)
    known, rest = parser.parse_known_args(argv)
    values, settings = vars(known), {}
    while rest:
        name, equals, value = rest.pop(0).partition('=')
        if not name.startswith('-'):
            raise UserError(f'Unexpected argument {name + equals + value!r}. Flags look like --name=value.')
        if 'settings' not in fields or not name.startswith('--agent.'):
            raise unknown('flag', name, (f'--{key}' for key in kind.readers()))
        bare = not equals and (not rest or rest[0].startswith('--'))
        settings[name.removeprefix('--agent.')] = value if equals else 'True' if bare else rest.pop(0)
    return kind(**values, **({'settings': settings} if 'settings' in fields else {}))


def spell(options: TrainOptions) -> list[str]:
    """The flags that `parse` turns into these options."""
    changed = {x: getattr(options, x) for x in options.readers() if getattr(options, x) != getattr(TrainOptions, x)}
    settings = {f'agent.{key}': value for key, value in options.settings.items()}
    first = {'agent': options.agent} | {key: changed[key] for key in changed.keys() & {'env_name'}}
    last = {key: changed.pop(key) for key in changed.keys() & {'seeds'}}
    return [f'--{key}={value}' for key, value in (first | settings | changed | last).items()]
