"""Putting tables and figures into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from edge_pad._base import write_whole

ROOT = Path(__file__).parents[1]


def table(name: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, and put it between its markers wherever a page has them."""
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    text = "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)
    print(f"{name}\n{text}", flush=True)
    start, end = f"<!-- table: {name} -->\n", "<!-- end -->"
    block = re.compile(f"{start}.*?{end}", re.DOTALL)
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        content, count = block.subn(lambda _: f"{start}\n{text}\n{end}", page.read_text(encoding="utf-8"))
        if count:
            write_whole(page, content.encode())


def figure(name: str, drawing: Figure) -> None:
    for axes in drawing.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    (ROOT / "docs" / "figures").mkdir(exist_ok=True)
    drawing.savefig(ROOT / "docs" / "figures" / f"{name}.png", dpi=90, metadata={"Software": None})
