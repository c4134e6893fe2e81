"""Is this model a classifier that we can run, which output holds its scores, and where is its last hidden layer?"""

import difflib
import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from edge_pad._base import EdgePadError, some
from edge_pad._engine import Port, as_grid, as_logits, open_function, open_interpreter, open_runner
from edge_pad._format import MAX_CLASSES, Pooling, engine_of
from edge_pad_converter._graph.formats import open_graph
from edge_pad_converter._graph.graph import Cut, Graph

_SCORE_TYPES = (np.float32, np.int8, np.uint8, np.int16)
_FEATURES = re.compile("embed|feature|pooler|hidden", re.IGNORECASE)

_SCORES = re.compile("prob|softmax|confidence|logit|score", re.IGNORECASE)
_BOX_NUMBERS = 4
MAX_INPUT_VALUES = 1 << 24
MAX_CHANNELS = 4096

_MOST_HIDDEN_FEATURES = 2048
_WEIGHTED_OPS = {"FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL"}
_MOVING_OPS = {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "STRIDED_SLICE", "SLICE", "REVERSE_V2"}
_SCALING = {"MUL": (1 / 300, 1 / 40), "DIV": (40, 300), "ADD": (90, 140), "SUB": (90, 140)}  # with such a constant
# Class scores come out of a dense layer. These ops end a backbone, unless its last layer is a convolution (SqueezeNet).
_FEATURE_OPS = {
    "MEAN", "REDUCEMEAN", "AVERAGE_POOL_2D", "AVERAGEPOOL", "GLOBALAVERAGEPOOL", "QLINEARGLOBALAVERAGEPOOL",
    "REDUCE_MAX", "GLOBALMAXPOOL", "L2_NORMALIZATION", "LPNORMALIZATION", "LAYERNORMALIZATION", "GATHER", "RELU",
}  # fmt: skip
_FEWEST_FEATURES, _FEWEST_TO_TEACH = 128, 8  # that a usual backbone has, and that any does
_LEAST_SHRINKING = 16  # input values for each place in a map of features
_IMAGENET_CLASSES = (1000, 1001)
_STATEFUL_OPS = {"VAR_HANDLE", "ASSIGN_VARIABLE", "CALL_ONCE"}


def _is_vector(shape: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in shape) <= 1


def _are_probabilities(port: Port) -> bool:
    values = port.real()
    rounding = 2 * port.scale if port.scale <= 1 / 255 else 0  # of an 8-bit output that spans 0 to 1
    return bool(values.size > 1 and values.min() >= 0 and abs(values.sum() - 1) < 1e-3 + rounding)


def _blank_outputs(content: bytes) -> list[Port]:
    """For an input of zeros. An ONNX output may also be a list or a map, which stands here as an array of objects."""
    run = open_function(content)
    outputs = run(run.blank_input().array)
    return [port if isinstance(port.array, np.ndarray) else Port(np.zeros(0, object)) for port in outputs]


def _choose(outputs: list[tuple[str, Port]], features_only: bool) -> int | None:
    """Labels and class numbers are passed over. Two sets of scores, as for age and for sex, leave no choice."""
    ports = {n: port for n, (_, port) in enumerate(outputs) if port.array.dtype in _SCORE_TYPES}
    if any(port.array.ndim == 3 and port.array.shape[2] == _BOX_NUMBERS for port in ports.values()):
        return None
    vectors = [n for n, port in ports.items() if _is_vector(port.array.shape)]
    features = [n for n in vectors if _FEATURES.search(outputs[n][0])]
    others = [n for n in vectors if n not in features]
    named = [n for n in others if _SCORES.search(outputs[n][0])]
    for candidates in ([n for n in others if _are_probabilities(ports[n])], named, others):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    return next(iter(features or vectors or ports), None) if features_only else None


def _main_output(outputs: list[tuple[str, Port]], features_only: bool) -> int:
    """Which of these named outputs matters."""
    if (index := 0 if len(outputs) == 1 else _choose(outputs, features_only)) is not None:
        return index
    listed = ", ".join(f"{name[:40]!r} {list(port.array.shape)}" for name, port in outputs[:6])
    if any(_FEATURES.search(name) for name, _ in outputs) and not any(_SCORES.search(name) for name, _ in outputs):
        raise gives_features(f"its outputs are {listed}")
    raise EdgePadError(
        f"The model has {len(outputs)} outputs ({listed}), and no single one holds a score for each class. Export it "
        "with only that output."
    )


def gives_features(evidence: str, otherwise: str = "") -> EdgePadError:
    return EdgePadError(
        f"The model gives features, not a score for each class: {evidence}. Teach it your classes: `edge-pad learn "
        f"MODEL --data lessons --replace -o OUT.pad`.{otherwise}"
    )


