"""Reading a .tflite and its metadata by field number. The device may lack the classes made from their schemas."""

import struct
from collections.abc import Iterator
from typing import Any


class FlatTable:
    """Nothing is checked ahead, so damage raises `struct.error` or `IndexError` when it is read."""

    def __init__(self, content: bytes, pointer: int = 0) -> None:
        self._content = content
        self._start = self._follow(pointer)

    def _read(self, form: str, place: int) -> Any:
        return struct.unpack_from(f"<{form}", self._content, place)[0]

    def _follow(self, pointer: int) -> int:
        return pointer + self._read("I", pointer)

    def place(self, field: int) -> int:
        """Where the field lies in the content; 0 if it is absent."""
        index, entry = self._start - self._read("i", self._start), 4 + 2 * field
        offset = self._read("H", index + entry) if entry < self._read("H", index) else 0
        return offset and self._start + offset

    def number(self, field: int, form: str) -> Any:
        return self._read(form, place) if (place := self.place(field)) else 0

    def child(self, field: int) -> "FlatTable":
        return FlatTable(self._content, self.place(field))

    def _items(self, field: int, width: int) -> range:
        start = self._follow(self.place(field))
        length = self._read("I", start) if self.place(field) else 0
        return range(start + 4, start + 4 + width * length, width)

    def data(self, field: int, width: int = 1) -> bytes:
        """A string, or a vector of numbers that are each so many bytes wide."""
        items = self._items(field, width)
        return self._content[items.start : items.stop]

    def item(self, field: int, index: int) -> "FlatTable":
        return FlatTable(self._content, self._items(field, 4)[index])

    def children(self, field: int, most: int | None = 64) -> Iterator["FlatTable"]:
        return (FlatTable(self._content, pointer) for pointer in self._items(field, 4)[:most])


def standard_metadata(content: bytes) -> FlatTable | None:
    """The `SubGraphMetadata` of a .tflite's main graph, by TFLite's schema.fbs and metadata_schema.fbs."""
    model, buffers, entries, graphs = FlatTable(content), 4, 6, 3
    for entry in model.children(entries):
        if entry.data(0) == b"TFLITE_METADATA":
            return FlatTable(model.item(buffers, entry.number(1, "I")).data(0)).item(graphs, 0)
    return None
