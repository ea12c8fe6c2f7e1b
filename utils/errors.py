"""Failures that get one short message and no traceback."""

import difflib
from collections.abc import Iterable


class Brief(Exception):
    """Its message says all there is to say."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of a traceback."""
        return [f'{type(self).__name__}: {self}']


class UserError(Brief):
    """A failure that the user can fix. Its message names the cause and the fix."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """The error for a misspelt name, with the nearest valid one."""
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0)
    return UserError(f'Unknown {kind} {name!r}.' + (f' Did you mean {nearest[0]!r}?' if nearest else ''))