@dataclass(frozen=True)
class Classifier:
    graph: Graph
    kind: Literal["probabilities", "logits", "embedding"]
    hidden: Cut  # the last hidden layer
    pooling: Pooling  # of that layer
    before_softmax: Cut | None
    sigmoids: bool = False  # one sigmoid for each of several labels, so the outputs need not add up to 1
    output_name: str = ""
    other_outputs: int = 0  # that the file had, and `graph` has not

    @property
    def shape(self) -> tuple[int, ...]:
        return self.graph.shape(self.graph.input)[1:]

    @property
    def output_size(self) -> int:
        return math.prod(self.graph.shape(self.graph.output))

    @property
    def classes(self) -> int:
        return max(self.output_size, 2)

    @property
    def logits(self) -> int | None:
        """The tensor that holds them, if one does."""
        ending = [cut for cut in self.graph.cuts if not cut.relabels][-2:]
        if len(ending) == 2 and ending[1].op in ("SOFTMAX", "LOGISTIC") and ending[0].size == self.output_size:
            return ending[0].tensor
        return self.graph.output if self.kind == "logits" else None

    @property
    def scores(self) -> int:
        """The tensor before the softmax, or else the output."""
        return self.before_softmax.tensor if self.before_softmax else self.graph.output

    def as_logits(self, scores: np.ndarray) -> np.ndarray:
        return as_logits(scores, self.kind == "probabilities" and not self.before_softmax, floor=1e-6)

    def seems_headless(self, fewest: int = _FEWEST_FEATURES) -> bool:
        """Does its output look more like an embedding than like class scores?"""
        if self.kind != "logits" or self.output_size in _IMAGENET_CLASSES:
            return self.kind == "embedding"
        ending = [cut.op for cut in self.graph.cuts if not cut.relabels][-1:]
        is_pooled = self.output_size >= fewest and not _FEATURE_OPS.isdisjoint(ending)
        return is_pooled or _FEATURES.search(self.output_name.rpartition("/")[2]) is not None

    def quantized_input(self) -> Port | None:
        """The 8-bit tensor that the input becomes at once, if there is one."""
        graph = self.graph
        first = next((cut for cut in graph.cuts if cut.op not in ("TRANSPOSE", "RESHAPE")), None)
        if first is None:
            return None
        runner = open_runner(graph.stage(graph.input, [first.tensor]))
        ports = [runner.input, runner.outputs[0]] if first.op == "QUANTIZE" else [runner.input]
        return next((port for port in ports if port.array.itemsize == 1), None)

    @property
    def rescales(self) -> bool:
        """Does it start by scaling down pixels from 0 to 255, as a Rescaling layer or preprocess_input does?"""
        graph = self.graph
        first = next((cut for cut in graph.cuts if not cut.relabels and cut.op not in _MOVING_OPS), None)
        if first is None or first.op not in _SCALING:
            return False
        low, high = _SCALING[first.op]
        return any(low < np.abs(data).mean() < high for data in graph.constants_of(first.position))


def _check_tflite(content: bytes) -> None:
    inputs = open_interpreter(content).get_input_details()
    if len(inputs) != 1:
        raise EdgePadError(f"The model has {len(inputs)} inputs. Export it with one, which holds the whole sample.")
    shape, free = inputs[0]["shape"].tolist(), inputs[0]["shape_signature"].tolist()
    if len(shape) < 2 or shape[0] != 1 or -1 in free[1:] or math.prod(shape) > MAX_INPUT_VALUES:
        raise EdgePadError(
            f"The model's input has the shape {free}. Export it with a batch size of 1, and a fixed sample shape of "
            f"at most {MAX_INPUT_VALUES} values."
        )
    if inputs[0]["dtype"] not in _SCORE_TYPES:
        raise EdgePadError(f"The model takes {np.dtype(inputs[0]['dtype'])}. Export it with a float32 or 8-bit input.")


def _is_feature_map(graph: Graph, output: np.ndarray, fewest: int = _FEWEST_FEATURES) -> bool:
    """A coarse grid, or a row of tokens, with many channels. A segmentation's grid is a fine one."""
    if output.ndim not in (3, 4) or _is_vector(output.shape) or not graph.cuts:
        return False
    rows, columns, channels = as_grid(graph.cuts[-1].shape)
    is_coarse = rows * columns * _LEAST_SHRINKING <= math.prod(graph.shape(graph.input))
    return is_coarse and fewest <= channels <= MAX_CHANNELS and channels % 8 == 0


