"""CSV files with one sample to a row, and optionally a label in one more column."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._data.arrays import Spool
from edge_pad._data.labels import Tag
from edge_pad._data.samples import MAX_SAMPLES, Samples

_LABEL_HEADINGS = {"label", "labels", "class", "class_id", "target", "y", "category"}
_LOOK_AHEAD = 200

Row = tuple[int, list[str]]


def _rows(path: Path, delimiter: str) -> Iterator[Row]:
    """Rows that hold something, with their line numbers and without the empty cells at either end."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                filled = [index for index, cell in enumerate(cells) if cell.strip()]
                if filled and not cells[0].startswith("#"):
                    yield reader.line_num, [cell.strip() for cell in cells[filled[0] : filled[-1] + 1]]
    except UnicodeDecodeError as error:
        raise EdgePadError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from error
    except (OSError, csv.Error) as error:
        raise EdgePadError(f"{path} cannot be read as CSV: {error}") from error


def _widest(path: Path, delimiter: str) -> int:
    """The commonest number of cells in the first rows."""
    try:
        widths = Counter(len(cells) for _, cells in islice(_rows(path, delimiter), _LOOK_AHEAD))
    except EdgePadError as error:
        if isinstance(error.__cause__, csv.Error):  # with the wrong separator a long row is one oversized cell
            return 0
        raise
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _label_column(path: Path, heading: list[str] | None, rows: Iterator[Row]) -> int:
    named = [index for index, name in enumerate(heading or []) if name.lower() in _LABEL_HEADINGS]
    named = [index for index in named if heading and heading[index].lower() != "y"] or named
    if len(named) == 1:
        return named[0]
    ends = {(cells[0], cells[-1]) for _, cells in rows}
    first, last = ({_number(pair[end]) for pair in ends} for end in (0, 1))
    # Names beat whole numbers, and a column that never changes is a poor label.
    ranks = [
        3 if None in values else (1 + (len(values) > 1)) * all(v is not None and v.is_integer() for v in values)
        for values in (first, last)
    ]
    if ranks[0] == ranks[1]:
        raise EdgePadError(f"{path} has one column more than the model takes. Add a header that names it 'label'.")
    return 0 if ranks[0] > ranks[1] else -1


def _tag(cell: str) -> Tag:
    number = _number(cell)
    return int(number) if number is not None and number.is_integer() and abs(number) < 1e9 else cell


def from_csv(path: Path, shape: tuple[int, ...]) -> Samples:
    size = math.prod(shape)
    widths = {delimiter: _widest(path, delimiter) for delimiter in "\t;|, "}
    delimiter = next((delimiter for delimiter, width in widths.items() if width in (size, size + 1)), None)
    if delimiter is None:
        found = max(width for delimiter, width in widths.items() if delimiter != " ")
        raise EdgePadError(f"{path} has {found} columns, but the model takes {size} values, plus one for a label.")
    width, heading, start = widths[delimiter], None, 0
    for _, cells in _rows(path, delimiter):  # titles and the header come before the first row of numbers
        numbers = [_number(cell) for cell in cells]
        counting = width > 3 and numbers[1:-1] in (list(range(width - 2)), list(range(1, width - 1)))  # from pandas
        if len(numbers) - numbers.count(None) >= max(1, size // 2) and not (counting and not start):
            break
        heading, start = cells if len(cells) == width else heading, start + 1

    def body() -> Iterator[Row]:
        return (row for row in islice(_rows(path, delimiter), start, None) if row[1] != heading)

    whole_rows = (row for row in body() if len(row[1]) == width)
    column = _label_column(path, heading, whole_rows) if width > size else None
    spool = Spool()
    entries: list[tuple[int, int]] = []
    tags: list[Tag] = []
    for line, cells in body():
        if len(cells) != width:
            raise EdgePadError(f"{path}, line {line}: {len(cells)} values, where the other rows have {width}.")
        if column is not None:
            tags.append(_tag(cells.pop(column)))
        numbers = [_number(cell) for cell in cells]
        if None in numbers:
            raise EdgePadError(f"{path}, line {line}: {cells[numbers.index(None)]!r} is not a number.")
        if delimiter == "," and (unclear := next((c for c in cells if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", c)), None)):
            raise EdgePadError(f"{path}, line {line}: {unclear!r} is ambiguous. Save numbers without grouped digits.")
        with np.errstate(over="ignore"):
            entries.append((line, spool.put(np.array(numbers, np.float32).reshape(shape))))
        if len(entries) > MAX_SAMPLES:
            raise EdgePadError(f"{path} holds more than {MAX_SAMPLES} rows. Give a part of them.")
    return Samples(len(entries), lambda n: spool.get(entries[n][1]), lambda n: f"{path}:{entries[n][0]}", tags or None)
