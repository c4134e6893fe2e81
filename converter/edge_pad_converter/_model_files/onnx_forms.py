"""An ONNX model in the one form that the converter knows: float32, a recent opset, and outputs that are tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import onnx_library, open_session, session_options

_OLDEST_OPSET = 11  # previews add ops that came with it
_UPGRADED_OPSET, _UPGRADED_IR = 13, 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_PROBES = (0.1, 1, 10, 100) * 4  # the spreads of random rows, since the features' own are not known


def parts_of(message: Any, kind: str) -> Iterator[Any]:
    """Every message of one kind, wherever it is nested: among the weights, in attributes, branches and functions."""
    if message.DESCRIPTOR.name == kind:
        yield message
    if message.DESCRIPTOR.name != "TensorProto":  # listing its fields would copy its data
        for field, value in message.ListFields():
            if field.message_type:
                for inner in [value] if hasattr(value, "DESCRIPTOR") else value:
                    yield from parts_of(inner, kind)


def class_labels(model: Any) -> list[str]:
    """scikit-learn's exporter, and those built on it, keep them in an op or in a table for the label output."""
    onnx = onnx_library("onnx")
    lookups = {node.input[0] for node in model.graph.node if node.op_type == "ArrayFeatureExtractor" and node.input}
    lists = [onnx.numpy_helper.to_array(t).tolist() for t in model.graph.initializer if t.name in lookups & {"classes"}]
    for node in reversed(model.graph.node):
        lists += [[*own.strings, *own.ints] for own in node.attribute if own.name.startswith("classlabels_")]
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in next(filter(None, lists), [])]


def check_label_output(content: bytes, labels: list[str]) -> None:
    """The answer will be the class with the highest score, so that must be the one that the model itself names."""
    session = open_session(content, session_options())
    sources = session.get_inputs()
    if len(sources) != 1 or sources[0].type != "tensor(float)" or not all(type(n) is int for n in sources[0].shape[1:]):
        return  # it is refused later, or it is no model of rows
    rng, agreements = np.random.default_rng(0), []
    for spread in _PROBES:
        row = rng.normal(0, spread, (1, *sources[0].shape[1:])).astype(np.float32)
        try:
            outputs = [np.ravel(output) for output in session.run(None, {sources[0].name: row})]
        except Exception:  # whoever runs the model next explains it
            return
        named = [str(output[0]) for output in outputs if output.size == 1 and output.dtype.kind != "f"]
        scores = [output for output in outputs if output.size == len(labels) and output.dtype.kind == "f"]
        agreements += [labels[int(scores[0].argmax())] == named[0]] if named and scores else []
    if agreements and np.mean(agreements) < 0.5:
        raise EdgePadError(
            "The model's scores do not rank the classes as its label output does, as in scikit-learn's SVC with two "
            "classes. Train it with probability=True, and export it again."
        )


def _unzip_maps(model: Any) -> None:
    """A ZipMap turns the scores into a dictionary, as the model's last step."""
    onnx, outputs = onnx_library("onnx"), {output.name: output for output in model.graph.output}
    for node in [node for node in model.graph.node if node.op_type == "ZipMap" and set(node.output) <= set(outputs)]:
        for source, name in zip(node.input, node.output, strict=False):
            outputs[name].CopyFrom(onnx.helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, None))
        model.graph.node.remove(node)


def _widen_halves(model: Any) -> None:
    """Processors compute in float32 anyway. Every weight keeps its value."""
    onnx = onnx_library("onnx")
    halves, whole = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16), onnx.TensorProto.FLOAT
    for tensor in parts_of(model, "TensorProto"):
        if tensor.data_type in halves:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("f4"), tensor.name))
    for kind in parts_of(model, "Tensor"):
        kind.elem_type = whole if kind.elem_type in halves else kind.elem_type
    for attribute in parts_of(model, "AttributeProto"):
        if attribute.name in ("to", "dtype") and attribute.i in halves:
            attribute.i = whole


def _upgraded(model: Any) -> Any:
    onnx = onnx_library("onnx")
    opset = max((entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS), default=0)
    if opset >= _OLDEST_OPSET:
        return model
    if any(node.domain in _STANDARD_DOMAINS for node in model.graph.node):
        try:
            model = onnx.version_converter.convert_version(model, _UPGRADED_OPSET)
        except Exception as error:  # the converter's exceptions come from C++, and share no base
            raise EdgePadError(
                f"The model has opset {opset}, and cannot be upgraded. Export it with opset {_OLDEST_OPSET} or newer."
            ) from error
    others = [(entry.domain, entry.version) for entry in model.opset_import if entry.domain not in _STANDARD_DOMAINS]
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in [("", _UPGRADED_OPSET), *others])
    model.ir_version = max(model.ir_version, _UPGRADED_IR)
    return model


def plain(model: Any) -> Any:
    _unzip_maps(model)
    _widen_halves(model)
    return _upgraded(model)


def with_sigmoid(content: bytes) -> bytes:
    """A multi-label model of Hugging Face's gives logits, and leaves the sigmoid to its caller."""
    onnx = onnx_library("onnx")
    model = onnx.load_from_string(content)
    for output in model.graph.output:
        if output.name == "logits":
            output.name = "probabilities"
            model.graph.node.append(onnx.helper.make_node("Sigmoid", ["logits"], [output.name]))
    return model.SerializeToString()