def _check_output(graph: Graph, output: np.ndarray, ends_in_probabilities: bool) -> None:
    remedy = "Give a classifier, or one of the detectors that edge-pad reads: SSD, YOLO, MediaPipe's and FOMO."
    if _is_feature_map(graph, output):
        raise gives_features(f"its output has the shape {output.shape}")
    if not _is_vector(output.shape):
        raise EdgePadError(f"The output has the shape {output.shape}, which is not one score for each class. {remedy}")
    if output.dtype not in _SCORE_TYPES:
        raise EdgePadError(f"The output holds labels or class numbers ({output.dtype}). Export the scores with them.")
    if output.size > MAX_CLASSES:
        raise EdgePadError(f"The model has {output.size:,} classes, and the limit is {MAX_CLASSES:,}.")
    if output.size == math.prod(graph.shape(graph.input)) > 16 and not ends_in_probabilities:
        raise EdgePadError(
            f"The output is as large as the input ({output.size} values), as in an autoencoder. {remedy}"
        )


def _hidden_layer(graph: Graph) -> tuple[Cut, Pooling]:
    last_weights = max((position for position, op in enumerate(graph.ops) if op in _WEIGHTED_OPS), default=0)
    earlier = [cut for cut in graph.cuts if cut.position < last_weights and not cut.relabels]
    usable = [cut for cut in earlier or graph.cuts if cut.shape[-1] <= MAX_CHANNELS]
    if not usable:
        raise EdgePadError(f"The model has no layer of at most {MAX_CHANNELS} channels at which it can be cut.")
    rows, columns, channels = as_grid(usable[-1].shape)
    while rows * columns > 1 and rows * columns * channels > _MOST_HIDDEN_FEATURES:
        rows, columns = (rows - 1, columns) if rows > columns else (rows, columns - 1)
    return usable[-1], Pooling(rows, columns)


def analyse(content: bytes, features_only: bool = False) -> Classifier:
    """With `features_only`, the model's own answers do not matter, so it may also be an embedding model."""
    if engine_of(content) == "ncnn":
        raise EdgePadError("In NCNN, edge-pad takes only YOLO detectors. Export this model as ONNX or TFLite.")
    try:
        if engine_of(content) == "litert":  # an ONNX file was checked as its shapes were fixed
            _check_tflite(content)
        graph = open_graph(content)
        outputs = list(zip(map(graph.name, graph.outputs), _blank_outputs(content), strict=True))
        index = _main_output(outputs, features_only)
        name, output = outputs[index]
        if len(outputs) > 1:  # without the ops that only the others need
            graph = open_graph(graph.stage(graph.input, [graph.outputs[index]]))
        if output.array.dtype in _SCORE_TYPES:
            open_runner(graph.content)  # it refuses what no stage can have
    except EdgePadError:
        raise
    except (ValueError, RuntimeError, MemoryError) as error:
        raise EdgePadError(f"The model does not run ({str(error).strip()}). Export or download it again.") from error
    if not _STATEFUL_OPS.isdisjoint(graph.ops):
        raise EdgePadError("The model keeps state between samples. Export it with stateful=False and frozen variables.")
    if features_only and _is_feature_map(graph, output.array, _FEWEST_TO_TEACH):
        return Classifier(graph, "embedding", graph.cuts[-1], Pooling(), None, False, name, len(outputs) - 1)
    ending = [cut for cut in graph.cuts if not cut.relabels][-2:]
    last_op = ending[-1].op if ending else None
    _check_output(graph, output.array, last_op in ("SOFTMAX", "LOGISTIC"))
    # A softmax may also be spelt out in other ops, or be followed by an average.
    kind: Any = "probabilities" if last_op in ("SOFTMAX", "LOGISTIC") or _are_probabilities(output) else "logits"
    size = output.array.size
    before_softmax = ending[0] if len(ending) == 2 and last_op == "SOFTMAX" and ending[0].size == size else None
    sigmoids = size > 1 and last_op == "LOGISTIC"
    model = Classifier(graph, kind, *_hidden_layer(graph), before_softmax, sigmoids, name, len(outputs) - 1)
    if features_only and model.seems_headless(_FEWEST_TO_TEACH) and size <= MAX_CHANNELS:
        return replace(model, kind="embedding", hidden=graph.cuts[-1], pooling=Pooling())
    return model


def find_cut(model: Classifier, layer: str) -> Cut:
    cuts = [cut for cut in model.graph.cuts if cut.position <= model.hidden.position]
    for matches in (lambda cut: cut.layer == layer, lambda cut: layer.lower() in map(str.lower, cut.layers)):
        if named := [cut for cut in cuts if matches(cut)]:
            return named[-1]
    similar = difflib.get_close_matches(layer, dict.fromkeys(cut.layer for cut in cuts), n=4, cutoff=0)
    raise EdgePadError(
        f"The model cannot be cut at {layer!r}: that is no hidden layer's name, or a connection skips over it. The "
        f"nearest names are {some(similar)}; `edge-pad inspect MODEL` lists them all."
    )
