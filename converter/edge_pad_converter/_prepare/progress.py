"""Progress bars."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any], count: int, what: str) -> Iterable[Any]:
    """Shown on a terminal and in a notebook, but not in a log. The bar is text, which needs no notebook widgets."""
    return tqdm(items, desc=what, total=count, leave=False, disable=False if "ipykernel" in sys.modules else None)
