"""Finding the table of numbers in a CSV file: below any title and header, and between any empty margins."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from edge_pad._base import EdgePadError
from edge_pad._datasets.csv_rows import CsvFile, Row, is_error_cell, number

LABEL_HEADINGS = {"label", "labels", "class", "class_id", "class_name", "target", "category", "activity", "gesture"}


def heading_key(cell: str) -> str:
    return cell.lstrip("# ").lower().replace(" ", "_")


def _values(cells: list[str]) -> int:
    return sum(number(cell) is not None or is_error_cell(cell) for cell in cells)


def _fitness(cells: list[str]) -> int:
    return max(0, 2 * _values(cells) - sum(map(bool, cells)) + 2)


class Table:
    """`heading` has a cell for each of the `width` columns, or is None."""

    def __init__(self, path: Path, values: int) -> None:
        self.path, self.file = path, CsvFile(path, values, _fitness)
        head = [row for row in self.file.head if not row.is_comment]
        counts = Counter(count for row in head if (count := _values(row.cells)))
        self._usual = max(counts, key=lambda count: (counts[count], count), default=1)
        start = next((n for n, row in enumerate(head) if self._is_data(row)), len(head))
        if start + 1 < len(head) and self._is_numbered_header(head[start], head[start + 1 :]):
            start += 1
        self._first_line = head[start].line if start < len(head) else None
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
        is_note = len(filled) < self._usual and not _values(filled[:1])  # such as "Sample rate, 100"
        return _values(filled) >= max(1, self._usual / 2) and not is_note

    def _is_numbered_header(self, row: Row, below: list[Row]) -> bool:
        """pandas numbers its columns from 0, and a spectrum's columns are headed by wavelengths."""
        if any(heading_key(cell) in ("label", "labels", "class") for cell in row.cells):
            return not any(heading_key(cell) in LABEL_HEADINGS for other in below for cell in other.cells)
        numbers = [cell for cell in row.cells if number(cell) is not None]
        if numbers not in ([str(n + first) for n in range(len(numbers))] for first in (0, 1)):
            return False
        if any(map(is_error_cell, row.cells)):
            return False
        has_index = not row.cells[0] and bool(below[0].cells[0])
        fractions = any((value := number(cell)) is not None and value % 1 for cell in below[0].cells)
        return has_index or len(numbers) >= 8 or (fractions and numbers == row.cells and numbers[:2] == ["0", "1"])

    def column_name(self, column: int) -> str:
        heading = f" ({self.heading[column][:40]!r})" if self.heading and self.heading[column] else ""
        return f"column {self._left + column + 1}{heading}"

    def rows(self) -> Iterator[Row]:
        """The rows of the table, each with `width` cells."""
        header, right = self._header and self._header.cells, self._left + self.width
        for row in self.file.rows() if self._first_line else ():
            if row.line >= (self._first_line or 0) and row.cells != header and not row.is_comment:
                first, last = row.span
                if first < self._left or last > right or len(row.cells) < right:
                    found = max(last, min(len(row.cells), right)) - min(first, self._left)
                    raise EdgePadError(
                        f"{self.path}, line {row.line}: {found} values, where the other rows have {self.width}."
                    )
                yield Row(row.line, row.cells[self._left : right])
