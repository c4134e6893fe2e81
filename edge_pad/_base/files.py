"""Reading a user's file, and writing one whole or not at all."""

import os
import secrets
from pathlib import Path

from edge_pad._base.errors import EdgePadError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        size = os.stat(path).st_size
        if size > limit:
            raise EdgePadError(f"{path} holds {size >> 20} MB; the limit for such a file is {limit >> 20} MB.")
        return Path(path).read_bytes()
    except OSError as error:
        raise EdgePadError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def decode_text(content: bytes, name: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgePadError(f"{name} is not UTF-8 text (byte {error.start}). Save it again as UTF-8.") from error


def check_writable(path: PathLike) -> None:
    """Fail before a long job rather than after it."""
    target = Path(path)
    if target.is_dir():
        raise EdgePadError(f"{path} is a folder. Give the name of the file to write.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise EdgePadError(f"Cannot write {path}: its folder is missing or read-only.")


def write_whole(path: PathLike, content: bytes) -> None:
    """Replace `path` in one step, so that a kill, a power cut or a full disk leaves the old file as it was."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise EdgePadError(f"{path} is not a regular file. Give the name of the file to write.")
    draft = target.with_name(f".edge-pad-{secrets.token_hex(4)}.part")
    try:
        try:
            with open(draft, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EdgePadError(f"Cannot write {path}: {error.strerror}. Any earlier file is unchanged.") from error


def refuse_overwriting(output: str, *inputs: str | None) -> None:
    if any(
        path and os.path.exists(path) and os.path.exists(output) and os.path.samefile(path, output) for path in inputs
    ):
        raise EdgePadError(f"{output} is also an input, and would be lost. Give another name to write to.")
