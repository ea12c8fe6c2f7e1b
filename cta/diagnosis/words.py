"""Counts and lists in words."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f'{count} {noun}{"s" * (count != 1)}'


def joined(parts: Iterable[object], conjunction: str = 'and') -> str:
    *others, last = [*map(str, parts)] or ['']
    return f'{", ".join(others)} {conjunction} {last}' if others else last
