"""`edge-pad learn`: teaching a model a whole labelled data set."""

from collections import Counter
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._data import LabelIndex, Samples, match_tags
from edge_pad._model.model import Model, parts_of


def teach(model: Model, samples: Samples) -> list[dict[str, Any]]:
    """Teach every sample. Returns, for each class, how many there were and how many the model now gets right."""
    if samples.tags is None:
        raise EdgePadError("Teaching needs labels. Put the samples in a folder for each class, or save them with y.")
    before, spec = model.labels, parts_of(model).input.in_rgb()
    known = match_tags(samples.tags, before, may_count_from_one=False)  # a number past the last class is a new class
    names = [before[known[tag]] if tag in known else str(tag) for tag in samples.tags]
    for position, raw in samples.read(spec):
        model.learn(raw, names[position])
    index, taught, right = LabelIndex(model.labels), Counter[int](), Counter[int]()
    for position, raw in samples.read(spec):
        wanted = index.find(names[position]) or 0
        taught[wanted] += 1
        right[wanted] += model.predict(raw).index == wanted
    return [
        {"label": model.labels[number], "new": number >= len(before), "samples": count, "right_now": right[number]}
        for number, count in taught.items()
    ]
