"""`edge-pad bench`."""

from argparse import Namespace

from edge_pad._base import paragraphs
from edge_pad._cli.flags import (
    DATA_HELP,
    Add,
    accelerator_of,
    load_flags,
    load_options,
    parse_count,
    warn_of_idle_flags,
)
from edge_pad._cli.objects import bench_objects
from edge_pad._cli.printing import show
from edge_pad._cli.video import bench_video, is_stream, refuse_video_flags, timing_table, video_flags
from edge_pad._datasets import open_samples
from edge_pad._measure import compare, draw, first_answer
from edge_pad._model import ClassifierModel, ObjectModel, load
from edge_pad._wording import Report, share_table

ABOUT = "time a bundle against its whole model"
EXAMPLES = """
edge-pad bench model.pad --data photos/test
edge-pad bench door.pad --data door.mp4
"""


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("--data", required=True, help=f"{DATA_HELP}; or a video, which is played as a stream")
    add("--samples", type=parse_count, metavar="N", help="use at most this many (default 1000, or 10000 frames)")
    video_flags(add)
    load_flags(add)


def run(args: Namespace) -> None:
    if is_stream(args):
        bench_video(args)
        return
    refuse_video_flags(args)
    model = load(args.bundle, **load_options(args))
    if isinstance(model, ObjectModel):
        bench_objects(args, model)
    elif isinstance(model, ClassifierModel):
        _bench_classifier(args, model)


def _bench_classifier(args: Namespace, model: ClassifierModel) -> None:
    warn_of_idle_flags(args, model)
    raws = draw(model.in_view(open_samples(args.data, model.input.shape)), model.input, args.samples or 1000)
    report = compare(model, raws, 3.0, args.threads, accelerator_of(args))
    show(args, {**report, **first_answer(args.bundle, load_options(args), raws[0])}, _with_verdict)


def bench_text(report: Report) -> str:
    lines = [f"Speed-up  {report['speedup']:.2f}x on {report['samples']} samples, threads: {report['threads']}"]
    if "startup_s" in report:
        memory = f", {report['peak_memory_mb']:.0f} MB at the peak" if report["peak_memory_mb"] else ""
        lines.append(f"Start-up  {report['startup_s']:.2f} s from a new process to its first answer{memory}")
    lines.append(f"Hardware  {report['hardware']}")
    return paragraphs(timing_table(report), share_table(report), "\n".join(lines))


def _with_verdict(report: Report) -> str:
    if len(report["exit_shares"]) == 1:
        verdict = "No exit is on, so this is the whole model's speed.\nNext: `edge-pad inspect BUNDLE` says why."
    elif report["speedup"] < 1.05:
        verdict = "The exits do not pay here.\nNext: `edge-pad tune BUNDLE -o BUNDLE` looks for a plan that does."
    else:
        verdict = "The exits pay here.\nNext: see which answers they change, with `edge-pad eval BUNDLE --data DATA`."
    return paragraphs(bench_text(report), verdict)
