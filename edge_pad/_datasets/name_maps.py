"""Class names in structured text: JSON, a Python list or dict, a YAML `names` entry, or a .pbtxt label map."""

import ast
import contextlib
import json
import re
from typing import Any

from edge_pad._base import EdgePadError, some

_MAX_PARSED = 2 << 20  # characters: Python's parser and YAML's need a hundred times the memory of their text
_LIST_KEYS = ("id2label", "names", "labels", "classes", "class_names", "label2id", "class_indices", "class_to_idx")
_NAME_KEYS = ("display_name", "name", "label", "class", "class_name")
_NUMBER_KEYS = ("index", "id", "idx", "class_id")


def in_number_order(pairs: list[tuple[int, str]]) -> list[str] | None:
    """The names, if their numbers count up from 0 or from 1."""
    pairs = sorted(pairs, key=lambda pair: pair[0])
    numbers = [number for number, _ in pairs]
    counts_up = numbers in (list(range(len(pairs))), list(range(1, len(pairs) + 1)))
    return [name for _, name in pairs] if counts_up else None


def ordered(pairs: list[tuple[Any, Any]], source: object) -> list[str]:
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
            return ordered(list(zip(numbers, value, strict=True)), source)
        return [_name(entry, source) for entry in value]
    if not isinstance(value, dict):
        raise EdgePadError(f"{source} holds its names in no order. Give a list of them.")
    # Names may be numerals too, as in {"10": 2}. The side that is not text holds the numbers.
    if all(type(number) is int and _is_number(number) for number in value.values()):
        return ordered([(number, name) for name, number in value.items()], source)
    if all(map(_is_number, value)):
        return ordered(list(value.items()), source)
    if all(map(_is_number, value.values())):
        return ordered([(number, name) for name, number in value.items()], source)
    raise EdgePadError(
        f"{source} has the keys {some(value)}, and no class numbers. Give a list of names, or an object from names to "
        "numbers or from numbers to names."
    )


def _literal(text: str) -> Any:
    """None if it is no list or dict. Neither parser runs any code."""
    text = re.sub(r"^\w+ *= *", "", text)
    if not text.startswith(("[", "{", "(")):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text) if len(text) <= _MAX_PARSED else None
    return None


def _yaml(text: str, source: object) -> Any:
    """Every value stays text, so that a class may be called "no", "null" or "1.10"."""
    from ruamel.yaml import YAML, YAMLError

    if len(text) > _MAX_PARSED:
        raise EdgePadError(f"{source} is over the limit of {_MAX_PARSED >> 20} MB for YAML. Give one name to a line.")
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


def structured_names(text: str, source: object) -> list[str] | None:
    """None for plain lines of text, of which the first may well be "[silence]"."""
    value = _literal(text)
    if not isinstance(value, list | tuple | dict | set):
        value = (
            _yaml(text, source)
            if re.search(r"^names:\s*[-\[{#'\"]|^names:\s+\d+:", text, re.MULTILINE)
            else _pbtxt(text)
        )
    if value:
        return _names(value, source)
    if re.match(r"""(\w+\(|\w+ *= *)?(\{\s*["'0-9]|\[\s*["'{])""", text):
        raise EdgePadError(f"{source} starts like a list, but is broken or cut short. Give one name to a line.")
    return None
