"""A CSV file as users save it: its rows, whatever the separator, and the table of numbers that lies in them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from edge_pad._base import EdgePadError

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
LINE_CHARACTERS = 1 << 20  # a line may have this many,
CHARACTERS_PER_VALUE = 64  # and this many more for each value that the model takes
LABEL_HEADINGS = {"label", "labels", "class", "class_id", "class_name", "target", "category", "activity", "gesture"}

_SEPARATORS = "\t;|, "
_HEAD_LINES = 200
_ERROR_CELL = re.compile(r"#(N/?\w|[^\sa-z,;]+[!?]|##+)")  # of a spreadsheet: #N/A, #NV, #DIV/0!, #NAME?, #WERT!, ###


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def span(self) -> tuple[int, int]:
        """From the first cell that holds something to the last."""
        filled = [index for index, cell in enumerate(self.cells) if cell]
        return filled[0], filled[-1] + 1

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_comment(self) -> bool:
        """A cell such as #N/A or a class such as #ff0000 also starts with a hash, but has no space after it."""
        return self.cells[0].partition(" ")[0] == "#"


def as_number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def is_error_cell(cell: str) -> bool:
    return _ERROR_CELL.fullmatch(cell) is not None


def heading_key(cell: str) -> str:
    return cell.lstrip("# ").lower().replace(" ", "_")


class CsvFile:
    """`fitness` rates a row that is split at some separator; the separator with the best total is taken."""

    def __init__(self, path: Path, values: int, fitness: Callable[[list[str]], int]) -> None:
        self.path, self._limit, self._room = path, LINE_CHARACTERS + CHARACTERS_PER_VALUE * values, 0
        lines: list[str] = []
        length = 0
        for line in self._lines(each_alone=True):
            lines.append(line)
            length += len(line)
            if len(lines) == _HEAD_LINES or (length > LINE_CHARACTERS and len(lines) > 4):
                break
        self.separator = max(_SEPARATORS, key=lambda mark: sum(fitness(split_line(line, mark)) for line in lines))
        self.head: list[Row] = []  # the first rows, to learn the layout from
        for row in self._rows():
            if row.line > len(lines) and self.head:
                break
            self.head.append(row)

    def _lines(self, each_alone: bool = False) -> Iterator[str]:
        """A quoted cell can span lines, so the limit is on all that was read since `_room` was renewed."""
        try:
            with open(self.path, encoding="utf-8-sig", newline="") as file:
                self._room, count = self._limit, 0
                while line := file.readline(self._room + 1):
                    count += 1
                    if len(line) > self._room:
                        raise EdgePadError(
                            f"{self.path}, line {count}: longer than the limit of {self._limit >> 20} MB for this "
                            "model. Put one sample on each line."
                        )
                    self._room -= 0 if each_alone else len(line)
                    yield line
        except UnicodeDecodeError as error:
            raise EdgePadError(f"{self.path} is not UTF-8 text. Save it again as CSV UTF-8.") from error
        except OSError as error:
            raise EdgePadError(f"Cannot read {self.path}: {error.strerror}.") from error

    def rows_below(self, header: Row | None, first_line: float) -> Iterator[Row]:
        """Without comments, and without the repeats of the header that files have if they were joined."""
        heading = header and header.cells
        return (row for row in self._rows() if row.line >= first_line and row.cells != heading and not row.is_comment)

    def _rows(self) -> Iterator[Row]:
        """Those that hold something."""
        reader = _reader(self._lines(), self.separator)
        try:
            for cells in reader:
                self._room = self._limit
                if any(cells := [cell.strip() for cell in cells]):
                    yield Row(reader.line_num, cells)
        except csv.Error as error:
            raise EdgePadError(f"{self.path}, line {reader.line_num}: cannot be read as CSV: {error}") from error


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_line(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(_reader([line], separator), [])]
    except csv.Error:  # with the wrong separator a long row is one oversized cell
        return [line]


def _count_numbers(cells: list[str]) -> int:
    return sum(as_number(cell) is not None or is_error_cell(cell) for cell in cells)


def _fitness(cells: list[str]) -> int:
    return max(0, 2 * _count_numbers(cells) - sum(map(bool, cells)) + 2)


class Table:
    """It lies below any title and header, between any empty margins. `heading` is None, or has `width` cells."""

    def __init__(self, path: Path, values: int) -> None:
        self.path, self.file = path, CsvFile(path, values, _fitness)
        head = [row for row in self.file.head if not row.is_comment]
        counts = Counter(count for row in head if (count := _count_numbers(row.cells)))
        self._usual = max(counts, key=lambda count: (counts[count], count), default=1)
        start = next((n for n, row in enumerate(head) if self._is_data(row)), len(head))
        if start + 1 < len(head) and self._is_numbered_header(head[start], head[start + 1 :]):
            start += 1
        self._first_line = head[start].line if start < len(head) else math.inf
        spans = Counter(row.span for row in head[start:])
        self._left, right = max(spans, key=lambda span: (spans[span], span[1] - span[0]), default=(0, 0))
        # Of the rows above that are as wide as the table: the one that names a label, else the nearest.
        above = [row for row in head[:start] if 2 * sum(map(bool, row.cells)) >= self._usual and row.span[1] >= right]
        header = max(above[::-1], key=lambda row: bool(LABEL_HEADINGS & {*map(heading_key, row.cells)}), default=None)
        if header is not None:
            self._left, right = min(self._left, header.span[0]), max(right, header.span[1])
        self.width, self._header = right - self._left, header
        self.heading = None if header is None else header.cells[self._left : right]
        # Without a header, an empty column at the edge looks like a margin.
        self.margin = None
        if header is None and start < len(head):
            self.margin = 1 if self._left else right + 1 if len(head[start].cells) > right else None

    def _is_data(self, row: Row) -> bool:
        filled = [cell for cell in row.cells if cell]
        is_note = len(filled) < self._usual and not _count_numbers(filled[:1])  # such as "Sample rate, 100"
        return _count_numbers(filled) >= max(1, self._usual / 2) and not is_note

    def _is_numbered_header(self, row: Row, below: list[Row]) -> bool:
        """pandas numbers its columns from 0, and a spectrum's columns are headed by wavelengths."""
        if any(heading_key(cell) in ("label", "labels", "class") for cell in row.cells):
            return not any(heading_key(cell) in LABEL_HEADINGS for other in below for cell in other.cells)
        numbers = [cell for cell in row.cells if as_number(cell) is not None]
        if numbers not in ([str(n + first) for n in range(len(numbers))] for first in (0, 1)):
            return False
        if any(map(is_error_cell, row.cells)):
            return False
        has_index = not row.cells[0] and bool(below[0].cells[0])
        fractions = any((value := as_number(cell)) is not None and value % 1 for cell in below[0].cells)
        return has_index or len(numbers) >= 8 or (fractions and numbers == row.cells and numbers[:2] == ["0", "1"])

    def column_name(self, column: int) -> str:
        heading = f" ({self.heading[column][:40]!r})" if self.heading and self.heading[column] else ""
        return f"column {self._left + column + 1}{heading}"

    def rows(self) -> Iterator[Row]:
        """The rows of the table, each with `width` cells."""
        right = self._left + self.width
        for row in self.file.rows_below(self._header, self._first_line):
            first, last = row.span
            if first < self._left or last > right or len(row.cells) < right:
                found = max(last, min(len(row.cells), right)) - min(first, self._left)
                raise EdgePadError(f"{self.path}, line {row.line}: {found} values, but other rows have {self.width}.")
            yield Row(row.line, row.cells[self._left : right])
