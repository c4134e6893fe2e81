"""argparse, made strict about repeated flags and discreet about passwords."""

import argparse
from typing import Any, NoReturn

from edge_pad._base import printable
from edge_pad._sources import hide_passwords

_GIVEN = "_given"


def shown(message: str) -> str:
    return "\n".join(map(printable, hide_passwords(message).splitlines()))


class _StoreOnce(argparse.Action):
    """argparse's own action keeps the last value, and drops the others in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault(_GIVEN, [])
        if self in given:
            parser.error(f"{flag} is given twice, and one would be ignored. Give it once.")
        given.append(self)
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        super().error(shown(message))


def take_given(args: argparse.Namespace) -> list[argparse.Action]:
    """The arguments that the user gave a value, which `args` then forgets."""
    return vars(args).pop(_GIVEN, [])
