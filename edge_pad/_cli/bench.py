"""`edge-pad bench`."""

from edge_pad._base import dimensions, fact_lines, paragraphs, table
from edge_pad._cli.flags import Add, Arguments, accelerator_of, load_options, parse_count, show
from edge_pad._cli.measuring import measuring_flags, open_inputs, video_settings
from edge_pad._measure import bench_inputs, compare, compare_stream, first_answer
from edge_pad._wording import Report, share_table

ABOUT = "time a bundle against its whole model"
EXAMPLES = """
edge-pad bench model.pad --data photos/test
edge-pad bench door.pad --data door.mp4
"""

_SECONDS = 3.0
_MOST_FRAMES = 10_000
_LEAST_GAIN = 1.05  # a smaller speed-up may be noise


def add_flags(add: Add) -> None:
    measuring_flags(add)
    add("--samples", type=parse_count, metavar="N", help="use at most this many (default 1000, or 10000 frames)")


def run(args: Arguments) -> None:
    model, recording = open_inputs(args)
    engine = args.threads, accelerator_of(args)
    if recording is None:
        inputs = bench_inputs(model, args.data, args.samples)
        report = compare(model, inputs, _SECONDS, *engine) | first_answer(args.bundle, load_options(args), inputs[0])
    else:
        report = compare_stream(model, recording, video_settings(args), args.samples or _MOST_FRAMES, *engine)
    show(args, report, lambda _: paragraphs(bench_text(report), _verdict(report)))


def _sample_facts(report: Report) -> dict[str, str]:
    memory = f", {report['peak_memory_mb']:.0f} MB at the peak" if report["peak_memory_mb"] else ""
    return {
        "Speed-up": f"{report['speedup']:.2f}x on {report['samples']} samples, threads: {report['threads']}",
        "Start-up": f"{report['startup_s']:.2f} s from a new process to its first answer{memory}",
    }


def _video_facts(report: Report) -> dict[str, str]:
    return {
        "Speed-up": f"{report['speedup_with_decoding']:.2f}x from the file to the answers, in one pass over "
        f"{report['frames']} frames of {dimensions(report['frame_size'])}, threads: {report['threads']}",
        "Baseline": "decoding, a bilinear resize and the whole model, on every frame",
        "Decoding": f"{report['decode_ms']:.3f} ms a frame, and {report['own_decode_ms']:.3f} ms with edge-pad; "
        f"without it, {report['speedup']:.2f}x",
    }


def bench_text(report: Report) -> str:
    sides = {"edge-pad": report["edge_pad"], "whole model": report["whole_model"]}
    rows = [[name, *(f"{value:.3f}" for value in times.values())] for name, times in sides.items()]
    facts = _video_facts(report) if "frames" in report else _sample_facts(report)
    return paragraphs(
        table(["ms", "mean", "p50", "p95"], rows),
        share_table(report),
        fact_lines(facts | {"Hardware": report["hardware"]}),
    )


def _verdict(report: Report) -> str:
    speedup = report["speedup_with_decoding" if "frames" in report else "speedup"]
    pays = speedup >= _LEAST_GAIN
    found = f"Here, edge-pad is {f'{speedup:.1f} times as fast as' if pays else 'no faster than'} the whole model."
    if "frames" not in report and len(report["exit_shares"]) == 1:
        step = "`edge-pad inspect BUNDLE` says what it can skip. A camera gains more: time that with --data VIDEO."
    elif pays:
        step = "see which answers change, with `edge-pad eval BUNDLE --data DATA`."
    elif "frames" in report:
        found += "\nThe video is short, decoding takes most of the time, or answers change too often to be reused."
        step = "try a longer one, --forgive-ties, or a greater --budget."
    else:
        step = "`edge-pad tune BUNDLE -o BUNDLE` looks for exits that pay on this machine."
    return f"{found}\nNext: {step}"
