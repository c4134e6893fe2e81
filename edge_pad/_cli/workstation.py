"""The commands that need the converter, which is imported only when one of them runs."""

import os
import tempfile
import zipfile
from argparse import Namespace
from itertools import islice

from edge_pad import _bench, _bundle, _evaluate, _text
from edge_pad._cli.device import show
from edge_pad._data import open_samples
from edge_pad._describe import describe
from edge_pad._errors import EdgePadError, log
from edge_pad._files import check_writable, write_whole
from edge_pad._interpreter import backend
from edge_pad._model import load


def _require_litert() -> None:
    if not backend().__name__.startswith("ai_edge_litert"):
        raise EdgePadError("This command needs ai-edge-litert, not tflite-runtime. Run it on a workstation.")


def _refuse_overwriting(output: str, *inputs: str | None) -> None:
    if any(
        path and os.path.exists(path) and os.path.exists(output) and os.path.samefile(path, output) for path in inputs
    ):
        raise EdgePadError(f"{output} is also an input, and would be lost. Give another name to write to.")


def convert(args: Namespace) -> None:
    _require_litert()
    from edge_pad_converter import convert

    for output in filter(None, (args.output, args.report)):
        _refuse_overwriting(output, args.model, args.data, args.holdout, args.labels)
    options = {name: value for name, value in vars(args).items() if name not in ("command", "json")}
    show(args, convert(**options).summary, _text.conversion_text)
    log.info(f"Wrote {args.output}")


def _is_bundle(path: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "shell.bin" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def inspect(args: Namespace) -> None:
    if args.path.lower().endswith(".pad") or _is_bundle(args.path):
        show(args, describe(_bundle.read(args.path)), _text.bundle_text)
        return
    _require_litert()
    from edge_pad_converter._inspect import inspect_model

    show(args, inspect_model(args.path, args.allow_code), _text.model_text)


def export(args: Namespace) -> None:
    _require_litert()
    from edge_pad_converter._export import export

    check_writable(args.output)
    _refuse_overwriting(args.output, args.bundle)
    content, report = export(_bundle.read(args.bundle), args.budget, args.single_output)
    write_whole(args.output, content)
    show(args, report, _text.export_text)


def demo(args: Namespace) -> None:
    _require_litert()
    from edge_pad_converter import _demo, convert

    log.info("Converting a ResNet-14 that was trained on Fashion-MNIST")
    with tempfile.TemporaryDirectory() as folder:
        path = args.output or os.path.join(folder, "demo.pad")
        made = convert(_demo.MODEL, _demo.TRAIN, path, holdout=_demo.VAL, labels=_demo.LABELS, report=args.report)
        log.info("Classifying and timing pictures that the conversion did not see")
        model = load(path)
        test = open_samples(_demo.TEST, model._input.shape)
        said = [(position, model.predict(raw)) for position, raw in islice(test.read(model._input), 6)]
        raws = _bench.draw(test, model._input, len(test))
        report = {
            "convert": made.summary,
            "examples": [
                {"truth": model.labels[int(test.tags[n])], "label": p.label, "confidence": p.confidence, "exit": p.exit}
                for n, p in said
                if test.tags
            ],
            "eval": _evaluate.evaluate(model, test),
            "bench": {**_bench.compare(model, raws, 3.0), **_bench.first_answer(path, {}, raws[0])},
        }
    show(args, report, _text.demo_text)
