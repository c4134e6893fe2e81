"""JSON, YAML and printed Python, as a dictionary. No parser here runs code."""

from edge_pad._datasets import parse_literal, parse_yaml
from edge_pad_converter._model_files.exports.values import Document


def parse(content: bytes, name: str) -> Document:
    """Raises ValueError for a damaged file. One that holds something else, such as a list, says nothing."""
    text = content.decode("utf-8-sig").strip()
    document = parse_yaml(text, name) if name.lower().endswith((".yaml", ".yml")) else parse_literal(text)
    if document is None and text:
        raise ValueError("it is damaged or cut short")
    return document if isinstance(document, dict) else {}


def is_flat(value: object) -> bool:
    """A few lines of YAML can nest a list in itself until no memory holds its text."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not any(isinstance(item, list | dict) for item in items)


def as_text(document: Document) -> dict[str, str]:
    """In the form of an ONNX file's metadata."""
    return {str(key).lower(): str(value) for key, value in document.items() if is_flat(value)}
