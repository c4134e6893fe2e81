"""argparse, made strict about repeated flags and discreet about passwords."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from edge_pad._base import printable
from edge_pad._sources import hide_passwords

_STORED = "_stored"


class Arguments(argparse.Namespace):
    """`vars` gives the values alone."""

    __slots__ = ("given", "stored")

    given: set[str]  # the names of the options that the user set
    stored: list[argparse.Action]  # the arguments among them that take a value


def shown(message: str) -> str:
    return "\n".join(map(printable, hide_passwords(message).splitlines()))


class _StoreOnce(argparse.Action):
    """argparse's own action keeps the last value, and drops the others in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        stored = vars(namespace).setdefault(_STORED, [])
        if self in stored:
            parser.error(f"{flag} is given twice, and one would be ignored. Give it once.")
        stored.append(self)
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def parse(self, words: Sequence[str] | None) -> Arguments:
        args = self.parse_args(words, Arguments())
        args.stored = vars(args).pop(_STORED, [])
        args.given = {flag.dest for flag in args.stored} | {name for name, value in vars(args).items() if value is True}
        return args

    def error(self, message: str) -> NoReturn:
        super().error(shown(message))
