"""`run`, `eval` and `bench` on pictures, for a model that watches classes."""

import io
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, paragraphs, percent, printable, table, write_whole
from edge_pad._cli.flags import accelerator_of
from edge_pad._cli.printing import show
from edge_pad._cli.video import timing_table
from edge_pad._measure import compare_detector, evaluate_detector
from edge_pad._model import DetectorModel, ObjectModel
from edge_pad._tasks import Detections, draw_objects
from edge_pad._wording import Report

_LONGEST_STEM = 200  # bytes; most file systems take 255
_JPEG_QUALITY = 90


def _refuse_for_classifiers(args: Namespace, *names: str) -> None:
    for name in names:
        if name in args.given:
            raise EdgePadError(f"--{name} is for a classifier, which gives one class for a picture. Leave it out.")


def _save_drawing(folder: Path, name: str, picture: np.ndarray, found: Detections) -> Path:
    """Under a name that no file has yet, since the folder may hold the user's own pictures."""
    plain = re.sub(r"\.[A-Za-z]\w{1,3}\b", "", Path(name).name)
    stem = re.sub(r"[^\w-]+", "-", plain).strip("-").encode()[:_LONGEST_STEM].decode(errors="ignore")
    folder.mkdir(parents=True, exist_ok=True)
    path, number = folder / f"{stem or 'picture'}.jpg", 1
    while path.exists():
        number += 1
        path = folder / f"{stem or 'picture'}-{number}.jpg"
    encoded = io.BytesIO()
    draw_objects(picture, found.objects).save(encoded, "JPEG", quality=_JPEG_QUALITY)
    write_whole(path, encoded.getvalue())
    return path


def run_objects(args: Namespace, model: ObjectModel) -> None:
    _refuse_for_classifiers(args, "top", "scores")
    if args.draw and not isinstance(model, DetectorModel):
        raise EdgePadError("--draw needs a detector. A multi-label model does not say where things are.")
    for name, picture in model.named_samples(args.inputs, args.channel_order == "bgr"):
        found = model.predict(picture, early_exit=not args.no_early_exit)
        row = {"input": name, "objects": found.as_dict()["objects"], "counts": found.counts}
        if args.draw:
            row["drawn"] = str(_save_drawing(Path(args.draw), name, picture, found))
        show(args, row, _objects_text)


def _objects_text(row: Report) -> str:
    def described(found: Report) -> str:
        where = " at {:.0f},{:.0f} to {:.0f},{:.0f}".format(*found["box"]) if found["box"] else ""
        return f"{found['label']} {found['confidence']:.0%}{where}"

    drawn = f" (drawn in {row['drawn']})" if "drawn" in row else ""
    return printable(f"{row['input']}: {'; '.join(map(described, row['objects'])) or 'nothing'}{drawn}")


def _pictures(args: Namespace, model: ObjectModel) -> Iterator[np.ndarray]:
    return (picture for _, picture in model.named_samples([args.data]))


def bench_objects(args: Namespace, model: ObjectModel) -> None:
    report = compare_detector(model, _pictures(args, model), args.samples, args.threads, accelerator_of(args))
    lines = (
        f"Speed-up  {report['speedup']:.2f}x on {report['samples']} pictures, threads: {report['threads']}\n"
        f"Hardware  {report['hardware']}"
    )
    step = "Next: most of the gain is on a camera. Time that with `edge-pad bench BUNDLE --data VIDEO`."
    show(args, report, lambda _: paragraphs(timing_table(report), lines, step))


def evaluate_objects(args: Namespace, model: ObjectModel) -> None:
    _refuse_for_classifiers(args, "foreign")
    show(args, evaluate_detector(model, _pictures(args, model)), _eval_text)


def _eval_text(report: Report) -> str:
    rows = [[row["label"], row["pictures"], row["objects"]] for row in report["per_class"]]
    return paragraphs(
        table(["class", "pictures", "objects"], rows) if rows else "No watched class was found.",
        f"Changed   {percent(report['disagreement'])} of {report['samples']} pictures' counts differ from the whole "
        "model's",
        "Nothing here says whether the objects are right: look at them with `edge-pad run BUNDLE DATA --draw DIR`.\n"
        "Next: `edge-pad eval BUNDLE --data VIDEO` checks a stream's answers and events.",
    )
