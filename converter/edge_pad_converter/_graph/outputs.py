"""Of a model's several outputs, the one that holds the class scores, or else the features."""

import re

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import Port, onnx_library, open_interpreter, open_session, session_options
from edge_pad._format import engine_of
from edge_pad_converter._graph.formats import open_graph
from edge_pad_converter._graph.tflite.flatbuffer import pack, unpack

SCORE_TYPES = (np.float32, np.int8, np.uint8, np.int16)
FEATURES = re.compile("embed|feature|pooler|hidden", re.IGNORECASE)

_SCORES = re.compile("prob|softmax|confidence|logit|score", re.IGNORECASE)
_BOX_NUMBERS = 4


def is_vector(shape: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in shape) <= 1


def are_probabilities(port: Port) -> bool:
    values = port.real()
    rounding = 2 * port.scale if port.scale <= 1 / 255 else 0  # of an 8-bit output that spans 0 to 1
    return bool(values.size > 1 and values.min() >= 0 and abs(values.sum() - 1) < 1e-3 + rounding)


def _tflite_outputs(content: bytes) -> list[tuple[str, Port]]:
    interpreter, outputs = open_interpreter(content), []
    source = interpreter.get_input_details()[0]
    interpreter.set_tensor(source["index"], np.zeros(source["shape"], source["dtype"]))
    interpreter.invoke()
    for detail in interpreter.get_output_details():
        scale, zero = detail["quantization"]
        outputs.append((detail["name"], Port(interpreter.get_tensor(detail["index"]), scale or 1, zero)))
    return outputs


def _onnx_outputs(content: bytes) -> list[tuple[str, Port]]:
    session = open_session(content, session_options())
    (source,) = session.get_inputs()
    kind = source.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32")
    try:
        values = session.run(None, {source.name: np.zeros(source.shape, kind)})
    except Exception as error:  # ONNX Runtime's exceptions share no base but this one
        raise EdgePadError(f"The model does not run: {' '.join(str(error).split())[:400]}") from error
    arrays = (
        value if isinstance(value, np.ndarray) else np.zeros(0, object) for value in values
    )  # or a list, or a map
    return [(output.name, Port(array)) for output, array in zip(session.get_outputs(), arrays, strict=True)]


def blank_outputs(content: bytes) -> list[tuple[str, Port]]:
    """Each output's name, and its values for an input of zeros."""
    return _tflite_outputs(content) if engine_of(content) == "litert" else _onnx_outputs(content)


def _choose(outputs: list[tuple[str, Port]], features_only: bool) -> int | None:
    """Labels and class numbers are passed over. Two sets of scores, as for age and for sex, leave no choice."""
    ports = {n: port for n, (_, port) in enumerate(outputs) if port.array.dtype in SCORE_TYPES}
    if any(port.array.ndim == 3 and port.array.shape[2] == _BOX_NUMBERS for port in ports.values()):
        return None
    vectors = [n for n, port in ports.items() if is_vector(port.array.shape)]
    features = [n for n in vectors if FEATURES.search(outputs[n][0])]
    others = [n for n in vectors if n not in features]
    named = [n for n in others if _SCORES.search(outputs[n][0])]
    for candidates in ([n for n in others if are_probabilities(ports[n])], named, others):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    return next(iter(features or vectors or ports), None) if features_only else None


def _only(content: bytes, index: int) -> bytes:
    """Without the ops that only the other outputs need."""
    if engine_of(content) == "litert":
        model = unpack(content)
        model.subgraphs[0].outputs, model.signatureDefs = [model.subgraphs[0].outputs[index]], None
        content = pack(model)
    else:
        proto = onnx_library("onnx").load_from_string(content)
        del proto.graph.output[index + 1 :], proto.graph.output[:index]
        content = proto.SerializeToString()
    graph = open_graph(content)
    return graph.stage(graph.input, [graph.output])


def with_one_output(content: bytes, outputs: list[tuple[str, Port]], features_only: bool) -> tuple[bytes, int]:
    """The model with only the output that matters, and which of `outputs` that is."""
    if len(outputs) == 1:
        return content, 0
    if (index := _choose(outputs, features_only)) is None:
        listed = ", ".join(f"{name[:40]!r} {list(port.array.shape)}" for name, port in outputs[:6])
        if any(FEATURES.search(name) for name, _ in outputs) and not any(_SCORES.search(name) for name, _ in outputs):
            raise gives_features(f"its outputs are {listed}")
        raise EdgePadError(
            f"The model has {len(outputs)} outputs ({listed}), and no single one holds a score for each class. Export "
            "it with only that output."
        )
    return _only(content, index), index


def gives_features(evidence: str, otherwise: str = "") -> EdgePadError:
    return EdgePadError(
        f"The model gives features, not a score for each class: {evidence}. Teach it your classes: `edge-pad learn "
        f"MODEL --data lessons --replace -o OUT.pad`.{otherwise}"
    )
