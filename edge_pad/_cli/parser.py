"""argparse, made strict about repeated flags and about outputs that would lose a file, and quiet about passwords."""

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from edge_pad._base import FileKind, check_outputs, check_replaceable, locked, printable
from edge_pad._format import is_bundle
from edge_pad._sources import hide_passwords

_STORED = "_stored"
# A flag's metavar says that it names an output, and of what kind. Any other plain text may name an input.
_KINDS: dict[object, FileKind] = {"OUT.pad": "a bundle", "OUT.tflite": "an exported model", "FILE.html": "a report"}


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


@contextlib.contextmanager
def guarded_outputs(args: Arguments) -> Iterator[None]:
    """Before the work begins, refuse outputs that would replace an input or another kind of file. Lock the others."""
    outputs: list[tuple[str, FileKind | None]] = []
    inputs: list[str] = []
    for flag in args.stored:
        value = getattr(args, flag.dest)
        if value and (flag.metavar in _KINDS or flag.dest == "state"):
            outputs.append((value, _KINDS.get(flag.metavar)))
        elif value and flag.type is None and flag.choices is None and flag.metavar != "DIR":
            inputs += value if isinstance(value, list) else [value]
    check_outputs([path for path, _ in outputs], [])
    with contextlib.ExitStack() as locks:
        for path, kind in outputs:
            rewrites = kind == "a bundle" and is_bundle(path)
            check_outputs([path], [] if rewrites else inputs)
            check_replaceable(path, kind)
            if kind == "a bundle":
                locks.enter_context(locked(path))
        yield
