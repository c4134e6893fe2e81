"""`edge-pad scan`: the visits in recordings, listed as they are found."""

import contextlib
import os

from msgspec import to_builtins

from edge_pad._base import EdgePadError, log, printable, to_json
from edge_pad._cli.flags import Add, Arguments, interpreter_flags, parse_count
from edge_pad._cli.watch import add_setting_flags
from edge_pad._scan import Scan, time_text

ABOUT = "search recordings for visits, and give each a picture and a clip"

EXAMPLES = """
edge-pad scan yolov8n.tflite /media/card -o last-night --classes person,car
edge-pad scan gate.pad "recordings/2026-12-*" -o gate --no-clips
"""


class Incomplete(EdgePadError):
    exit_status = 1


def add_flags(add: Add) -> None:
    add("model", metavar="BUNDLE_OR_MODEL", help="a .pad file, or a model")
    add("recordings", nargs="+", metavar="RECORDINGS", help="files, folders or globs")
    add("-o", "--output", required=True, metavar="DIR", help="the folder for the results; a scan goes on from it")
    add("--jobs", type=parse_count, metavar="N", help="the number of workers (default: one for each core)")
    add("--no-tiles", dest="tiles", action="store_false", help="look only at the whole picture, and miss far objects")
    add("--no-moving", dest="moving", action="store_false", help="also list objects that never move")
    add("--no-clips", dest="clips", action="store_false", help="save only a picture of each visit")
    add_setting_flags(add, ("classes", "threshold", "zone", "region", "drawn_on", "hold", "min_confidence", "budget"))
    add_setting_flags(add, ("family", "mean", "std", "labels"))
    interpreter_flags(add)


def run(args: Arguments) -> None:
    from tqdm import tqdm  # a legacy install may lack it, and must still run the other commands
    from tqdm.contrib.logging import logging_redirect_tqdm

    bar = tqdm(total=1.0, disable=None, leave=False, bar_format="{l_bar}{bar}| {remaining} left")
    scan = Scan(vars(args), progress=lambda done: bar.update(min(done, 1.0) - bar.n))
    with bar, logging_redirect_tqdm([log]), contextlib.closing(iter(scan)) as visits:
        try:
            for visit in visits:
                line = f"{time_text(visit.start)}  {visit.label} {visit.confidence:.0%} for {visit.seconds:.1f} s"
                with tqdm.external_write_mode():
                    print(to_json(to_builtins(visit, enc_hook=str)) if args.json else printable(line), flush=True)
        except KeyboardInterrupt:
            log.warning("The scan is not finished. The same command goes on from here.")
            raise
    log.info(f"Visits found: {len(scan.visits)}. Open {os.path.join(args.output, 'index.html')}")
    if scan.faults:
        raise Incomplete(f"{len(scan.faults)} of the recordings could not be read in full. The page names them.")
