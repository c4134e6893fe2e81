"""`edge-pad inspect MODEL`: where a classifier can be cut, or what a detector is."""

from typing import Any

from edge_pad._base import PathLike
from edge_pad._engine import open_runner
from edge_pad_converter._detect import as_detector, convert_detector
from edge_pad_converter._graph import analyse, seconds, time_shares
from edge_pad_converter._model_files import for_engine, open_model
from edge_pad_converter._prepare import Options


def inspect_model(path: PathLike, allow_code: bool = False) -> dict[str, Any]:
    opened = open_model(path, allow_code)
    file = for_engine(opened)
    if found := as_detector(opened, file, None, False):
        return convert_detector(*found, Options(), (), None).summary
    model = analyse(file.content)
    reference = open_runner(model.graph.content)
    shares = time_shares(model.graph, model.graph.cuts, reference)
    hidden = [pair for pair in zip(model.graph.cuts, shares, strict=True) if pair[0].position <= model.hidden.position]
    last_of_layer = {cut.layer: (cut, share) for cut, share in hidden}  # the one that --at takes
    return {
        "model": file.name,
        "input": {"shape": list(model.shape), "type": reference.input.array.dtype.name},
        "classes": model.classes,
        "output": model.kind,
        "whole_model_ms": float(seconds([reference.invoke])[0] * 1e3),
        "cuts": [
            {"layer": cut.layer, "shape": list(cut.shape[1:]), "time_share": float(share / shares[-1])}
            for cut, share in sorted(last_of_layer.values(), key=lambda pair: pair[0].position)
        ],
    }
