"""Pieces of text for people."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice


def printable(text: str) -> str:
    """Labels and file names are the user's text; none of it may steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def to_json(value: object) -> str:
    """JSON has no infinity and no NaN, so they become null."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left, the others to the right. Without rows there is no table."""
    if not rows:
        return ""
    cells = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells)


def fact_lines(facts: Mapping[str, str]) -> str:
    """A line for each fact, after its title."""
    return "\n".join(printable(f"{title:<10}{text}") for title, text in facts.items())


def dimensions(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def some(names: Iterable[object], limit: int = 6) -> str:
    """The first few names, for a message."""
    shown = [repr(name if len(name) <= 40 else f"{name[:37]}...") for name in map(str, islice(names, limit + 1))]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
