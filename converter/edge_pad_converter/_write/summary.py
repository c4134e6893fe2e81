"""The result of a conversion."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._base import PathLike, paragraphs, percent, printable, write_whole
from edge_pad._format import AnyBundle, Bundle, bundle_bytes, parse_any_bundle
from edge_pad._measure import compare, describe, per_class
from edge_pad._model import ClassifierModel, model_of
from edge_pad._wording import Report, bundle_facts, class_table, detector_facts, exit_table
from edge_pad_converter._certify import Trace, in_use
from edge_pad_converter._prepare import Problem


@dataclass(frozen=True)
class Conversion:
    """Print it for the summary. `summary` holds the same as data, as `edge-pad convert --json` prints it."""

    summary: dict[str, Any]
    _bundle: AnyBundle = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the bundle, whole or not at all."""
        content = bundle_bytes(self._bundle)
        model_of(parse_any_bundle(io.BytesIO(content)))  # what cannot be opened must not replace a file that can
        write_whole(path, content)

    def __repr__(self) -> str:
        return conversion_text(self.summary)


def summarise(name: str, origins: dict[str, str], bundle: Bundle, speed: dict[str, Any] | None = None) -> Report:
    """The keys that every classifier's has. Without a `speed` on samples, `predict` is timed on a blank one."""
    speed = speed or compare(ClassifierModel(bundle), [np.zeros(bundle.manifest.input.shape, np.uint8)] * 4, 0.2)
    return {
        "model": name,
        **describe(bundle),
        "speedup": speed["speedup"],
        "whole_model_ms": speed["whole_model"]["mean_ms"],
        "hardware": speed["hardware"],
        "per_class": [],
        "quantizing": None,
        "origins": origins,
    }


def held_out_summary(problem: Problem, bundle: Bundle, trace: Trace) -> Report:
    replay, taken = in_use(bundle.manifest, trace)
    answers = replay.answers(taken)
    summary: Report = {"per_class": per_class(problem.labels, answers, trace.whole, trace.truth)}
    if trace.unquantized is not None:
        summary["quantizing"] = {
            "type": problem.options.quantize,
            "disagreement": float(np.mean(trace.unquantized != trace.whole)),
            "disagreement_with_exits": float(np.mean(trace.unquantized != answers)),
            "accuracy_before": None if trace.truth is None else float(np.mean(trace.unquantized == trace.truth)),
        }
    return summary


def origin_lines(report: Report) -> list[str]:
    """Where the size, the pixel range and the like came from, with a line for each place."""
    found: dict[str, list[str]] = {}
    for what, origin in report.get("origins", {}).items():
        found.setdefault(origin, []).append(what)
    lines = [printable(f"{', '.join(things)} from {origin}") for origin, things in found.items()]
    return [("          " if number else "Found     ") + line for number, line in enumerate(lines)]


def conversion_text(report: Report) -> str:
    if "family" in report:
        return "\n".join([*detector_facts(report), *origin_lines(report)])
    speed = f"{report['speedup']:.2f}x over {report['whole_model_ms']:.3g} ms"
    lines = [f"Speed-up  {speed}, on this machine with one thread"] if report["exits"] else []
    lines += [*bundle_facts(report), *origin_lines(report)]
    if quantizing := report["quantizing"]:
        before = quantizing["accuracy_before"]
        lines.append(
            f"Quantize  {quantizing['type']} alone changed {percent(quantizing['disagreement'])} of answers"
            + ("" if before is None else f" (accuracy before: {percent(before)})")
            + ". The bound is against the quantized model."
        )
    caveats = "\n".join(f"Caveat: {caveat}" for caveat in report["caveats"])
    return paragraphs(
        report["no_exits_because"],
        exit_table(report),
        class_table(report["per_class"]) if report["exits"] else None,
        "\n".join(lines),
        caveats,
    )
