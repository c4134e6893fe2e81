"""A taught head in a bundle's tables."""

import numpy as np

from edge_pad._base import damaged
from edge_pad._format import TAUGHT, Bundle, checked, prefixed, rows_of, under
from edge_pad._learn.basis import Basis
from edge_pad._learn.earlier_formats import EarlierBasis, EarlierHead
from edge_pad._learn.head import TaughtHead
from edge_pad._learn.lessons import lesson_tables, read_lessons


def read_head(bundle: Bundle, width: int | None = None) -> TaughtHead | None:
    """What a bundle was taught. `width` is that of the model's features, to check the tables against."""
    manifest, tables = bundle.manifest, under(TAUGHT, bundle.tables)
    if (taught := manifest.taught) is None:
        return None
    if width is None:
        width = np.shape(tables.get("nothing", tables.get("centres", [])))[-1]
    if "nothing" in tables:
        basis = Basis(bundle, taught.replace, checked(tables, {"nothing": (rows_of(tables, "nothing"), width)})[0])
    else:
        basis = EarlierBasis.read(bundle, taught, tables, width)
    exits = range(len(manifest.exits)) if basis.sights_exits else ()
    widths = [*(rows_of(basis.novelty_tables(f"exits/{index}"), "scale") for index in exits), width]
    lessons = read_lessons(under("lessons", tables), taught, widths, max(len(manifest.labels), 1), basis.sees_layout)
    without_lessons = len(basis.centres) if isinstance(basis, EarlierBasis) else 0
    if len(lessons) < len(taught.labels) or not all(list(lessons.values())[without_lessons:]):
        raise damaged("its taught labels do not match its taught samples")
    head = (EarlierHead if isinstance(basis, EarlierBasis) else TaughtHead)(basis, lessons, tables.get("weights"))
    if head.lessons:
        inputs = head.space.inputs(head.lessons[0].seen)
        checked({"weights": head.weights}, {"weights": (len(lessons) + 1, inputs.size)})
    return head


def head_tables(head: TaughtHead) -> dict[str, np.ndarray]:
    return prefixed(TAUGHT, {**head.tables(), **prefixed("lessons", lesson_tables(head.by_label))})
