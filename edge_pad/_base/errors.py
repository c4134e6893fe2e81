"""How problems reach the user: one exception, one logger."""

import importlib
import logging
from collections.abc import Collection
from typing import Any, overload

from edge_pad._base.text import some

log = logging.getLogger("edge_pad")


class EdgePadError(ValueError):
    """Bad input. The message names the cause and the remedy."""


def damaged(cause: object) -> EdgePadError:
    return EdgePadError(f"The bundle is damaged ({cause}). Copy it again, or make a new one with `edge-pad convert`.")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A module that comes with one of the package's extras. `purpose` starts the message where it is missing."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EdgePadError(f'{purpose} ({error}). In the project\'s folder, run: pip install ".[{extra}]"') from error


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise EdgePadError(f"{name} must be one of {some(choices, 12)}, not {value!r}.")


@overload
def as_share(name: str, value: float | str) -> float: ...
@overload
def as_share(name: str, value: None) -> None: ...
def as_share(name: str, value: Any) -> float | None:
    """A share given as 0.05, "0.05" or "5%". None stays None. The range is for the caller to check."""
    try:
        if isinstance(value, str) and value.rstrip().endswith("%"):
            return float(f"{value.rstrip()[:-1].strip()}e-2")  # unlike a division, this gives exactly 0.007 for "0.7%"
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise EdgePadError(f'{name} must be a share such as 0.05 or "5%", not {value!r}.') from None


def require_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise EdgePadError(f"{name} must lie between 0 and 1 (write 5% as 0.05), not {value}.")
