"""The result of a conversion."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._bundle import Bundle, write
from edge_pad._describe import describe
from edge_pad._evaluate import per_class
from edge_pad._files import PathLike
from edge_pad._text import conversion_text
from edge_pad_converter._problem import Problem
from edge_pad_converter._trace import Trace


@dataclass(frozen=True)
class Conversion:
    """Print it for the summary. `summary` holds the same as data, as `edge-pad convert --json` prints it."""

    summary: dict[str, Any]
    _bundle: Bundle = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the bundle, whole or not at all."""
        write(self._bundle, path)

    def __repr__(self) -> str:
        return conversion_text(self.summary)


def summarise(
    problem: Problem, bundle: Bundle, trace: Trace, answers: np.ndarray, speed: dict[str, Any], reason: str | None
) -> dict[str, Any]:
    """`answers` are the bundle's on the held-out samples, and `reason` says why it has no exits."""
    summary = {
        "model": problem.name,
        **describe(bundle),
        "no_exits_because": reason,
        "speedup": speed["speedup"],
        "whole_model_ms": speed["whole_model"]["mean_ms"],
        "hardware": speed["hardware"],
        "per_class": per_class(problem.labels, answers, trace.final.answers, trace.truth),
        "quantizing": None,
    }
    if trace.unquantized is not None:
        summary["quantizing"] = {
            "type": problem.options.quantize,
            "disagreement": float(np.mean(trace.unquantized != trace.final.answers)),
            "disagreement_with_exits": float(np.mean(trace.unquantized != answers)),
            "accuracy_before": None if trace.truth is None else float(np.mean(trace.unquantized == trace.truth)),
        }
    return summary
