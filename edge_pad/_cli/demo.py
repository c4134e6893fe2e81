"""`edge-pad demo`, and its clip: a noisy camera over a belt, which brings one garment after another."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, dimensions, log, paragraphs, percent, table
from edge_pad._cli.bench import bench_text
from edge_pad._cli.evaluate import video_text
from edge_pad._cli.flags import Add, Arguments, require_litert, show
from edge_pad._cli.serve import LOOPBACK, port_flag, serve
from edge_pad._config import SensorSettings
from edge_pad._datasets import open_samples
from edge_pad._measure import compare, compare_stream, draw, evaluate, evaluate_stream, first_answer
from edge_pad._opening import load_classifier
from edge_pad._sources import BgrPicture, Frame, import_av
from edge_pad._wording import Report

RATE = 25  # frames a second
SIDE = 336  # pixels, for each garment

_MOVING, _STILL = 10, 115  # frames for each garment
_NOISE = 5  # grey levels
_THINNING = 5  # the page's clip has every fifth frame, so it is written in a second or two

ABOUT = "convert, run, time and stream a small built-in model"

_GARMENTS = 24
_CAMERAS = f"""\
cameras:
  belt:
    source: videos/belt.mp4
    loop: true
    sensors:
      left: {{model: models/garments.pad, region: [0, 0, {SIDE}, {SIDE}]}}
      right: {{model: models/garments.pad, region: [{SIDE}, 0, {SIDE}, {SIDE}]}}
