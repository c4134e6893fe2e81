"""Reading a labels file: the names of the model's classes, in the order of its outputs."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from edge_pad._base import EdgePadError, PathLike, decode_text, log, read_bytes, some
from edge_pad._datasets.name_maps import in_number_order, ordered, structured_names

MAX_LABELS_BYTES = 16 << 20

_NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*[:,;)=|]\s*|\s*[.-](?![0-9])\s*|\s+|$)(.*)")
_NAME_HEADINGS = ("displayname", "classname", "labelname", "name", "names", "label", "labels", "class", "classes",
                  "category", "signname", "species", "description")  # fmt: skip
_NUMBER_HEADING = re.compile(r"((class|label|category)?(index|idx|id|no|number)|class|label|#|)")
_TITLE = re.compile(r"(?:(?:id|index|no|number)\W+)?(?:labels?|class(?:es)?|(?:class[ _])?names?):?", re.IGNORECASE)
_NOT_A_NAME = re.compile(r"[0-9]*|/[a-z]/\w+|n[0-9]{8}")  # a number, or an id of AudioSet or of ImageNet
_TITLE_LINES = 5
_CLASSES_PER_REPEAT = 200  # ImageNet's 1,000 classes have two cranes and two maillots


def read_labels(path: PathLike, count: int) -> list[str]:
    return parse_labels(read_bytes(path, MAX_LABELS_BYTES), path, count)


def parse_labels(content: bytes, source: object, count: int) -> list[str]:
    """The names of `count` classes, in any of the forms that docs/inputs.md lists."""
    text = re.sub(r"\r\n?", "\n", decode_text(content, source)).strip()
    names = structured_names(text, source)
    if names is None:
        lines = _lines(text, source, count)
        names = _from_table(lines, source) or _from_lines(lines, count)
    return check_labels(names, source, count)


def _lines(text: str, source: object, count: int) -> list[str]:
    every = [line.strip().rstrip(",;").strip() for line in text.split("\n")]
    lines = [line for line in every if line]
    if len(every) == count > len(lines) > 1:
        raise EdgePadError(f"{source}, line {every.index('') + 1}: the name is empty. Give one for each class.")
    return [line for line in lines if not line.startswith("#")] if len(lines) > count else lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    except csv.Error:
        return [[line] for line in lines]
    return [[cell.strip() for cell in row] for row in rows]


def _is_numbers(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells)


def _from_columns(rows: list[list[str]], source: object) -> list[str] | None:
    """A column of names, known by its heading or as the only one with text, in the order of a column of numbers."""
    keys = [re.sub(r"[\s_-]", "", cell.lower()) for cell in rows[0]]
    has_heading = not any(map(str.isdecimal, keys))
    columns = list(zip(keys, zip(*rows[has_heading:], strict=True), strict=True))
    numbered = [(key, cells) for key, cells in columns if _is_numbers(cells)]
    texts = [cells for _, cells in columns if not all(map(_NOT_A_NAME.fullmatch, cells))]
    headed = [cells for name in _NAME_HEADINGS for key, cells in columns if key == name and has_heading]
    if headed:
        names = next((cells for cells in headed if not _is_numbers(cells)), headed[0])
        numbered = [(key, cells) for key, cells in numbered if _NUMBER_HEADING.fullmatch(key) and cells is not names]
    elif len(texts) == len(numbered) == 1:
        names = texts[0]
    else:
        return None
    if not numbered:
        return list(names)
    pairs = list(
        zip(map(int, numbered[-1][1]), names, strict=True)
    )  # the last, since pandas puts its row numbers first
    return ordered(pairs, source) if headed else in_number_order(pairs)


def _from_table(lines: list[str], source: object) -> list[str] | None:
    """A class map in CSV form, perhaps below a title."""
    for separator in "\t;,|" if lines else "":
        rows = _split(lines, separator)
        width = len(rows[-1])
        rows = rows[next((n for n, row in enumerate(rows[:_TITLE_LINES]) if len(row) == width), len(rows)) :]
        is_table = width > 1 and len(rows) > 1 and all(len(row) <= width for row in rows)
        if is_table and (names := _from_columns([row + [""] * (width - len(row)) for row in rows], source)):
            return names
    return None


def _numbers_are_counts(lines: list[str], names: list[str]) -> bool:
    """In "1 finger", "2 fingers" the numbers belong to the names."""
    if not all(re.match(r"[0-9]+([ -]|$)", line) for line in lines):
        return False
    repeats = len(names) - len(set(names))
    one = next((line[2:] for line in lines if line[:2] == "1 "), "")
    plurals = {f"2 {one}s", f"2 {one}es", f"2 {one[:-1]}ies"} if one else set()
    return repeats > len(names) // _CLASSES_PER_REPEAT or not plurals.isdisjoint(lines)


def _from_lines(lines: list[str], count: int) -> list[str]:
    """One name to a line, numbered or not, or all on one line."""
    if len(lines) in (2, count + 1) and count > 1 and _TITLE.fullmatch(lines[0].replace('"', "")):
        lines = lines[len(lines) != count :]
    if len(lines) == 1:
        lines = _split(lines, max(",;\t", key=lines[0].count))[0]
    lines = [_unquoted(line) for line in lines]
    pairs = [(int(found[1]), _unquoted(found[2])) for line in lines if (found := _NUMBERED.fullmatch(line))]
    names = in_number_order(pairs) if len(pairs) == len(lines) else None
    return names if names and not _numbers_are_counts(lines, names) else lines


def _unquoted(name: str) -> str:
    return re.sub(r"""^(["'])((?:(?!\1).)*)\1$""", r"\2", name.strip())


def check_labels(labels: Sequence[str], source: object, count: int) -> list[str]:
    if len(labels) != count:
        hint = " Some models have an extra background class first." if count - len(labels) == 1 else ""
        raise EdgePadError(
            f"{source} names {len(labels)} classes, but the model has {count}.{hint} Give one name for each."
        )
    for index, label in enumerate(labels):
        if not label.strip():
            raise EdgePadError(f"{source} gives class {index} an empty name. Give one name for each class.")
        if re.search("[\0\ud800-\udfff]", label):
            raise EdgePadError(f"{source}: class {index}'s name is not valid Unicode, {label!a}. Save it as UTF-8.")
    repeated = [label for label, times in Counter(labels).items() if times > 1]
    if count - len(set(labels)) > count // _CLASSES_PER_REPEAT:
        raise EdgePadError(f"{source} repeats the name {some(repeated)}. Give each class its own name.")
    if repeated:
        log.warning(f"{source} repeats the name {some(repeated)}, so the later one has its class number added.")
    first = {label: index for index, label in reversed(list(enumerate(labels)))}
    return [label if first[label] == index else f"{label} ({index})" for index, label in enumerate(labels)]
