"""Reading a labels file: the names of the model's classes, in the order of its outputs."""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from edge_pad._base import EdgePadError, decode_text, log, some
from edge_pad._datasets.csv_files import split_line

MAX_LABELS_BYTES = 16 << 20
NO_CLASS = re.compile(r"\?+|n/?a|-+|_*background_*|unlabell?ed", re.IGNORECASE)  # in a list with gaps

_NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*[:,;)=|]\s*|\s*[.-](?![0-9])\s*|\s+|$)(.*)")
_NAME_HEADINGS = ("displayname", "classname", "labelname", "name", "names", "label", "labels", "class", "classes",
                  "category", "signname", "species", "description")  # fmt: skip
_NUMBER_HEADING = re.compile(r"((class|label|category)?(index|idx|id|no|number)|class|label|#|)")
_TITLE = re.compile(r"(?:(?:id|index|no|number)\W+)?(?:labels?|class(?:es)?|(?:class[ _])?names?):?", re.IGNORECASE)
_NOT_A_NAME = re.compile(r"[0-9]*|/[a-z]/\w+|n[0-9]{8}")  # a number, or an id of AudioSet or of ImageNet
_YAML_NAMES = re.compile(r"^names:\s*[-\[{#'\"]|^names:\s+\d+:", re.MULTILINE)
_TITLE_LINES = 5
_CLASSES_PER_REPEAT = 40  # ImageNet has two cranes, and Frigate's list of COCO's 80 classes calls a truck a car
_MOST_SKIPPED = 10_000  # numbers in a list with gaps
_MAX_PARSED = 2 << 20  # characters: Python's parser and YAML's need a hundred times the memory of their text
_LIST_KEYS = ("id2label", "names", "labels", "classes", "class_names", "label2id", "class_indices", "class_to_idx",
              "categories")  # fmt: skip
_NAME_KEYS = ("display_name", "name", "label", "class", "class_name")
_NUMBER_KEYS = ("index", "id", "idx", "class_id")


def parse_labels(content: bytes, source: object, count: int) -> list[str]:
    """The names of `count` classes, in any of the forms that docs/inputs.md lists."""
    return check_labels(listed_names(content, source, count, has_gaps=False), source, count)


def listed_names(content: bytes, source: object, count: int, has_gaps: bool) -> list[str]:
    """Not yet checked. A number that the file skips gets an empty name."""
    text = re.sub(r"\r\n?", "\n", decode_text(content, source)).strip()
    lines = _lines(text, count)
    return _from_structure(text, source) or _from_table(lines, source) or _from_lines(lines, count, has_gaps)


def _lines(text: str, count: int) -> list[str]:
    every = [line.strip().rstrip(",;").strip() for line in text.split("\n")]
    lines = [line for line in every if line]
    if 1 < len(lines) < count <= len(every) <= count + 1:
        return every  # the empty ones stand for classes
    return [line for line in lines if not line.startswith("#")] if len(lines) > count else lines


def _from_columns(rows: list[list[str]], source: object) -> list[str] | None:
    """A column of names, known by its heading or as the only one with text, in the order of a column of numbers."""
    keys = [re.sub(r"[\s_-]", "", cell.lower()) for cell in rows[0]]
    has_heading = not any(map(str.isdecimal, keys))
    columns = list(zip(keys, zip(*rows[has_heading:], strict=True), strict=True))
    numbered = [(key, cells) for key, cells in columns if all(map(_is_number, cells))]
    texts = [cells for _, cells in columns if not all(map(_NOT_A_NAME.fullmatch, cells))]
    headed = [cells for name in _NAME_HEADINGS for key, cells in columns if key == name and has_heading]
    if headed:
        names = next((cells for cells in headed if not all(map(_is_number, cells))), headed[0])
        numbered = [(key, cells) for key, cells in numbered if _NUMBER_HEADING.fullmatch(key) and cells is not names]
    elif len(texts) == len(numbered) == 1:
        names = texts[0]
    else:
        return None
    if not numbered:
        return list(names)
    _, numbers = numbered[-1]  # the last, since pandas puts its row numbers first
    pairs = list(zip(map(int, numbers), names, strict=True))
    return _require_order(pairs, source) if headed else _in_number_order(pairs)


