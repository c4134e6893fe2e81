"""A scan's folder: a picture and a clip for each visit, the table, and the page."""

import csv
import io
import json
import re
from datetime import datetime
from importlib import resources
from pathlib import Path

from msgspec.structs import replace

from edge_pad._base import EdgePadError, PathLike, write_whole
from edge_pad._scan.pieces import Span
from edge_pad._scan.search import Sighting
from edge_pad._scan.visits import Visit, time_text
from edge_pad._sinks import WarnOnce, digest, folder_name
from edge_pad._sources import clip_of, seconds_of

OWN_FILES = "*_visit-????????.*"

_MARGIN, _LONGEST_CLIP = 3.0, 120.0  # seconds
_PRIVATE = 0o660  # a file's mode: not for other users


class Output:
    def __init__(self, folder: PathLike, clips: bool) -> None:
        self.folder, self._clips, self._no_clip = Path(folder), clips, WarnOnce("A visit has no clip")
        self.journal = self.folder / "scan.db"
        for name in ("visits.csv", "index.html"):
            if (self.folder / name).exists() and not self.journal.exists():
                raise EdgePadError(f"{self.folder / name} is not from a scan, and would be lost. Give another folder.")
        for name in ("pictures", "clips")[: 1 + clips]:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        self.journal.touch(_PRIVATE)

    def with_files(self, visit: Visit, seen: Sighting, spans: list[Span]) -> Visit:
        """The names tell the content, so what an earlier run has written is not written again."""
        mark = digest(f"{visit.file} {visit.offset:.1f} {visit.seconds:.1f} {visit.confidence}")
        name = f"{re.sub('[ :]', '_', time_text(visit.start))}_{folder_name(visit.label)}_visit-{mark}"
        picture, clip = self.folder / "pictures" / f"{name}.jpg", self.folder / "clips" / f"{name}.mp4"
        if seen.picture and not picture.exists():
            write_whole(picture, seen.picture, _PRIVATE)
        start, end = seen.start - _MARGIN, min(seen.end + _MARGIN, seen.start + _LONGEST_CLIP)
        parts = dict.fromkeys(span.part for span in spans if max(start, span.start) < min(end, span.end))
        if self._clips and parts and not clip.exists():
            try:
                content = clip_of(parts, start, end)
            except EdgePadError as error:
                self._no_clip.make(self._no_clip.reason or str(error))
            else:
                write_whole(clip, content, _PRIVATE)
        return replace(visit, picture=picture if picture.exists() else None, clip=clip if clip.exists() else None)

    def write(self, visits: list[Visit], faults: list[str], done: float | None) -> None:
        """`done` is the share that has been searched, or None once that is all."""
        rows = [self._row(visit) for visit in sorted(visits, key=_order)]
        table = csv.writer(text := io.StringIO())
        table.writerows([Visit.__struct_fields__, *(map(_as_text, row.values()) for row in rows)])
        encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"  # Excel needs the mark
        write_whole(self.folder / "visits.csv", text.getvalue().encode(encoding, "backslashreplace"), _PRIVATE)
        data = json.dumps({"visits": rows, "faults": faults, "done": done}).replace("<", "\\u003c")
        page = (resources.files("edge_pad._scan") / "page.html").read_text("utf-8")
        write_whole(self.folder / "index.html", page.replace('"SCAN"', data).encode(), _PRIVATE)
        if done is None:  # a visit that new files have made longer has new names
            used = {path for visit in visits for path in (visit.picture, visit.clip)}
            for path in {*self.folder.glob(f"pictures/{OWN_FILES}"), *self.folder.glob(f"clips/{OWN_FILES}")} - used:
                path.unlink()

    def _row(self, visit: Visit) -> dict[str, str]:
        picture, clip = (f"{path.parent.name}/{path.name}" if path else "" for path in (visit.picture, visit.clip))
        times = map(time_text, (visit.start, visit.end, visit.seconds))
        cells = visit.label, *times, f"{visit.confidence:.2f}", str(visit.file), time_text(visit.offset), picture, clip
        return dict(zip(Visit.__struct_fields__, cells, strict=True))


def _order(visit: Visit) -> tuple[bool, float]:
    return (False, seconds_of(visit.start)) if isinstance(visit.start, datetime) else (True, visit.start)


def _as_text(cell: str) -> str:
    """A spreadsheet would run such a name as a formula."""
    return f"'{cell}" if re.match(r"\s*[=+@-]", cell) else cell
