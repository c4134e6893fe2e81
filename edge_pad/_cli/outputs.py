"""What holds for every command's outputs: none replaces an input or a file of another kind, and no update is lost."""

import contextlib
from collections.abc import Iterator

from edge_pad._base import Kind, check_outputs, check_replaceable, locked
from edge_pad._cli.parser import Arguments
from edge_pad._format import is_bundle

# A flag's metavar says that it names an output, and of what kind. Any other plain text may name an input.
_KINDS: dict[object, Kind] = {"OUT.pad": "a bundle", "OUT.tflite": "an exported model", "FILE.html": "a report"}


@contextlib.contextmanager
def guarded_outputs(args: Arguments) -> Iterator[None]:
    """Check the outputs before the work begins, and hold their locks until it ends."""
    outputs: list[tuple[str, Kind | None]] = []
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
