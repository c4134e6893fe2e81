"""`edge-pad run`."""

import dataclasses
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, log, percent, printable, to_json, write_whole
from edge_pad._cli.flags import DATA_HELP, Add, check_flags, load_flags, load_options, parse_count, parse_share, show
from edge_pad._cli.measuring import model_flags
from edge_pad._cli.parser import Arguments
from edge_pad._measure import WHOLE
from edge_pad._model import DetectorModel, Model
from edge_pad._opening import load
from edge_pad._tasks import Detections, draw_objects
from edge_pad._wording import Report, tally

ABOUT = "classify images, arrays, videos or a camera, or find objects in them"
EXAMPLES = """edge-pad run model.pad photo.jpg --top 3
edge-pad run model.pad photos/ --audit 5% --json
edge-pad run yard.pad photo.jpg --draw boxes/"""

_LONGEST_STEM = 200  # bytes; most file systems take 255
_JPEG_QUALITY = 90


def add_flags(add: Add) -> None:
    model_flags(add)
    add("inputs", nargs="+", metavar="INPUT", help=f"an image, {DATA_HELP}, or camera:N")
    add("--top", type=parse_count, default=1, metavar="K", help="show the best K classes")
    add("--draw", metavar="DIR", help="for a detector: save each picture there, with its boxes")
    add("--tiles", action="store_true", help="for a detector: also find far objects, in tiles of a large picture")
    add("--scores", action="store_true", help="run the whole model, and add each class's KL and Z score")
    add("--no-early-exit", action="store_true", help="always run the whole model")
    add("--audit", type=parse_share, default=0.0, metavar="SHARE", help="check this share against the whole model")
    add("--channel-order", type=str.lower, choices=("rgb", "bgr"), default="rgb", help="of pictures stored as arrays")
    load_flags(add)


def run(args: Arguments) -> None:
    model = load(args.bundle, audit=args.audit, **load_options(args) | {"classes": args.classes})
    check_flags(args, model)
    if args.draw and not isinstance(model, DetectorModel):
        raise EdgePadError("--draw needs a detector. This model does not say where things are.")
    inputs, found = 0, Counter[str]()
    try:
        for name, sample in model.named_samples(args.inputs, args.channel_order == "bgr"):
            row = _answer(args, model, name, sample)
            show(args, row, _objects_text if "objects" in row else _class_text)
            found.update(row["counts"] if "objects" in row else [row["label"]])
            inputs += 1
    finally:  # a camera runs until Ctrl-C
        if args.audit:
            report = dataclasses.asdict(model.audit())
            report["exit_shares"] = {exit or WHOLE: share for exit, share in report["exit_shares"].items()}
            log.info(to_json({"audit": report}) if args.json else _audit_text(report))
    if inputs > 1 and not args.json:  # in the log, so that the list can be piped
        log.info(f"Found in {inputs} inputs: {tally(found)}.")


def _answer(args: Arguments, model: Model, name: str, sample: np.ndarray) -> Report:
    answer = model.predict(sample, early_exit=not args.no_early_exit, scores=args.scores, tiles=args.tiles)
    row = {"input": name, **answer.as_dict()}
    del row["reused"], row["age"]  # only a stream sets these
    if args.top > 1:
        row["top"] = [{"label": label, "confidence": chance} for label, chance in answer.top(args.top)]
    if args.draw:
        row["drawn"] = str(_save_drawing(Path(args.draw), name, sample, answer))
    return row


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


def _objects_text(row: Report) -> str:
    def described(found: Report) -> str:
        where = " at {:.0f},{:.0f} to {:.0f},{:.0f}".format(*found["box"]) if found["box"] else ""
        return f"{found['label']} {found['confidence']:.0%}{where}"

    drawn = f" (drawn in {row['drawn']})" if "drawn" in row else ""
    return printable(f"{row['input']}: {'; '.join(map(described, row['objects'])) or 'nothing'}{drawn}")


def _class_text(row: Report) -> str:
    ranked = ", ".join(f"{entry['label']} {entry['confidence']:.0%}" for entry in row.get("top", [row]))
    notes = [row["exit"] or "whole model", *(flag for flag in ("unknown", "abstained") if row[flag])]
    scores = [
        f"\n  {name.upper():2} " + " ".join("-" if score is None else f"{score:.3f}" for score in row[name])
        for name in ("kl", "z")
        if name in row
    ]
    return printable(f"{row['input']}: {ranked} ({', '.join(notes)})") + "".join(scores)


def _audit_text(report: Report) -> str:
    shares = ", ".join(f"{name} {share:.0%}" for name, share in report["exit_shares"].items())
    verdict = "THE BOUND NO LONGER HOLDS, so convert again with recent samples" if report["alarm"] else "no alarm"
    return (
        f"Audit: {report['changed']} of {report['audited']} checked answers changed, against a bound of "
        f"{percent(report['bound'])}; {verdict}. Exits: {shares}"
    )
