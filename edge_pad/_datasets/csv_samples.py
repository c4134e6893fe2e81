"""Samples from a CSV file of numbers: one sample to a row, or a recording with one time step to a row."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_pad._base import EdgePadError, dimensions, log
from edge_pad._datasets.csv_files import LABEL_HEADINGS, Row, Table, as_number, heading_key, is_error_cell
from edge_pad._datasets.samples import NAMED_SKIPS, Samples, within_limit
from edge_pad._datasets.spool import Spool
from edge_pad._datasets.tags import Tag
from edge_pad._input import squeezed

_UNNAMED = re.compile(r"|unnamed:_\d+(\.\d+)?|\.\.\.1")  # what pandas and R call the column of row numbers
_INDEX = re.compile(r"index|idx|id|no\.?|row|(sample|row)_?(id|no)|t|(time|timestamp|seconds|millis)(_?\(.*\)|_\w+)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_LOOK_AHEAD = 200

Entry = tuple[str, np.ndarray, Tag | None]  # a sample's name, values and tag


class _Columns(NamedTuple):
    values: list[int]
    label: int | None


def _counts_rows(rows: list[Row], column: int) -> bool:
    numbers = [as_number(row.cells[column]) for row in rows]
    return len(rows) > 1 and numbers in (list(range(len(rows))), list(range(1, len(rows) + 1)))


def _label_rank(rows: Iterable[Row], column: int) -> int:
    """How much a column looks like labels: 3 for names, 2 for whole numbers, 1 for one that never changes, or 0."""
    cells = {row.cells[column] for row in rows}
    numbers = [as_number(cell) for cell in cells if cell and not is_error_cell(cell)]
    are_names = 2 * numbers.count(None) >= max(len(numbers), 1)  # one mistyped value must not make labels of the rest
    return 3 if are_names else min(len(cells), 2) * all(value % 1 == 0 for value in numbers if value)


def _guess_label(table: Table, columns: list[int]) -> int:
    ranks = [_label_rank(table.rows(), columns[end]) for end in (0, -1)]
    if ranks[0] == ranks[1]:
        raise EdgePadError(f"{table.path} has one column too many for the model. Add a header that names it 'label'.")
    return columns[0] if ranks[0] > ranks[1] else columns[-1]


def _columns(table: Table, head: list[Row], wanted: int, may_guess: bool) -> _Columns | None:
    """Which columns hold the `wanted` values, beside an index, a time and a label."""
    keys = [heading_key(cell) for cell in table.heading or []]
    row_numbers = [n for n, key in enumerate(keys[:-1][:3]) if _UNNAMED.fullmatch(key)]
    columns = [n for n in range(table.width) if n not in row_numbers]
    surely = [n for n in columns if keys and keys[n] in ("label", "labels", "class")]
    likely = [n for n in columns if keys and keys[n] in LABEL_HEADINGS and len(columns) > wanted]
    label = next((named[0] for named in (surely, likely) if len(named) == 1), None)
    columns = [n for n in columns if n != label]
    for column in list(columns):  # while the label is unknown, only at the start: a later "t" may be a temperature
        is_index = keys and _INDEX.fullmatch(keys[column]) and (label is not None or column == columns[0])
        if is_index and len(columns) > wanted:
            columns.remove(column)
    is_long = len(columns) > wanted + (label is None) or len(head) > 50  # a few labels can count up too
    if len(columns) > wanted and is_long and _counts_rows(head, columns[0]):
        del columns[0]
    if len(columns) == wanted + 1 and label is None and may_guess:
        named_y = [n for n in (columns[0], columns[-1]) if keys and keys[n] == "y"]
        label = named_y[0] if len(named_y) == 1 else _guess_label(table, columns)
        columns.remove(label)
    return _Columns(columns, label) if len(columns) == wanted else None


def _check_not_empty(table: Table, head: list[Row]) -> None:
    for column in range(table.width):
        if not any(row.cells[column] for row in head) and not any(row.cells[column] for row in table.rows()):
            raise EdgePadError(f"{table.path}: {table.column_name(column)} is empty. Fill it in, or remove it.")


def _check_margin(table: Table, head: list[Row], columns: _Columns) -> None:
    """With an empty column at the edge of a table that has no header, the label would be taken for a value."""
    if table.margin is None or columns.label is not None or len(columns.values) < 2:
        return
    ranks = [_label_rank(head, columns.values[end]) for end in (0, -1)]
    fractions = any((as_number(row.cells[n]) or 0) % 1 for row in head for n in columns.values)
    if max(ranks) == 3 or (fractions and sorted(ranks) == [0, 2] and len(head) > 2):
        raise EdgePadError(
            f"{table.path}: column {table.margin} is empty, and without it a column of labels would count as values. "
            "Fill it in, or remove it."
        )


def _tag(table: Table, row: Row, column: int | None) -> Tag | None:
    if column is None:
        return None
    cell, value = row.cells[column], as_number(row.cells[column])
    if not cell or is_error_cell(cell) or cell in ("nan", "NaN"):
        raise EdgePadError(f"{table.path}, line {row.line}: {cell!r} is no label, in {table.column_name(column)}.")
    return int(value) if value is not None and value.is_integer() and abs(value) < 1e9 else cell


def _values(table: Table, row: Row, columns: list[int]) -> np.ndarray:
    cells = [row.cells[column] for column in columns]
    numbers, place = [as_number(cell) for cell in cells], f"{table.path}, line {row.line}"
    if None in numbers:
        at = numbers.index(None)
        fault = f"{cells[at][:40]!r} is not a number" if cells[at] else "a value is missing"
        raise EdgePadError(f"{place}: {fault}, in {table.column_name(columns[at])}.")
    if table.file.separator == "," and (unclear := next(filter(_GROUPED.fullmatch, cells), None)):
        raise EdgePadError(f"{place}: {unclear!r} is ambiguous. Save numbers without grouped digits.")
    with np.errstate(over="ignore"):
        return np.array(numbers, np.float32)


def _recordings(table: Table, columns: _Columns, shape: tuple[int, ...], transposed: bool) -> Iterator[Entry]:
    """Consecutive rows make up a sample. A file may hold several, one after the other."""
    steps, rows, count = math.prod(shape) // len(columns.values), table.rows(), 0
    while block := list(islice(rows, steps)):
        if len(block) < steps:
            raise EdgePadError(
                f"{table.path} has {count * steps + len(block)} rows of {len(columns.values)} values, but the model "
                f"takes {dimensions(shape)}: {steps} such rows. Cut each recording to that length."
            )
        values = np.array([_values(table, row, columns.values) for row in block])
        tags = {_tag(table, row, columns.label) for row in block}
        if len(tags) > 1:
            raise EdgePadError(f"{table.path}, lines {block[0].line} to {block[-1].line}: a sample has several labels.")
        name = f"{table.path}:{block[0].line}" if count else str(table.path)
        yield name, (values.T if transposed else values).ravel(), tags.pop()
        count += 1
    if count > 1:
        log.info(f"{table.path}: read as {count} recordings of {steps} rows each.")


def _recording_widths(table: Table, shape: tuple[int, ...]) -> Iterator[tuple[int, bool]]:
    """The numbers of values to a row that a recording may have, and whether it then lies transposed."""
    sizes = squeezed(shape)
    if len(sizes) == 2:
        yield from ((sizes[1], False), (sizes[0], True))
    elif len(sizes) == 1:  # a flattened recording, whose length alone tells how wide it was
        steps = sum(1 for _ in islice(table.rows(), sizes[0] + 1))
        if sizes[0] % steps == 0:
            yield sizes[0] // steps, False


def _read_csv(path: Path, shape: tuple[int, ...]) -> Iterator[Entry]:
    size = math.prod(shape)
    table = Table(path, size)
    head = list(islice(table.rows(), max(2, min(_LOOK_AHEAD, 2_000_000 // size))))
    if head:
        _check_not_empty(table, head)
        if columns := _columns(table, head, size, may_guess=True):
            _check_margin(table, head, columns)
            for row in table.rows():
                yield f"{path}:{row.line}", _values(table, row, columns.values), _tag(table, row, columns.label)
            return
        for width, transposed in _recording_widths(table, shape):
            if columns := _columns(table, head, width, may_guess=False):
                yield from _recordings(table, columns, shape, transposed)
                return
    empty = f" Column {table.margin} is empty." if table.margin and table.width < size else ""
    beside = " An index and a label do not count as values." if table.width in (size, size + 1) else ""
    raise EdgePadError(
        f"{path} has {table.width} columns, but the model takes {size} values, plus one for a label.{empty}{beside}"
    )


def from_csv(paths: Sequence[str], shape: tuple[int, ...], file_tags: Sequence[Tag] | None = None) -> Samples:
    """The samples of these files, kept out of memory. A file gives all of its samples or, if it is faulty, none."""
    spool, kept, problems = Spool(), list[tuple[str, int, Tag | None]](), []
    for index, path in enumerate(paths):
        entries = within_limit(_read_csv(Path(path), shape), path)
        try:
            kept += [(name, spool.put(row), file_tags[index] if file_tags else tag) for name, row, tag in entries]
        except EdgePadError as error:
            if len(paths) == 1 or "temporary file" in str(error):
                raise
            problems.append(error)
    if 2 * len(problems) > len(paths):
        raise EdgePadError(f"{len(problems)} of the {len(paths)} files cannot be used. {problems[0]}")
    for problem in problems[:NAMED_SKIPS]:
        log.warning(f"Skipped: {problem}")
    if len(problems) > 1:
        log.warning(f"Skipped {len(problems)} unreadable files in all.")
    tags = [tag for _, _, tag in kept if tag is not None]
    labelled = 0 < len(tags) == len(kept)
    return Samples(len(kept), lambda at: spool.get(kept[at][1]), lambda at: kept[at][0], tags if labelled else None)
