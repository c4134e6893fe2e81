"""A CSV file that lists the samples' files and their labels, as Kaggle and Roboflow write it."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edge_pad._base import EdgePadError, log, some
from edge_pad._datasets.csv_files import LABEL_HEADINGS, CsvFile, Row, as_number, heading_key, is_error_cell
from edge_pad._datasets.samples import SAMPLE_SUFFIXES, Samples, within_limit
from edge_pad._datasets.tags import Tag, single_tags
from edge_pad._sources import entries, walk

_NAME_HEADING = re.compile(r"(image|img|file|picture|photo)?_?(id|name|path|code)?s?")
_LABEL_HEADING = re.compile(r"(label|class|category|target)_?(name|id)?|breed|species|diagnosis|y")


def _is_file_name(cell: str) -> bool:
    return cell.lower().endswith(SAMPLE_SUFFIXES)


def _fitness(cells: list[str]) -> int:
    """Commas and the like outweigh spaces, which names hold too."""
    if len(cells) < 2:
        return 0
    return 1 + any(map(_is_file_name, cells)) + all(not re.search(r"[,;\t|]", cell) for cell in cells)


class _Files:
    """Finds a file by its path or name, with or without its suffix. A name that two files share finds none."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._by_tail: dict[str, str | None] = {}
        for path in paths:
            parts = os.path.abspath(path).lower().split(os.sep)
            tails = ["/".join(parts[-count:]) for count in (1, 2, 3)]
            for key in {*tails, *(os.path.splitext(tail)[0] for tail in tails)}:
                self._by_tail[key] = None if key in self._by_tail else path

    def find(self, name: str) -> str | None:
        parts = name.lower().replace("\\", "/").split("/")
        return next(filter(None, (self._by_tail.get("/".join(parts[-count:])) for count in (3, 2, 1))), None)


class _Listing(NamedTuple):
    file: CsvFile
    header: Row | None
    first_line: int
    column: int  # of the files' names

    def rows(self) -> list[Row]:
        return list(within_limit(self.file.rows_below(self.header, self.first_line), self.file.path))


def _open_listing(path: Path, values: int = 0) -> _Listing | None:
    """None unless a column holds file names, or is headed like one, since Kaggle often leaves the suffix out."""
    file = CsvFile(path, values, _fitness)
    head = file.head
    for column in range(min(8, max((len(row.cells) for row in head), default=0))):
        named = [n for n, row in enumerate(head) if _is_file_name(row.cell(column))]
        if named and 2 * len(named) >= len(head) - named[0] and (len(named) > 1 or len(head) < 4):
            above = head[named[0] - 1] if named[0] else None
            header = above if above and above.span[1] >= head[named[0]].span[1] else None
            return _Listing(file, header, head[named[0]].line, column)
    start = next((n for n, row in enumerate(head) if sum(map(bool, row.cells)) > 1), len(head))
    if start + 1 < len(head):
        for column, cell in enumerate(head[start].cells[:3]):
            if cell and _NAME_HEADING.fullmatch(heading_key(cell)):
                return _Listing(file, head[start], head[start + 1].line, column)
    return None


def _tag(cell: str) -> Tag:
    value = as_number(cell)
    return str(int(value)) if "." in cell and value is not None and value.is_integer() else cell


def _labels(listing: _Listing, rows: list[Row]) -> tuple[list[list[Tag]] | None, list[str]]:
    """Each row's labels, and the order of the classes where each has a column."""
    heading = listing.header.cells if listing.header else []
    width = max(len(heading), *(row.span[1] for row in rows))
    others = [n for n in range(width) if n != listing.column and any(row.cell(n) for row in rows)]
    others = [n for n in others if not heading or (n < len(heading) and heading[n])]  # not pandas's index
    keys = {n: heading_key(heading[n]) for n in others if heading}
    named = [n for n, key in keys.items() if key in LABEL_HEADINGS or _LABEL_HEADING.fullmatch(key)]
    marks = [n for n in keys if all(as_number(row.cell(n)) in (0, 1) for row in rows)]
    if len(marks) > 1 and set(named) <= set(marks):
        marks = [n for n in marks if keys[n] != "unlabeled"]  # Roboflow's column for pictures without a class
        marked: list[list[Tag]] = [[heading[n] for n in marks if as_number(row.cells[n])] for row in rows]
        return marked, [heading[n] for n in marks]
    if not others:
        return None, []
    if len(others) > 1 and not named:
        raise EdgePadError(f"{listing.file.path} has several columns beside the files' names. Head one 'label'.")
    with_names = [n for n in named if as_number(rows[0].cell(n)) is None]  # they are preferred to class numbers
    column = (with_names or named or others)[0]
    for row in rows:
        if is_error_cell(row.cell(column)):
            raise EdgePadError(f"{listing.file.path}, line {row.line}: {row.cell(column)!r} is no label.")
    return [[_tag(cell)] if (cell := row.cell(column)) else [] for row in rows], []


