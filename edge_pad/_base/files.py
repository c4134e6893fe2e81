"""Reading a user's file, and writing one whole or not at all: never over an input, or a file of another kind."""

import contextlib
import io
import os
import re
import secrets
import stat
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Literal

from edge_pad._base.errors import EdgePadError

PathLike = str | os.PathLike[str]
FileKind = Literal["a bundle", "an exported model", "a report", "a saved learner"]

_HEAD_BYTES = 2048  # a report's title lies within these
_ZIP_MEMBERS: dict[FileKind, set[str]] = {
    "a bundle": {"manifest.json", "shell.bin"},
    "an exported model": {"preprocessing.json"},
    "a saved learner": {"format.npy", "counts.npy", "labels.npy"},
}

# In a folder of samples or a model's folder, every file counts as an input, apart from an earlier bundle or report.
_OWN_OUTPUTS = (".pad", ".html", ".htm", "")


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read(size or limit + 1)  # a pipe or a device has no size
    except OSError as error:
        raise EdgePadError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if max(size, len(content)) > limit:
        held = f"{size >> 20} MB" if size else "too much"
        raise EdgePadError(f"{path} holds {held}; the limit for such a file is {limit >> 20} MB.")
    return content


def decode_text(content: bytes, name: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgePadError(f"{name} is not UTF-8 text (byte {error.start}). Save it again as UTF-8.") from error


def _check_writable(path: PathLike) -> None:
    """Fail before a long job rather than after it."""
    if os.path.isdir(path):
        raise EdgePadError(f"{path} is a folder. Give the name of the file to write.")
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise EdgePadError(f"Cannot write {path}: its folder is missing or read-only.")


def _kind_in(file: IO[bytes]) -> FileKind | None:
    head = file.read(_HEAD_BYTES)
    if re.match(rb"<!doctype html>.*<title>[^<]*edge-pad", head, re.DOTALL):
        return "a report"
    try:
        members = set(zipfile.ZipFile(file).namelist())
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return None
    return next((kind for kind, needed in _ZIP_MEMBERS.items() if needed <= members), None)


def check_replaceable(path: PathLike, kind: FileKind | None) -> None:
    """Refuse to write a file of this kind over one of another. None stands for all kinds that are not ours."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file:
        found = _kind_in(file)
    is_damaged_bundle = found is None and kind == "a bundle" and os.fspath(path).lower().endswith(".pad")
    if found != kind and not is_damaged_bundle:
        what = found or f"not {kind} from edge-pad"
        raise EdgePadError(f"{path} is {what}, and would be lost. Give another name to write to, or delete it first.")


def _copy_access(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with contextlib.suppress(PermissionError):  # a FAT memory card has no permissions to keep
        os.chmod(draft, stat.S_IMODE(old.st_mode))


def write_whole(path: PathLike, content: bytes, mode: int = 0o666) -> None:
    """Replace `path` in one step, so that a kill, a power cut or a full disk leaves the old file as it was.

    A file that is replaced keeps its permissions, and a new one gets `mode`. One of another kind is refused.
    """
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not os.path.isfile(target):
        raise EdgePadError(f"{path} is not a regular file. Give the name of the file to write.")
    draft = target.with_name(f".edge-pad-{secrets.token_hex(4)}.part")
    try:
        check_replaceable(path, _kind_in(io.BytesIO(content)))
        try:
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                if target.exists():
                    _copy_access(target.stat(), draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EdgePadError(f"Cannot write {path}: {error.strerror}. Any earlier file is unchanged.") from error
    with contextlib.suppress(OSError):  # until the folder is on the disk too, a power cut brings the old file back
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextlib.contextmanager
def temporary_writes() -> Iterator[None]:
    """Around writes to the temporary folder, which is often small, and sometimes read-only."""
    try:
        yield
    except OSError as error:
        raise EdgePadError(
            f"Cannot write a temporary file: {error.strerror or error}. Make room, or set TMPDIR to another folder."
        ) from error


def _paths(values: Iterable[object]) -> Iterator[PathLike]:
    return (value for value in values if isinstance(value, str | os.PathLike) and value)


def _same_file(one: PathLike, other: PathLike) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)


def _is_read_from(folder: PathLike, path: PathLike) -> bool:
    file = Path(os.path.realpath(path))
    is_read = file.suffix.lower() not in _OWN_OUTPUTS and os.path.isfile(file)
    return is_read and Path(os.path.realpath(folder)) in file.parents


def check_outputs(outputs: Iterable[object], inputs: Iterable[object]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output. Only paths are looked at."""
    taken: list[PathLike] = []
    sources = [path for path in _paths(inputs) if os.path.exists(path)]
    for output in _paths(outputs):
        _check_writable(output)
        if any(_same_file(source, output) or _is_read_from(source, output) for source in sources):
            raise EdgePadError(f"{output} is also an input, and would be lost. Give another name to write to.")
        if any(_same_file(output, other) for other in taken):
            raise EdgePadError(f"{output} is given for two outputs, so one would be lost. Give each its own name.")
        taken.append(output)


def file_stamp(path: PathLike) -> tuple[int, ...] | None:
    """It changes whenever the file does, or one that lies in the folder. None if there is no such file."""
    try:
        statuses = [os.stat(own) for own in (path, *sorted(filter(os.path.isfile, Path(path).glob("*"))))]
    except (OSError, ValueError):
        return None
    return tuple(n for own in statuses for n in (own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns))
