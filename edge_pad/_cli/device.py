"""The commands that run on a board."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from edge_pad import _bench, _bundle, _evaluate, _text, _tune
from edge_pad._data import Samples, open_samples
from edge_pad._errors import EdgePadError, log
from edge_pad._files import check_writable
from edge_pad._inputs import stream
from edge_pad._lessons import teach
from edge_pad._model import Model, load
from edge_pad._prediction import Prediction

_LOAD_OPTIONS = ("threads", "delegate", "budget", "false_alarms", "unknown_rule", "target_accuracy", "ensand")


def show(args: Namespace, report: dict[str, Any], text: Callable[[dict[str, Any]], str]) -> None:
    print(json.dumps(report) if args.json else text(report), flush=True)


def _options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _LOAD_OPTIONS}


def _samples(model: Model, data: str) -> Samples:
    return open_samples(data, model._input.shape)


def _row(name: str, said: Prediction, args: Namespace) -> dict[str, Any]:
    fields = ("index", "label", "confidence", "exit", "unknown", "novelty", "abstained")
    row = {"input": name, **{field: getattr(said, field) for field in fields}}
    if args.top > 1:
        row["top"] = [{"label": label, "confidence": chance} for label, chance in said.top(args.top)]
    if args.scores and said.kl is not None and said.z is not None:
        row["kl"], row["z"] = ([float(s) if np.isfinite(s) else None for s in scores] for scores in (said.kl, said.z))
    return row


def run(args: Namespace) -> None:
    model = load(args.bundle, audit=args.audit, **_options(args))
    try:
        for name, sample in stream(args.inputs, model._input, args.channel_order == "bgr"):
            said = model.predict(sample, early_exit=not args.no_early_exit, scores=args.scores)
            show(args, _row(name, said, args), _text.answer_text)
    finally:  # a camera runs until Ctrl-C
        if args.audit:
            report = dataclasses.asdict(model.audit())
            report["exit_shares"] = {exit or _bench.WHOLE: share for exit, share in report["exit_shares"].items()}
            log.info(json.dumps({"audit": report}) if args.json else _text.audit_text(report))


def evaluate(args: Namespace) -> None:
    model = load(args.bundle, **_options(args))
    foreign = _samples(model, args.foreign) if args.foreign else None
    show(args, _evaluate.evaluate(model, _samples(model, args.data), foreign), _text.eval_text)


def bench(args: Namespace) -> None:
    model = load(args.bundle, **_options(args))
    raws = _bench.draw(_samples(model, args.data), model._input, args.samples)
    report = _bench.compare(model, raws, 3.0, args.threads, args.delegate)
    show(args, {**report, **_bench.first_answer(args.bundle, _options(args), raws[0])}, _text.bench_text)


def tune(args: Namespace) -> None:
    check_writable(args.output)
    tuned, plans = _tune.tune(_bundle.read(args.bundle), args.threads, args.delegate)
    _bundle.write(tuned, args.output)
    show(args, {"plans": plans, "hardware": _bench.hardware()}, _text.tune_text)


def learn(args: Namespace) -> None:
    if not args.data and (args.replace or not args.reset):
        raise EdgePadError("Give labelled samples with --data, or --reset alone to undo all teaching.")
    check_writable(args.output)
    model = load(args.bundle)
    exits = model.exits
    if args.reset or args.replace:
        model.reset(keep_classes=not args.replace)
    classes = teach(model, _samples(model, args.data)) if args.data else []
    model.save(args.output)
    show(args, {"classes": classes, "exits_turned_off": [] if model.exits else list(exits)}, _text.learn_text)


def pick(args: Namespace) -> None:
    model = load(args.bundle)
    names = model._best(stream(args.inputs, model._input), args.count, args.rule)
    show(args, {"picked": names}, lambda report: "\n".join(map(_text.printable, report["picked"])))
