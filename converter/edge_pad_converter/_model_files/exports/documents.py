"""JSON, YAML, key=value and printed Python, as a dictionary. No parser here runs code."""

import ast
import json
import re

from edge_pad_converter._model_files.exports.values import Document

_MAX_SLOW_BYTES = 1 << 20  # of YAML or Python, whose parsers are slow; ImageNet's 1,000 names take 30 KB


def parse(content: bytes, name: str) -> Document:
    """Raises ValueError for a damaged file. One that holds something else, such as a list, says nothing."""
    text, suffix = content.decode("utf-8-sig"), name.lower().rpartition(".")[2]
    if suffix != "json" and len(content) > _MAX_SLOW_BYTES:
        raise ValueError(f"it is larger than the limit of {_MAX_SLOW_BYTES >> 20} MB")
    try:
        if suffix == "json":
            document = json.loads(text)
        elif suffix in ("yaml", "yml"):
            from ruamel.yaml import YAML  # here, since it is slow to import

            document = YAML(typ="base", pure=True).load(text)  # as text, so that a class may be called "null"
        elif text.startswith("{"):
            document = ast.literal_eval(text)
        else:
            document = dict(re.findall(r"^([\w-]+) *= *(\S*)", text, re.MULTILINE))
    except Exception as error:  # each parser has exceptions of its own
        raise ValueError(" ".join(str(error).split())[:200]) from error
    return document if isinstance(document, dict) else {}


def is_flat(value: object) -> bool:
    """A few lines of YAML can nest a list in itself until no memory holds its text."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not any(isinstance(item, list | dict) for item in items)


def as_text(document: Document) -> dict[str, str]:
    """In the form of an ONNX file's metadata."""
    return {str(key).lower(): str(value) for key, value in document.items() if is_flat(value)}
