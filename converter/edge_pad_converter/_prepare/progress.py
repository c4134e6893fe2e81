"""Progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress(items: Iterable[Any], count: int, what: str) -> Iterable[Any]:
    return tqdm(items, desc=what, total=count, leave=False, disable=None)
