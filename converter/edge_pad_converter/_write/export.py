"""`edge-pad export`: the whole cascade as one standard .tflite, in which nested IF ops skip the remaining stages."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad._engine import UNSEEN_CLASS_DEFICIT, open_interpreter, score_named, stages_for, starts_track
from edge_pad._format import Bundle, under
from edge_pad._learn import TaughtHead, fit_guard
from edge_pad._model import ClassifierModel, Policy
from edge_pad_converter._graph import Builder, Tensor, made, pack, unpack
from edge_pad_converter._write.export_heads import export_distance, export_pooling, export_scores, export_spots
from edge_pad_converter._write.export_metadata import carry_over_names, preprocessing, with_files, write_metadata
from edge_pad_converter._write.export_teaching import ModelsEnd, export_guard, export_layout, export_revision

_NUDGE = 1.5  # quantization steps


class Exporter:
    def __init__(
        self,
        bundle: Bundle,
        gates: dict[int, tuple[int, float]],
        original: schema.ModelT,
        head: TaughtHead | None,
        extras: bool,
    ) -> None:
        """`gates` holds, for each stage that ends in an exit, that exit's index and its threshold."""
        self.bundle, self.manifest, self.gates, self.extras = bundle, bundle.manifest, gates, extras
        self.stages = stages_for(self.manifest, gates)
        main = original.subgraphs[0]
        self.input, self.output = main.tensors[main.inputs[0]], main.tensors[main.outputs[0]]
        self.head, self.labels = head, head.labels if head else self.manifest.labels
        if head:
            self.output = made(schema.TensorT, shape=[1, len(self.labels)], type=schema.TensorType.FLOAT32)
        self._has_own_novelty = head.basis.has_own_novelty if head else self.manifest.has_tables

    def build(self) -> schema.ModelT:
        ops = Builder()
        sample = ops.input(self.input)
        if not (self.manifest.has_tables or self.head):
            for stage in self.stages:
                sample = ops.stage(self.bundle.stages[stage], sample)[0]
            ops.graph.outputs = [sample.index]
            return ops.model
        spots = ops.operand(np.zeros((1, 1)))
        if self._has_own_novelty:
            tables, spread = under("final/spots", self.bundle.tables), self.manifest.final.spreads["spots"]
            spots = export_spots(ops, tables, self.manifest.input, sample, spread)
        self._continue(ops, self.stages, {"sample": sample, "spots": spots})
        return ops.model

    def _continue(self, ops: Builder, stages: list[int], known: dict[str, Tensor]) -> None:
        """Run stages up to the next exit, and branch there."""
        stage, *later = stages
        first = starts_track(self.manifest, stage)
        outputs = ops.stage(self.bundle.stages[stage], known["sample" if first else "cut"])
        known = {**known, "cut": outputs[0]}
        if not later:
            self._finish(ops, *self._at_the_end(ops, outputs, known), len(self.gates))
        elif stage not in self.gates:
            self._continue(ops, later, known)
        else:
            self._exit(ops, stage, later, known)

    def _exit(self, ops: Builder, stage: int, later: list[int], known: dict[str, Tensor]) -> None:
        index, threshold = self.gates[stage]
        exit, tables = self.manifest.exits[index], under(f"exits/{index}", self.bundle.tables)
        score = score_named(exit.score)
        cells = export_pooling(ops, known["cut"], exit.pooling)
        scores = export_scores(ops, exit.score, under("score", tables), ops.reshape(cells, (1, math.prod(cells.shape))))
        row, best = ops.argmax(scores), ops.top(scores, min(2, scores.shape[1]))
        distance = export_distance(ops, under("novelty", tables), cells, row, exit.spreads["distance"])
        novelty = ops.binary("MAXIMUM", distance, known["spots"])
        signs = [1.0, -1.0 * score.by_gap] if best.shape[1] == 2 else [1.0 - score.by_gap]
        slack = ops.dense(best, np.array([signs]), np.array([-threshold]))
        if exit.novelty_limit is not None:
            slack = ops.binary("MINIMUM", slack, ops.binary("SUB", np.array([[exit.novelty_limit]]), novelty))
        still_open = known.get("open")  # below zero once a guard has referred the sample to the whole model
        if guard := self.head and fit_guard(self.head, index):
            allowed = ops.binary("MAXIMUM", export_guard(ops, guard, cells, row), ops.unary("NEG", slack))
            still_open = ops.binary("MINIMUM", allowed, still_open) if still_open else allowed
        if still_open:
            slack = ops.binary("MINIMUM", slack, still_open)
        leaves = ops.binary("GREATER_EQUAL", slack, np.zeros((1, 1)))

        # Both branches take the same inputs, and each input is copied, so pass only what is still needed.
        passed = {"scores": scores, "novelty": novelty, "spots": known["spots"]}
        if still_open and any(other in self.gates for other in later):
            passed["open"] = still_open
        if any(starts_track(self.manifest, other) for other in later):
            passed["sample"] = known["sample"]
        if not starts_track(self.manifest, later[0]):
            passed["cut"] = known["cut"]
        then, otherwise = Builder(ops.model), Builder(ops.model)
        given, onward = (
            {name: side.input(ops.described(x)) for name, x in passed.items()} for side in (then, otherwise)
        )
        number = sorted(self.gates).index(stage)
        self._finish(then, self._as_output(then, given["scores"]), given["novelty"], number)
        self._continue(otherwise, later, onward)
        ops.graph.outputs = [x.index for x in ops.branch(leaves, list(passed.values()), then, otherwise)]

    def _as_output(self, ops: Builder, scores: Tensor) -> Tensor:
        """An exit's scores as the model's own kind of output, with the same best class even after quantizing."""
        classes, count = self.manifest.classes, len(self.labels)
        probabilities = self.manifest.final.kind == "probabilities" or self.head is not None
        single = np.prod(self.output.shape) == 1
        if len(classes) < count:
            lowest = ops.binary("SUB", -UNSEEN_CLASS_DEFICIT, ops.top(ops.unary("NEG", scores), 1))
            padded = ops.reshape(ops.concatenate([scores, lowest]), (len(classes) + 1,))
            scores = ops.reshape(ops.gather(padded, self._rows(count)), (1, count))
        if single:
            values = ops.dense(scores, np.array([[-1.0, 1.0]]))
            return ops.from_float(ops.unary("LOGISTIC", values) if probabilities else values, self.output)
        values = ops.unary("SOFTMAX", scores) if probabilities else scores
        quantization = self.output.quantization
        if self.output.type != schema.TensorType.FLOAT32 and quantization is not None:
            step = float(quantization.scale[0])
            behind = ops.binary("SUB", values, ops.top(values, 1))  # zero for the best class, below zero for the rest
            values = ops.binary("ADD", values, ops.binary("MAXIMUM", ops.binary("MUL", behind, 1e6), -_NUDGE * step))
            if not probabilities:  # logits may be shifted, so put the best at the top of the quantized range
                highest = (255 if self.output.type == schema.TensorType.UINT8 else 127) - int(quantization.zeroPoint[0])
                values = ops.binary("ADD", ops.binary("SUB", values, ops.top(values, 1)), highest * step)
        return ops.from_float(values, self.output)

    def _at_the_end(self, ops: Builder, outputs: list[Tensor], known: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The output and the novelty."""
        head, final = self.head, self.manifest.final
        far = novelty = known["spots"]
        if not self.extras and head is None:
            return outputs[0], novelty
        cells = export_pooling(ops, outputs[-1], final.pooling)
        cells = ops.reshape(cells, (1, 1, 1, math.prod(cells.shape)))
        if self._has_own_novelty:
            row = ops.gather(self._rows(len(self.manifest.labels)), ops.argmax(self._values(ops, outputs[0])))
            far = export_distance(
                ops, under("final/novelty", self.bundle.tables), cells, row, final.spreads["distance"]
            )
            novelty = ops.binary("MAXIMUM", far, novelty)
        if head is None:
            return outputs[0], novelty
        chances = None
        if not head.basis.replaces:
            logits = self._values(ops, outputs[0])
            if final.kind == "probabilities":
                logits = ops.unary("LOG", ops.binary("MAXIMUM", logits, 1e-12))
            chances = ops.unary("SOFTMAX", logits)
        layout = export_layout(ops, self.manifest.input, known["sample"]) if head.space.layout_share else None
        return export_revision(ops, head, ModelsEnd(cells, chances, far, novelty, layout))

    def _values(self, ops: Builder, output: Tensor) -> Tensor:
        """The model's own output, with a value for each class."""
        values = ops.reshape(ops.to_float(output), (1, math.prod(output.shape)))
        if values.shape[1] > 1:
            return values
        probabilities = float(self.manifest.final.kind == "probabilities")
        return ops.dense(values, np.array([[-probabilities], [1.0]]), np.array([probabilities, 0]))

    def _rows(self, count: int) -> np.ndarray:
        """For each of `count` classes, its row in the tables. Those that have none share the row after the last."""
        rows = np.full(count, len(self.manifest.classes), np.int32)
        rows[self.manifest.classes] = np.arange(len(self.manifest.classes))
        return rows

    def _finish(self, ops: Builder, output: Tensor, novelty: Tensor, number: int) -> None:
        extras = [ops.number(number, novelty), ops.reshape(novelty, (1,))] if self.extras else []
        ops.graph.outputs = [x.index for x in (output, *extras)]


def export(bundle: Bundle, budget: float | None = None, single_output: bool = False) -> tuple[bytes, dict[str, Any]]:
    """The file, and a description of its input and outputs."""
    if bundle.manifest.engine != "litert":
        raise EdgePadError("`export` writes TFLite, but this bundle's stages are ONNX. Run it with edge-pad itself.")
    policy = Policy(budget)
    loaded = ClassifierModel(bundle, policy)  # loading checks the tables against the stages
    manifest, head = loaded.plan.manifest, loaded.plan.head
    if not loaded.labels:
        raise EdgePadError("The model's classes were replaced, and no new ones are taught yet. Teach some first.")
    if loaded.predictor.cascade.final.sigmoids and (loaded.exits or (head and not head.basis.replaces)):
        raise EdgePadError(
            "This model has one sigmoid for each of several labels, and neither an early exit nor teaching gives such "
            "an output. Convert it again, which leaves out the exits."
        )
    exits, setting = policy.setting(manifest)
    pairs = zip(exits, setting.thresholds, strict=True)
    gates = {manifest.exits[index].stage: (index, threshold) for index, threshold in pairs if threshold is not None}
    whole, extras = bundle.whole_model(), loaded.plan.alarm is not None and not single_output
    original = unpack(whole)
    model = Exporter(bundle, gates, original, head, extras).build()
    carry_over_names(original, model)
    needs = preprocessing(manifest.input, original)
    if view := loaded.view:
        needs = {"region": [view.x, view.y, view.width, view.height], "frame": view.frame, **needs}
    if loaded.predictor.cascade.final.output_size == 1 and head is None:
        needs["second_class_above"] = 0.5 if manifest.final.kind == "probabilities" else 0.0
    files = write_metadata(whole, model, needs, loaded.labels, same_outputs=head is None)
    content = with_files(pack(model), files)
    open_interpreter(content)
    scores = "float32 chances of the taught model's classes" if head else "class scores, as in the original model"
    report = {
        "outputs": [scores, "the number of the exit taken", "the novelty"][: 3 if extras else 1],
        "exits": [*loaded.exits, "whole model"],
        "unknown_above": policy.alarm(setting) if loaded.exits else loaded.plan.alarm,
        "no_exits_because": manifest.notes.no_exits_because if head and not head.basis.replaces else None,
        "preprocessing": needs,
        "certified": head is None or loaded.plan.certificate is not None,
        "needs_audits": manifest.promise.audited and bool(loaded.exits),
    }
    return content, report
