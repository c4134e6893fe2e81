"""SSD and EfficientDet-Lite: any .tflite that ends in TensorFlow's own op for decoding and NMS."""

import struct
from typing import Any

from edge_pad._families.family import Family, Fit, Match, ProbedFile
from edge_pad._format import Input

SSD_ENDING = "TFLite_Detection_PostProcess"

_MOST_BOXES = 1000  # in place of the file's 10 or 25, which the classes that nobody watches can use up
# Where a table lists these fields, by TFLite's schema. The device may lack the classes that are generated from it.
_SUBGRAPHS, _OPERATORS, _CUSTOM_OPTIONS = 8, 10, 14


def _ending_options(content: bytes) -> tuple[int, dict[str, Any]]:
    """Where the file points to the ending's options, and those options."""
    from flatbuffers import flexbuffers, table

    def listed(parent: table.Table, field: int) -> list[table.Table]:
        start, count = parent.Vector(parent.Offset(field)), parent.VectorLen(parent.Offset(field))
        return [table.Table(content, parent.Indirect(start + 4 * place)) for place in range(count)]

    model = table.Table(content, struct.unpack_from("<I", content)[0])
    for op in listed(listed(model, _SUBGRAPHS)[0], _OPERATORS):
        if field := op.Offset(_CUSTOM_OPTIONS):
            options = content[op.Vector(field) : op.Vector(field) + op.VectorLen(field)]
            if b"max_detections" in options:
                return op.Pos + field, flexbuffers.Loads(options)
    raise ValueError(f"it has no {SSD_ENDING}")


def _list_all(content: bytes, lowest: float) -> bytes:
    """The op's NMS takes the best box first, so the longer list begins with the file's own.

    Its time grows with the boxes that it considers, which `lowest` keeps few. The new options go at the file's end.
    """
    from flatbuffers import flexbuffers

    pointer, options = _ending_options(content)
    options |= {"max_detections": max(options["max_detections"], _MOST_BOXES), "nms_score_threshold": float(lowest)}
    encoded = flexbuffers.Dumps(options)
    edited = bytearray(content) + bytes(-(len(content) + 4) % 8)  # so that the options, after their length, are aligned
    struct.pack_into("<I", edited, pointer, len(edited) - pointer)
    return bytes(edited + struct.pack("<I", len(encoded)) + encoded)


def _recognise(probe: ProbedFile) -> Match | None:
    if SSD_ENDING not in probe.ops or probe.shortlist is None:
        return None
    return Match(Fit.CERTAIN, probe.shortlist, int(_ending_options(probe.content)[1]["num_classes"]))


FAMILY = Family(
    name="ssd",
    input=Input((), mean=(127.5,), std=(127.5,), resize="squash", filter="bilinear"),
    recognise=_recognise,
    takes_8_bit_pixels=True,
    list_all=_list_all,
)
