"""TFLite's metadata may leave a calibration of the scores to the caller. This builds it into the model."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad._families import SSD_ENDING
from edge_pad_converter._graph import add_tensor, new_op, pack, unpack
from edge_pad_converter._model_files.metadata import Calibration

_NO_CURVE = (0.0, 0.0, 0.0, np.inf)  # the scale, slope, offset and least score of a class that gets the default score
_LOG, _LOGIT = 1, 2  # the schema's kinds of transform


def _curves(table: bytes, shape: Sequence[int], has_background: bool) -> np.ndarray:
    """A row each of the scales, slopes, offsets and least scores."""
    try:
        classes = int(shape[-1])
        rows = [[*line.split(","), 0][:4] if line.strip() else _NO_CURVE for line in table.decode().splitlines()]
        background = [_NO_CURVE] * (has_background and len(rows) < classes)
        return np.array(background + rows, np.float32).reshape(classes, 4).T.copy()
    except (ValueError, IndexError) as error:
        raise EdgePadError(
            "The model's metadata asks for a calibration that does not fit a classifier's or an SSD's scores. "
            "Write the metadata again, with a curve for each class or with no calibration."
        ) from error


def calibrated(content: bytes, calibration: Calibration) -> bytes:
    """A classifier's output is calibrated, and an SSD's scores ahead of its NMS."""
    model = unpack(content)
    graph, model.metadata, model.signatureDefs = model.subgraphs[0], None, None  # or an export would ask for it again
    codes = [code.customCode for code in model.operatorCodes]
    ending = next((op for op in graph.operators if codes[op.opcodeIndex] == SSD_ENDING.encode()), None)
    source = int(ending.inputs[1] if ending else graph.outputs[0])
    shape, added = graph.tensors[source].shape, []
    scale, slope, offset, least = _curves(calibration.table, shape, has_background=ending is not None)

    def op(kind: str, *inputs: int | float | np.ndarray) -> int:
        """Whole numbers are tensors, and other inputs are constants."""
        tensors = [x if isinstance(x, int) else add_tensor(model, graph, np.array(x, np.float32)) for x in inputs]
        own_type = schema.TensorType.BOOL if kind == "LESS" else schema.TensorType.FLOAT32
        added.append(new_op(model, kind, tensors, [add_tensor(model, graph, shape=shape, type=own_type)]))
        return added[-1].outputs[0]

    def log(x: int) -> int:
        return op("LOG", op("MAXIMUM", x, 1e-16))

    def logit(x: int) -> int:
        return op("SUB", log(x), log(op("SUB", 1.0, x)))

    raw = source if graph.tensors[source].type == schema.TensorType.FLOAT32 else op("DEQUANTIZE", source)
    transformed = {_LOG: log, _LOGIT: logit}.get(calibration.transform, int)(raw)
    curved = op("MUL", op("LOGISTIC", op("ADD", op("MUL", transformed, slope), offset)), scale)
    # A last sigmoid shows that these are scores from 0 to 1, though they need not add up to 1.
    scores = op("LOGISTIC", logit(op("SELECT_V2", op("LESS", raw, least), float(calibration.default), curved)))
    if ending:
        ending.inputs = [ending.inputs[0], scores, ending.inputs[2]]
    else:
        graph.outputs = [scores, *graph.outputs[1:]]
    place = graph.operators.index(ending) if ending else len(graph.operators)
    graph.operators[place:place] = added
    return pack(model)
