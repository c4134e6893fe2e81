"""The whole model, as it labels views for a student."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import as_logits, bind_input, bind_pooling, not_finite, open_runner
from edge_pad._format import Pooling
from edge_pad_converter._fit.int8_forms import real_input
from edge_pad_converter._fit.training.hints import Tap
from edge_pad_converter._prepare import Problem

_MIRROR_BLIND = 0.45  # a model is blind to mirroring if that moves its logits by less than this part of their spread


class Seen(NamedTuple):
    real: np.ndarray  # the input, with the channels last
    logits: np.ndarray  # centred
    hidden: np.ndarray
    cells: list[np.ndarray]  # at each tap


class Teacher:
    def __init__(self, problem: Problem, taps: Sequence[Tap]) -> None:
        self._problem, model = problem, problem.model
        logits = model.before_softmax.tensor if model.before_softmax else model.graph.output
        tensors = list(dict.fromkeys([logits, model.hidden.tensor, *(tap.cut.tensor for tap in taps)]))
        self._runner = open_runner(model.graph.stage(model.graph.input, tensors))
        ports = dict(zip(tensors, self._runner.outputs, strict=True))
        self._taps = [(tap, ports[tap.cut.tensor]) for tap in taps]
        self._fill = bind_input(problem.input, self._runner.input)
        self._pool, self._hidden = bind_pooling(ports[model.hidden.tensor], Pooling())
        self._probabilities = model.kind == "probabilities" and not model.before_softmax

    def __call__(self, raw: np.ndarray) -> Seen:
        self._fill(np.ascontiguousarray(raw).ravel())
        self._runner.invoke()
        self._pool()
        logits = as_logits(self._runner.outputs[0].real().ravel(), self._probabilities, floor=1e-6)
        if not np.isfinite(logits).all():
            raise EdgePadError(f"{not_finite()} Check --mean and --std.")
        real = real_input(self._problem, self._runner.input.real())
        cells = [tap.cells(port.real()) for tap, port in self._taps]
        return Seen(real, logits - logits.mean(), self._hidden.copy(), cells)

    def is_blind_to_mirroring(self, raws: Sequence[np.ndarray], seen: Sequence[Seen]) -> bool:
        """`seen` is what it made of `raws` as they are."""
        if raws[0].ndim < 3:
            return False
        plain, mirrored = np.array([one.logits for one in seen]), [self(raw[:, ::-1]).logits for raw in raws]
        return bool((plain - mirrored).std() < _MIRROR_BLIND * (plain - plain.mean(0)).std())
