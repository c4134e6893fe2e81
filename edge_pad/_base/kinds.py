"""The kinds of file that edge-pad writes, told by their content, so that one never replaces a file of another kind."""

import io
import os
import re
import zipfile
from typing import IO, Literal

from edge_pad._base.errors import EdgePadError

Kind = Literal["a bundle", "an exported model", "a report", "a saved learner"]

_HEAD_BYTES = 2048  # a report's title lies within these
_ZIP_MEMBERS: dict[Kind, set[str]] = {
    "a bundle": {"manifest.json", "shell.bin"},
    "an exported model": {"preprocessing.json"},
    "a saved learner": {"format.npy", "counts.npy", "labels.npy"},
}


def _kind_in(file: IO[bytes]) -> Kind | None:
    head = file.read(_HEAD_BYTES)
    if re.match(rb"<!doctype html>.*<title>[^<]*edge-pad", head, re.DOTALL):
        return "a report"
    try:
        members = set(zipfile.ZipFile(file).namelist())
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return None
    return next((kind for kind, needed in _ZIP_MEMBERS.items() if needed <= members), None)


def kind_of(content: bytes) -> Kind | None:
    return _kind_in(io.BytesIO(content))


def check_replaceable(path: str | os.PathLike[str], kind: Kind | None) -> None:
    """Refuse to write a file of this kind over one of another. None stands for all kinds that are not ours."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file:
        found = _kind_in(file)
    is_damaged_bundle = found is None and kind == "a bundle" and os.fspath(path).lower().endswith(".pad")
    if found != kind and not is_damaged_bundle:
        what = found or f"not {kind} from edge-pad"
        raise EdgePadError(f"{path} is {what}, and would be lost. Give another name to write to, or delete it first.")
