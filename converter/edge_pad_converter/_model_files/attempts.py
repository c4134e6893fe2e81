"""Running TensorFlow and Keras quietly, and turning their failures into a cause and a remedy."""

import contextlib
import io
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, import_extra, some, without_native_stderr


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """TensorFlow writes pages of diagnostics to stderr, and chatters on stdout, which is for results."""
    loggers = [logging.getLogger(name) for name in ("tensorflow", "absl")]
    states = [logger.disabled for logger in loggers]
    try:
        for logger in loggers:
            logger.disabled = True
        with contextlib.redirect_stdout(io.StringIO()), without_native_stderr(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, state in zip(loggers, states, strict=True):
            logger.disabled = state


def library(name: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with without_native_stderr():
        return import_extra(name, "convert", "Keras models need the convert extra")


@contextlib.contextmanager
def _attempt(explain: Callable[[str], str]) -> Iterator[None]:
    """TensorFlow raises every kind of exception for a bad file."""
    try:
        with _quietly():
            yield
    except EdgePadError:
        raise
    except Exception as error:
        chain: list[BaseException] = [error]
        while len(chain) < 8 and (earlier := chain[-1].__cause__ or chain[-1].__context__):
            chain.append(earlier)
        text = "\n".join(str(link) or type(link).__name__ for link in reversed(chain))
        if re.search("No space left|File too large|Disk quota|No usable temporary", text):
            raise EdgePadError("Cannot write a temporary file. Make room, or set TMPDIR to another folder.") from error
        raise EdgePadError(explain(re.sub(r"\x1b\[[0-9;]*m", "", text))) from error


def _gist(text: str) -> str:
    """The innermost complaint, without the compiler's locations and listings."""
    complaint = re.search(r"error: (?!loc\()(.+)|Exception encountered.*\n+(.+)", text)
    line = (complaint[1] or complaint[2]) if complaint else text.strip().partition("\n")[0]
    return re.split(r"\. (?:Full object config|Received|Got)|loc\(", line)[0][:200].strip().rstrip(".")


def loading(path: Path) -> contextlib.AbstractContextManager[None]:
    def explain(text: str) -> str:
        custom = re.search(
            r"(?:Could not locate \w+|Unknown [\w ]+:|Could not interpret \w+ function identifier:) '?([\w>.]+)", text
        )
        if custom:
            return (
                f"{path.name} cannot be loaded: it uses {custom[1].rstrip('.')!r}, which is not part of Keras. Load it "
                "yourself, with custom_objects, and pass the model to edge_pad_converter.convert."
            )
        return (
            f"{path.name} cannot be loaded: {_gist(text)}.\nIf the file is whole, convert it where it was trained: "
            "pass the model to edge_pad_converter.convert, or give a .tflite."
        )

    return _attempt(explain)


def converting(cause: Callable[[], str | None] = lambda: None) -> contextlib.AbstractContextManager[None]:
    """`cause` may know better than TensorFlow's message why the conversion failed."""

    def explain(text: str) -> str:
        ops = list(dict.fromkeys(re.findall(r"'tf\.(\w+)' op", text)))
        layers = dict.fromkeys(re.findall(r"([^\"/\n]+)/[^\"/\n]+\".*: '\w+\.\w+' op", text))
        if known := cause():
            return f"The model cannot be converted to TFLite: {known}"
        if ops:
            where = f", used in {some(layers, 3)}" if layers else ""
            return (
                f"The model cannot be converted to TFLite, which has no built-in op for {some(ops)}{where}. Replace "
                "that layer, or do its work before the model."
            )
        return (
            f"The model cannot be converted to TFLite: {_gist(text)}.\nCheck that it runs on one sample, and that "
            "tf.lite.TFLiteConverter converts it without Flex ops."
        )

    return _attempt(explain)
