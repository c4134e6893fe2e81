"""`edge-pad eval` and `edge-pad bench`, when the data is a video."""

import os
from argparse import Namespace
from itertools import islice
from typing import Any

from edge_pad._base import EdgePadError, check_writable, dimensions, paragraphs, percent, table, write_whole
from edge_pad._cli.flags import Add, accelerator_of, load_options
from edge_pad._cli.printing import show
from edge_pad._measure import Report, compare_stream, evaluate_stream, timeline_page
from edge_pad._model import load
from edge_pad._sources import Video

_MOST_TIMED_FRAMES = 10_000


def video_flags(add: Add) -> None:
    add("--forgive-ties", action="store_true", help="for a video: count no near tie as a changed answer")
    add("--seed", type=int, metavar="N", help="for a video: the seed of the audits (default 0)")


def refuse_video_flags(args: Namespace) -> None:
    given = {"--forgive-ties": args.forgive_ties, "--seed": args.seed is not None, "--report": vars(args).get("report")}
    for flag, value in given.items():
        if value:
            raise EdgePadError(f"{flag} is for a video, and {args.data} is not one. Leave it out.")


def _stream_options(args: Namespace) -> dict[str, Any]:
    budget = {} if args.budget is None else {"budget": args.budget}
    return {**budget, "forgive_ties": args.forgive_ties, "seed": args.seed or 0}


def evaluate_video(args: Namespace) -> None:
    if args.foreign:
        raise EdgePadError("--foreign is compared with separate samples, not with a video. Give a folder as --data.")
    if args.report:
        check_writable(args.report)
    model = load(args.bundle, **load_options(args))
    report, timeline = evaluate_stream(model, Video(args.data), **_stream_options(args))
    if args.report:
        page = timeline_page(os.path.basename(args.data), report, timeline, _facts(report))
        write_whole(args.report, page.encode(errors="replace"))
    show(args, report, lambda _: paragraphs(stream_eval_text(report), _eval_verdict(report)))


def bench_video(args: Namespace) -> None:
    model = load(args.bundle, **load_options(args))
    shots = islice(Video(args.data), args.samples or _MOST_TIMED_FRAMES)
    show(
        args,
        compare_stream(model, shots, args.threads, accelerator_of(args), **_stream_options(args)),
        stream_bench_text,
    )


def _facts(report: Report) -> list[tuple[str, str]]:
    low, high = report["estimate_interval"]
    changed = f"{percent(report['changed'])} of {report['frames']} answers differ from the whole model's"
    if report["forgive_ties"]:
        changed += f" by more than a near tie ({percent(report['disagreement'])} at all)"
    return [
        ("Changed", f"{changed}; the budget is {percent(report['budget'])}, on average over runs"),
        (
            "Audits",
            f"{report['audits']}, from which the stream itself estimates {percent(report['estimate'])} "
            f"(95% interval {percent(low)} to {percent(high)})",
        ),
        ("Oldest", f"{report['oldest']} frames since the model ran"),
        ("Flicker", f"the whole model's own answer changes on {percent(report['whole_model_flicker'])} of frames"),
    ]


def answered_table(report: Report) -> str:
    return table(["answered by", "frames"], [[name, percent(share)] for name, share in report["shares"].items()])


def stream_eval_text(report: Report) -> str:
    return paragraphs(answered_table(report), "\n".join(f"{title:<10}{text}" for title, text in _facts(report)))


def _eval_verdict(report: Report) -> str:
    if report["changed"] <= report["budget"]:
        return "This run kept within the budget.\nNext: time it, with `edge-pad bench BUNDLE --data VIDEO`."
    return (
        "This run went over the budget, as single runs may: the bound is on the average over the random audits.\n"
        f"Next: try another --seed, or leave room with --budget {report['budget'] / 2:g}."
    )


def _bench_verdict(report: Report) -> str:
    if report["speedup"] >= 1.05:
        return "Streaming pays on this video.\nNext: `edge-pad eval BUNDLE --data VIDEO` counts the changed answers."
    return (
        "Streaming does not pay on this video: it is short, or its answers change too often to be reused.\n"
        "Next: try a longer one, --forgive-ties, or a greater --budget."
    )


def timing_table(report: Report) -> str:
    contenders = (("edge-pad", report["edge_pad"]), ("whole model", report["whole_model"]))
    rows = [[name, *(f"{times[key]:.3f}" for key in ("mean_ms", "p50_ms", "p95_ms"))] for name, times in contenders]
    return table(["ms", "mean", "p50", "p95"], rows)


def stream_bench_text(report: Report) -> str:
    lines = [
        f"Speed-up  {report['speedup']:.2f}x on {report['frames']} frames of {dimensions(report['frame_size'])} from a "
        f"cold start, threads: {report['threads']}",
        "Baseline  a bilinear resize and the whole model, on every frame",
        f"Decoding  {report['decode_ms']:.3f} ms a frame; with it, the speed-up is "
        f"{report['speedup_with_decoding']:.2f}x",
        f"Hardware  {report['hardware']}",
    ]
    return paragraphs(timing_table(report), answered_table(report), "\n".join(lines), _bench_verdict(report))