def _samples(listing: _Listing, find: Callable[[str], str | None]) -> Samples:
    rows = listing.rows()
    labels, order = _labels(listing, rows)
    by_file: dict[str, set[Tag]] = {}
    for row, own in zip(rows, labels or [[]] * len(rows), strict=True):
        if not row.cell(listing.column):
            raise EdgePadError(f"{listing.file.path}, line {row.line}: the file's name is missing.")
        if path := find(row.cells[listing.column]):
            by_file.setdefault(path, set()).update(own)
    paths = [path for path, own in by_file.items() if own or not labels]
    if unlabelled := [path for path, own in by_file.items() if labels and not own]:
        log.warning(f"Left out {len(unlabelled)} files without a label in {listing.file.path}: {some(unlabelled, 2)}")
    marks = [next(iter(by_file[path])) if len(by_file[path]) == 1 else None for path in paths]
    tags = single_tags(marks, paths.__getitem__) if labels else None
    return Samples(len(paths), paths.__getitem__, paths.__getitem__, tags, class_order=order)


def _nearby(path: Path) -> list[str]:
    """The sample files in the folder beside a listing that is named after it, or else all beside it and below."""
    stem = path.stem.lower()
    names = {entry.name.lower(): entry.path for entry in entries(path.parent) if entry.is_dir()}
    own = [folder for name, folder in names.items() if stem.startswith(name) or name.startswith(stem)]
    return [file for folder in own or [os.path.join(path.parent, "")] for file in walk(folder) if _is_file_name(file)]


def _finds_most(find: Callable[[str], object], names: list[str]) -> bool:
    return 2 * sum(bool(find(name)) for name in names) > len(names)


def from_listing(path: Path, values: int) -> Samples | None:
    """None for a file that lists no files, such as a table of numbers with an id for each row."""
    if (listing := _open_listing(path, values)) is None:
        return None
    head = [row for row in listing.file.head if row.line >= listing.first_line]
    names = [row.cell(listing.column) for row in head]
    has_suffixes = _finds_most(_is_file_name, names)
    has_values = any(sum(as_number(cell) not in (None, 0, 1) for cell in row.cells) > 2 for row in head)  # not one-hot
    if not has_suffixes and has_values and listing.header and len(listing.header.cells) > min(values, 3):
        return None
    for folder in (path.parent, path.parent / "..", Path()) if has_suffixes else ():
        if _finds_most(os.path.isfile, [_joined(folder, name) for name in names]):
            return _samples(listing, partial(_joined, folder))
    files = _Files(_nearby(path))
    if _finds_most(files.find, names):
        return _samples(listing, lambda name: files.find(name) or _joined(path.parent, name))  # counts missing ones
    if has_suffixes:
        raise EdgePadError(
            f"{path} lists files such as {names[0][:80]!r}, which are not beside it. Put it next to their folder, and "
            "give each path from there."
        )
    return None


def _joined(folder: Path, name: str) -> str:
    return os.path.join(folder, name.replace("\\", "/"))


def labelled_by_listing(folder: Path, paths: list[str], tables: list[Path]) -> Samples | None:
    """The samples `paths` with the labels of the first table that lists most of them."""
    files = _Files(paths if tables else [])
    for table in tables:
        try:
            if (listing := _open_listing(table)) is None:
                continue
            listed = {files.find(row.cell(listing.column)) for row in listing.rows()} - {None}
            if 2 * len(listed) > len(paths) and (samples := _samples(listing, files.find)).tags:
                log.info(f"Labels from {table}")
                if unlisted := len(paths) - len(samples):
                    log.warning(f"Left out {unlisted} files in {folder} that have no label in {table.name}.")
                return samples
        except EdgePadError as error:
            log.warning(f"No labels were read from {table.name}. {error}")
    return None
