"""SSD and EfficientDet-Lite: any .tflite that ends in TensorFlow's own op for decoding and NMS."""

import struct
from typing import Any

from edge_pad._families.family import Family, Fit, Match, ProbedFile
from edge_pad._families.flatbuffer import FlatTable
from edge_pad._format import Input

SSD_ENDING = "TFLite_Detection_PostProcess"

_MOST_BOXES = 1000  # in place of the file's 10 or 25, which the classes that nobody watches can use up
_SUBGRAPHS, _OPERATORS, _CUSTOM_OPTIONS = 2, 3, 5  # field numbers in TFLite's schema


def _ending_options(content: bytes) -> tuple[int, dict[str, Any]]:
    """Where the file points to the ending's options, and those options."""
    from flatbuffers import flexbuffers

    for op in FlatTable(content).item(_SUBGRAPHS, 0).children(_OPERATORS, most=None):
        if b"max_detections" in (options := op.data(_CUSTOM_OPTIONS)):
            return op.place(_CUSTOM_OPTIONS), flexbuffers.Loads(options)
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
    overlap=1.0,  # the file's own NMS is all that it gets
    takes_8_bit_pixels=True,
    list_all=_list_all,
)
