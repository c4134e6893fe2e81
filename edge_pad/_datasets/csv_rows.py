"""The rows of a CSV file, whatever its separator, within a limit on their length."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from edge_pad._base import EdgePadError

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
LINE_CHARACTERS = 1 << 20  # a line may have this many,
CHARACTERS_PER_VALUE = 64  # and this many more for each value that the model takes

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

    @property
    def is_comment(self) -> bool:
        """A cell such as #N/A or a class such as #ff0000 also starts with a hash, but has no space after it."""
        return self.cells[0].partition(" ")[0] == "#"


def number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def is_error_cell(cell: str) -> bool:
    return _ERROR_CELL.fullmatch(cell) is not None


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
        self.separator = max(_SEPARATORS, key=lambda mark: sum(fitness(_cells(line, mark)) for line in lines))
        self.head: list[Row] = []  # the first rows, to learn the layout from
        for row in self.rows():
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

    def rows(self) -> Iterator[Row]:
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


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(_reader([line], separator), [])]
    except csv.Error:  # with the wrong separator a long row is one oversized cell
        return []