def _from_table(lines: list[str], source: object) -> list[str] | None:
    """A class map in CSV form, perhaps below a title."""
    for separator in "\t;,|" if lines else "":
        rows = [split_line(line, separator) for line in lines]
        width = len(rows[-1])
        rows = rows[next((n for n, row in enumerate(rows[:_TITLE_LINES]) if len(row) == width), len(rows)) :]
        is_table = width > 1 and len(rows) > 1 and all(len(row) <= width for row in rows)
        if is_table and (names := _from_columns([row + [""] * (width - len(row)) for row in rows], source)):
            return names
    return None


def _numbers_are_counts(lines: list[str], names: list[str]) -> bool:
    """In "1 finger", "2 fingers" the numbers belong to the names. Two spaces, as in Frigate's list, set them apart."""
    if not all(re.match(r"[0-9]+( (?! )|-|$)", line) for line in lines):
        return False
    repeats = len(names) - len(set(names))
    one = next((line[2:] for line in lines if line[:2] == "1 "), "")
    plurals = {f"2 {one}s", f"2 {one}es", f"2 {one[:-1]}ies"} if one else set()
    return repeats > len(names) // _CLASSES_PER_REPEAT or not plurals.isdisjoint(lines)


def _from_lines(lines: list[str], count: int, has_gaps: bool) -> list[str]:
    """One name to a line, numbered or not, or all on one line."""
    if len(lines) in (2, count + 1) and count > 1 and _TITLE.fullmatch(lines[0].replace('"', "")):
        lines = lines[len(lines) != count :]
    if len(lines) == 1:
        lines = split_line(lines[0], max(",;\t", key=lines[0].count))
    lines = [_unquoted(line) for line in lines]
    pairs = [(int(found[1]), _unquoted(found[2])) for line in lines if (found := _NUMBERED.fullmatch(line))]
    names = _in_number_order(pairs) if len(pairs) == len(lines) else None
    are_counts = _numbers_are_counts(lines, [name for _, name in pairs if not NO_CLASS.fullmatch(name)])
    return names if names and (has_gaps or len(names) == len(lines)) and not are_counts else lines


def _unquoted(name: str) -> str:
    return re.sub(r"""^(["'])((?:(?!\1).)*)\1$""", r"\2", name.strip())


def check_labels(labels: Sequence[str], source: object, count: int, may_share: bool = False) -> list[str]:
    for index, label in enumerate(labels):
        if not label.strip():
            raise EdgePadError(f"{source} skips class {index}, or its name is empty. Give one name for each class.")
        if re.search("[\0\ud800-\udfff]", label):
            raise EdgePadError(f"{source}: class {index}'s name is not valid Unicode, {label!a}. Save it as UTF-8.")
    if len(labels) != count:
        hint = " Some models have an extra background class first." if count - len(labels) == 1 else ""
        raise EdgePadError(
            f"{source} names {len(labels)} classes, but the model has {count}.{hint} Give one name for each."
        )
    repeated = [label for label, times in Counter(labels).items() if times > 1]
    if count - len(set(labels)) > count // _CLASSES_PER_REPEAT and not may_share:
        raise EdgePadError(f"{source} repeats the name {some(repeated)}. Give each class its own name.")
    if repeated and not may_share:
        log.warning(f"{source} repeats the name {some(repeated)}, so the later one has its class number added.")
    first = {label: index for index, label in reversed(list(enumerate(labels)))}
    return [label if first[label] == index else f"{label} ({index})" for index, label in enumerate(labels)]


def _in_number_order(pairs: list[tuple[int, str]]) -> list[str] | None:
    """The names, if their numbers start at 0 or 1, and each comes once."""
    names = dict(pairs)
    if len(names) < len(pairs) or min(names, default=-1) not in (0, 1) or max(names) > len(names) + _MOST_SKIPPED:
        return None
    return [names.get(number, "") for number in range(min(names), max(names) + 1)]


