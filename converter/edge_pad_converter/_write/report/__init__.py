"""Self-contained pages about a result."""

from collections.abc import Callable

from edge_pad._base import EdgePadError


def load_renderer() -> Callable[..., str]:
    """The function that writes a conversion's page. Its libraries are imported only here."""
    try:
        from edge_pad_converter._write.report.page import render
    except ImportError as error:
        raise EdgePadError(
            '--report needs the convert extra. In the project\'s folder: pip install ".[convert]"'
        ) from error
    return render
