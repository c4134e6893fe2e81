"""Class names in structured text: JSON, a printed Python list or dict, a YAML `names` entry, or a .pbtxt label map."""

import ast
import json
import re
import textwrap
from typing import Any

from edge_pad._base import EdgePadError, some

_MAX_LITERAL = 4 << 20  # Python's parser needs a hundred times the memory of its text
_LIST_KEYS = ("id2label", "names", "labels", "classes", "class_names", "label2id", "class_indices", "class_to_idx")
_NAME_KEYS = ("display_name", "name", "label", "class", "class_name")
_NUMBER_KEYS = ("index", "id", "idx", "class_id")
_WRAPPED = re.compile(r"(?:\w+ *= *)?(?:(?:np\.)?\w+\()?([\[{(].*[\]}]|\(.*\))(?:,? *dtype=[^)]*)?\)?", re.DOTALL)
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")"""


def in_number_order(pairs: list[tuple[int, str]]) -> list[str] | None:
    """The names, if their numbers count up from 0 or from 1."""
    pairs = sorted(pairs, key=lambda pair: pair[0])
    numbers = [number for number, _ in pairs]
    counts_up = numbers in (list(range(len(pairs))), list(range(1, len(pairs) + 1)))
    return [name for _, name in pairs] if counts_up else None


def _ordered(pairs: list[tuple[Any, Any]], source: object) -> list[str]:
    names = in_number_order([(int(number), _name(name, source)) for number, name in pairs])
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
            return _ordered(list(zip(numbers, value, strict=True)), source)
        return [_name(entry, source) for entry in value]
    if not isinstance(value, dict):
        raise EdgePadError(f"{source} holds a set, which has no order. Give a list of names.")
    # Names may be numerals too, as in {"10": 2}. The side that is not text holds the numbers.
    if all(type(number) is int and _is_number(number) for number in value.values()):
        return _ordered([(number, name) for name, number in value.items()], source)
    if all(map(_is_number, value)):
        return _ordered(list(value.items()), source)
    if all(map(_is_number, value.values())):
        return _ordered([(number, name) for name, number in value.items()], source)
    raise EdgePadError(
        f"{source} has the keys {some(value)}, and no class numbers. Give a list of names, or an object from names to "
        "numbers or from numbers to names."
    )


def _literal(text: str) -> Any:
    """None if it is no list or dict. Neither parser runs any code."""
    wrapped = _WRAPPED.fullmatch(text)
    if wrapped is None:
        return None
    text = wrapped[1]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    if re.fullmatch(rf"\[\s*{_QUOTED}(?:\s+{_QUOTED})+\s*\]", text):  # NumPy prints no commas
        return [name[1:-1] for name in re.findall(_QUOTED, text)]
    try:
        value = ast.literal_eval(text) if len(text) <= _MAX_LITERAL else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | tuple | dict | set) else None


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace("''", "'") if re.fullmatch(r"'.*'|\".*\"", text) else text.partition(" #")[0].strip()


def _from_yaml(text: str, source: object) -> list[str] | None:
    """Ultralytics writes `names:` with a list or a map, on one line or on many."""
    found = re.search(r"^names: *(\[[^\]]*\]|\{[^}]*\})|^names: *(?:#.*)?((?:\r?\n[ -].*)+)", text, re.MULTILINE)
    if found is None:
        return None
    if found[1]:
        value = _literal(found[1])
        items = [] if value is not None else found[1][1:-1].split(",")
        if value is not None:
            return _names(value, source)
    else:
        items = [line for line in textwrap.dedent(found[2]).splitlines() if line.strip() and line[0] != "#"]
    pairs = [re.fullmatch(r"\s*['\"]?([0-9]{1,9})['\"]? *:(.*)", item) for item in items]
    if all(pairs):
        return _ordered([(pair[1], _unquoted(pair[2])) for pair in pairs if pair], source)
    return [_unquoted(item.removeprefix("- ")) for item in items]


def _from_pbtxt(text: str, source: object) -> list[str] | None:
    items = [
        {key: _unquoted(value) for key, value in re.findall(rf"\b(\w{{1,20}}) *: *({_QUOTED}|[0-9]+)", item)}
        for item in re.findall(r"\bitem *:? *\{([^{}]*)\}", text)
    ]
    return _names(items, source) if items else None


def structured_names(text: str, source: object) -> list[str] | None:
    """None for plain lines of text, of which the first may well be "[silence]"."""
    value = _literal(text)
    if value is not None:
        return _names(value, source)
    names = _from_yaml(text, source) or _from_pbtxt(text, source)
    if names is None and re.match(r"""\{\s*["'0-9]|\[\s*["'{]""", text):
        raise EdgePadError(
            f"{source} starts like JSON, but is broken or cut short. Save it again, or one name to a line."
        )
    return names