"""


class DrawnClip:
    """A `Recording` that needs no decoder. `garments` are small grey pictures."""

    name, rate = "belt", RATE

    def __init__(self, garments: Sequence[np.ndarray]) -> None:
        pictures = [Image.fromarray(np.squeeze(small)).resize((SIDE, SIDE)).convert("RGB") for small in garments]
        belt = np.hstack([np.zeros((SIDE, SIDE, 3), np.uint8), *map(np.asarray, pictures)])
        self._belt, self.count = np.minimum(belt, 255 - _NOISE), len(garments) * (_MOVING + _STILL)

    def __iter__(self) -> Iterator[Frame]:
        rng = np.random.default_rng(0)
        grain = rng.integers(0, _NOISE, (2 * SIDE, 2 * SIDE, 3), np.uint8, endpoint=True)
        for number in range(self.count):
            garment, step = divmod(number, _MOVING + _STILL)
            left = round(SIDE * (garment + min(step / _MOVING, 1)))
            y, x = rng.integers(0, SIDE, 2)
            pixels = self._belt[:, left : left + SIDE] + grain[y : y + SIDE, x : x + SIDE]
            yield Frame(number, number / RATE, BgrPicture(pixels))


def write_clip(path: Path, garments: Sequence[np.ndarray]) -> None:
    """For the page: two belts side by side, which move in turn."""
    av, half = import_av(), len(garments) // 2
    left = islice(DrawnClip(garments[:half]), 0, None, _THINNING)
    right = islice(DrawnClip(garments[half:]), _STILL // 2, None, _THINNING)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", RATE // _THINNING, width=2 * SIDE, height=SIDE, bit_rate=1_000_000)
        for frames in zip(left, right, strict=False):
            pixels = np.hstack([frame.rgb() for frame in frames])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def add_flags(add: Add) -> None:
    add("-o", "--output", metavar="OUT.pad", help="keep the bundle")
    add("--report", metavar="FILE.html", help="write a page about the result")
    add("--serve", action="store_true", help="only show the page of `edge-pad serve`, on a built-in clip")
    port_flag(add)


def run(args: Arguments) -> None:
    require_litert()
    if args.serve:
        _serve(args)
    else:
        _measure(args)


def _serve(args: Arguments) -> None:
    from edge_pad_converter import _demo, convert

    if args.output or args.report:
        raise EdgePadError("--serve keeps nothing. Leave out -o and --report, or run the demo without it.")
    with tempfile.TemporaryDirectory(prefix="edge-pad-demo-") as name, np.load(_demo.TEST) as test:
        folder = Path(name)
        for part in ("models", "videos"):
            (folder / part).mkdir()
        write_clip(folder / "videos" / "belt.mp4", test["x"][:_GARMENTS])
        convert(_demo.MODEL, None, folder / "models" / "garments.pad", labels=_demo.LABELS, mean=0, std=1)
        (folder / "cameras.yaml").write_text(_CAMERAS)
        log.info(f"Try anything: the settings are in {folder}, which is removed when you press Ctrl-C.")
        serve(folder / "cameras.yaml", LOOPBACK, args.port, (), args.json)


def _measure(args: Arguments) -> None:
    from edge_pad_converter import _demo, convert

    log.info("Converting a ResNet-14 that was trained on Fashion-MNIST")
    with tempfile.TemporaryDirectory() as folder:
        path = args.output or os.path.join(folder, "demo.pad")
        made = convert(
            _demo.MODEL, _demo.TRAIN, path, holdout=_demo.VAL, labels=_demo.LABELS, report=args.report, effort="quick"
        )
        log.info("Classifying and timing pictures that the conversion did not see")
        model = load_classifier(path)
        test = open_samples(_demo.TEST, model.input.shape)
        said = [(position, model.predict(raw)) for position, raw in islice(test.read(model.input), 6)]
        raws = draw(test, model.input, len(test))
        report = {
            "convert": made.summary,
            "examples": [
                {"truth": model.labels[int(test.tags[n])], "label": p.label, "confidence": p.confidence, "exit": p.exit}
                for n, p in said
                if test.tags
            ],
            "eval": evaluate(model, test),
            "bench": {**compare(model, raws, 3.0), **first_answer(path, {}, raws[0])},
        }
        log.info("Streaming a clip")
        clip, settings = DrawnClip(raws[:_GARMENTS]), SensorSettings(model=str(path), seed=0)
        report["stream"] = {
            "eval": evaluate_stream(model, clip, settings)[0],
            "bench": compare_stream(model, clip, settings, clip.count),
        }
    show(args, report, lambda _: demo_text(report, str(made)))


def demo_text(report: Report, conversion: str) -> str:
    rows = [[e["truth"], e["label"], percent(e["confidence"]), e["exit"] or "whole model"] for e in report["examples"]]
    result, timed = report["eval"], report["stream"]["bench"]
    return paragraphs(
        "1. Convert",
        conversion,
        "2. Classify",
        table(["picture", "answer", "confidence", "exit"], rows),
        f"Of {result['samples']} unseen pictures, {percent(result['disagreement'])} got another answer than the whole "
        f"model's.\nAccuracy {percent(result['accuracy'])} (whole model {percent(result['whole_model_accuracy'])})",
        "3. Benchmark",
        bench_text(report["bench"]),
        "4. Stream",
        f"A drawn clip of {dimensions(timed['frame_size'])}: a noisy camera over a belt that stops for each garment.",
        video_text(report["stream"]["eval"]),
        f"Speed-up  {timed['speedup']:.2f}x from a cold start, over a resize and the whole model on every frame",
        "Next: run `edge-pad watch MODEL VIDEO` or `edge-pad convert MODEL --data DATA -o OUT.pad` on your own model.",
        "To see the page on a built-in clip, run this and open http://127.0.0.1:8750 in a browser:\n"
        + _page_commands(),
    )


def _page_commands() -> str:
    """As they must be typed here: `make demo` does not put its environment on the PATH."""
    folder = "" if shutil.which("edge-pad") else os.path.relpath(os.path.dirname(sys.executable)) + os.sep
    install = "" if all(map(find_spec, ("flask", "waitress", "av"))) else f'  {folder}pip install ".[serve]"\n'
    return f"{install}  {folder}edge-pad demo --serve"
