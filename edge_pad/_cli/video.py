"""`edge-pad eval` and `edge-pad bench`, when the data is a video."""

import os
from argparse import Namespace
from typing import Any

from edge_pad._base import EdgePadError, dimensions, paragraphs, percent, some, table, write_whole
from edge_pad._cli.flags import Add, accelerator_of, load_options
from edge_pad._cli.printing import show
from edge_pad._cli.timeline import timeline_page
from edge_pad._cli.watch import add_setting_flags
from edge_pad._config import SensorSettings, settings_from
from edge_pad._format import Bundle, read_any_bundle
from edge_pad._measure import LATE, compare_stream, evaluate_stream
from edge_pad._model import ActivePlan, load
from edge_pad._sources import is_timed_folder, is_video, open_recording
from edge_pad._wording import Report

_MOST_TIMED_FRAMES = 10_000
_WATCH_FLAGS = (
    "classes",
    "count",
    "threshold",
    "zone",
    "region",
    "drawn_on",
    "hold",
    "min_confidence",
    "max_age",
    "forgive_ties",
    "seed",
)


def video_flags(add: Add) -> None:
    add_setting_flags(add, _WATCH_FLAGS)


def _video_flags_given(args: Namespace) -> list[str]:
    return [f"--{key.replace('_', '-')}" for key in (*_WATCH_FLAGS, "report") if key in args.given]


def is_stream(args: Namespace) -> bool:
    """Is the data to be played in order? Timed stills are, unless they can serve as samples and no flag says so."""
    if is_video(args.data):
        return True
    if not is_timed_folder(args.data):
        return False
    if _video_flags_given(args):
        return True
    with os.scandir(args.data) as entries:
        labelled = any(entry.is_dir() or entry.name.lower().endswith((".csv", ".tsv")) for entry in entries)
    bundle = read_any_bundle(args.bundle)
    has_exits = isinstance(bundle, Bundle) and ActivePlan.manifest_of(bundle).plans
    return not (labelled or has_exits or "foreign" in args.given)


def refuse_video_flags(args: Namespace) -> None:
    for flag in _video_flags_given(args):
        raise EdgePadError(f"{flag} is for a video or timed stills, and {args.data} is neither. Leave it out.")


def _settings(args: Namespace) -> SensorSettings:
    given = {key: getattr(args, key) for key in (*_WATCH_FLAGS, "budget")}
    return settings_from(SensorSettings, {**given, "model": args.bundle, "seed": args.seed or 0})


def evaluate_video(args: Namespace) -> None:
    if args.foreign:
        raise EdgePadError("--foreign is compared with separate samples, not with a video. Give a folder as --data.")
    model, recording = load(args.bundle, **load_options(args)), open_recording(args.data)
    report, timeline = evaluate_stream(model, recording, _settings(args))
    if args.report:
        page = timeline_page(os.path.basename(os.path.abspath(args.data)), report, timeline, _facts(report))
        write_whole(args.report, page.encode(errors="replace"))
    show(args, report, lambda _: paragraphs(stream_eval_text(report), _eval_verdict(report)))


def bench_video(args: Namespace) -> None:
    model, recording = load(args.bundle, **load_options(args)), open_recording(args.data)
    most = args.samples or _MOST_TIMED_FRAMES
    report = compare_stream(model, recording, _settings(args), most, args.threads, accelerator_of(args))
    show(args, report, stream_bench_text)


def _event_text(event: dict[str, Any]) -> str:
    what = f"{event['label']} {event['count']}" if "count" in event else event["label"]
    return f"{what} at {event['time']:.1f} s" + (f" by {event['seconds']:.1f} s" if "seconds" in event else "")


def _event_facts(events: Report) -> list[tuple[str, str]]:
    missed, extra, late = (len(events[kind]) for kind in ("missed", "extra", "late"))
    summary = f"{events['whole_model']} by the whole model; {missed} missed, {extra} extra, {late} over {LATE:g} s late"
    kinds = [kind for kind in ("missed", "extra", "late") if events[kind]]
    return [("Events", summary), *((kind.title(), some(map(_event_text, events[kind]))) for kind in kinds)]


def _facts(report: Report) -> list[tuple[str, str]]:
    low, high = report["estimate_interval"]
    changed = f"{percent(report['changed'])} of {report['frames']} answers differ from the whole model's"
    if report["forgive_ties"]:
        changed += f" by more than a near tie ({percent(report['disagreement'])} at all)"
    return [
        *_event_facts(report["events"]),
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
    if report["events"]["missed"]:
        return (
            "Some of the whole model's events were missed. Only what it says for --hold plus --max-age seconds on end "
            "is sure to be seen.\nNext: to catch shorter ones too, lower --max-age or --budget."
        )
    if report["changed"] <= report["budget"]:
        return "This run kept within the budget.\nNext: time it, with `edge-pad bench BUNDLE --data VIDEO`."
    return (
        "This run went over the budget, as single runs may: the bound is on the average over the random audits.\n"
        f"Next: try another --seed, or leave room with --budget {report['budget'] / 2:g}."
    )


def _bench_verdict(report: Report) -> str:
    if report["speedup_with_decoding"] >= 1.05:
        return "Streaming pays on this video.\nNext: `edge-pad eval BUNDLE --data VIDEO` compares the events."
    return (
        "Streaming does not pay on this video: it is short, decoding takes most of the time, or its answers change too "
        "often to be reused.\n"
        "Next: try a longer one, --forgive-ties, or a greater --budget."
    )


def timing_table(report: Report) -> str:
    contenders = (("edge-pad", report["edge_pad"]), ("whole model", report["whole_model"]))
    rows = [[name, *(f"{times[key]:.3f}" for key in ("mean_ms", "p50_ms", "p95_ms"))] for name, times in contenders]
    return table(["ms", "mean", "p50", "p95"], rows)


def stream_bench_text(report: Report) -> str:
    lines = [
        f"Speed-up  {report['speedup_with_decoding']:.2f}x from the file to the answers, in one pass over "
        f"{report['frames']} frames of {dimensions(report['frame_size'])}, threads: {report['threads']}",
        "Baseline  decoding, a bilinear resize and the whole model, on every frame",
        f"Decoding  {report['decode_ms']:.3f} ms a frame, on both sides; without it, {report['speedup']:.2f}x",
        f"Hardware  {report['hardware']}",
    ]
    return paragraphs(timing_table(report), answered_table(report), "\n".join(lines), _bench_verdict(report))