def _require_order(pairs: list[tuple[Any, Any]], source: object) -> list[str]:
    names = _in_number_order([(int(number), _name(name, source)) for number, name in pairs])
    if names is None:
        numbers = some(sorted(int(number) for number, _ in pairs), 12)
        raise EdgePadError(f"{source} numbers its classes {numbers}. They must count up from 0 or 1, each once.")
    return names


def _is_number(value: Any) -> bool:
    return type(value) in (int, str) and re.fullmatch(r"[0-9]{1,9}", str(value)) is not None


def _first(entry: dict[Any, Any], keys: tuple[str, ...]) -> Any:
    return next((entry[key] for key in keys if key in entry), None)


def _name(value: Any, source: object) -> str:
    if isinstance(value, dict):
        value = _first(value, _NAME_KEYS)
    elif isinstance(value, list | tuple) and value:
        value = value[-1]  # Keras's imagenet_class_index.json has [synset, name]
    if value is not None and not isinstance(value, str | int | float):
        raise EdgePadError(f"{source} holds nested lists. Give a list of names, or numbers with a name for each.")
    return "" if value is None else str(value).strip()


def _names(value: Any, source: object) -> list[str]:
    if isinstance(value, dict):
        inner = next((value[key] for key in _LIST_KEYS if isinstance(value.get(key), dict | list)), None)
        value = value if inner is None else inner
    if isinstance(value, list | tuple):
        numbers = [_first(entry, _NUMBER_KEYS) if isinstance(entry, dict) else None for entry in value]
        if value and all(map(_is_number, numbers)):
            return _require_order(list(zip(numbers, value, strict=True)), source)
        return [_name(entry, source) for entry in value]
    if not isinstance(value, dict):
        raise EdgePadError(f"{source} holds its names in no order. Give a list of them.")
    # Names may be numerals too, as in {"10": 2}. The side that is not text holds the numbers.
    if all(map(_is_number, value)) and not all(type(number) is int for number in value.values()):
        return _require_order(list(value.items()), source)
    if all(map(_is_number, value.values())):
        return _require_order([(number, name) for name, number in value.items()], source)
    raise EdgePadError(
        f"{source} has the keys {some(value)}, and no class numbers. Give a list of names, or an object from names to "
        "numbers or from numbers to names."
    )


def parse_literal(text: str) -> Any:
    """None if it is no list or dict. Neither parser runs any code."""
    text = re.sub(r"^\w+ *= *", "", text)
    if not text.startswith(("[", "{", "(")):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text) if len(text) <= _MAX_PARSED else None
    return None


def parse_yaml(text: str, source: object) -> Any:
    """Every value stays text, so that a class may be called "no", "null" or "1.10"."""
    from ruamel.yaml import YAML, YAMLError

    if len(text) > _MAX_PARSED:
        raise EdgePadError(f"{source} is over the limit of {_MAX_PARSED >> 20} MB for YAML. Shorten it.")
    try:
        return YAML(typ="base", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise EdgePadError(f"{source} is not valid YAML: {' '.join(str(error).split())[:200]}") from error


def _pbtxt(text: str) -> list[dict[str, str]]:
    """The items of a label map from TensorFlow's Object Detection API."""
    return [
        {key: value or number for key, _, value, number in re.findall(r"""\b(\w+) *: *(?:(["'])(.*?)\2|(\d+))""", item)}
        for item in re.findall(r"\bitem *:? *\{([^{}]*)\}", text)
    ]


def _from_structure(text: str, source: object) -> list[str] | None:
    """JSON, a Python list or dict, YAML or a .pbtxt. None for plain lines, whose first may well be "[silence]"."""
    value = parse_literal(text)
    if not isinstance(value, list | tuple | dict | set):
        value = parse_yaml(text, source) if _YAML_NAMES.search(text) else _pbtxt(text)
    if value:
        return _names(value, source)
    if re.match(r"""(\w+\(|\w+ *= *)?(\{\s*["'0-9]|\[\s*["'{])""", text):
        raise EdgePadError(f"{source} starts like a list, but is broken or cut short. Give one name to a line.")
    return None
