"""The names of the model's classes, and the orders in which the samples' own names might be meant."""

import os
from collections.abc import Callable
from typing import Any

from edge_pad._base import EdgePadError, log, read_bytes
from edge_pad._datasets import MAX_LABELS_BYTES, Samples, check_labels, match_tags, natural_order, parse_labels
from edge_pad_converter._graph import Classifier, gives_features
from edge_pad_converter._model_files import Fact, ModelFile

_Parse = Callable[[bytes, object, int], list[str]]


def _own_names(samples: Samples | None) -> list[str]:
    """In the order in which they first appear."""
    return [tag for tag in dict.fromkeys(samples.tags or ()) if isinstance(tag, str)] if samples else []


def _given_names(given: Any, count: int, parse: _Parse) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return parse(read_bytes(given, MAX_LABELS_BYTES), given, count)
    if isinstance(given, dict):
        return parse(repr({_plain(k): _plain(v) for k, v in given.items()}).encode(), "The map of labels", count)
    return check_labels([str(label) for label in given], "The list of labels", count)


def find_names(
    file: ModelFile, count: int, given: Any, samples: Samples | None = None, parse: _Parse = parse_labels
) -> Fact[list[str]] | None:
    """From the user or the model's files. A file beside it that seems to be another model's is passed over."""
    if given is not None:
        return Fact(_given_names(given, count, parse), "--labels")
    own = [name for name in _own_names(samples) if not name.isdecimal()]
    for names_file in file.names:
        what = f"The list of names in {file.name}" if names_file.is_sure else names_file.origin
        try:
            names = parse(names_file.value, what, count)
        except EdgePadError as error:
            if names_file.is_sure:
                raise EdgePadError(f"{error} To override it, give --labels.") from error
            log.warning(f"The labels file beside the model is not used: {error}")
            continue
        if names_file.is_sure or len(own) != count or len(match_tags(own, names)) == count:
            return Fact(names, names_file.origin)
        log.warning(
            f"{names_file.origin} is not used, since it does not name the samples' classes. To use it, give --labels."
        )
    return None


def _plain(value: Any) -> Any:
    """A NumPy scalar as Python's own."""
    return value.item() if hasattr(value, "item") else value


def numerals(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def usual_orders(samples: Samples, count: int) -> dict[str, list[str]]:
    """The ways in which training code orders the samples' names, the likeliest first. Empty if they do not fit."""
    names = _own_names(samples)
    if names and set(names) < set(numerals(count)):
        names = numerals(count)  # numbered folders, some of which are missing
    stated = {"as the data lists them": list(samples.class_order)} if len(set(samples.class_order)) == count else {}
    names = next(iter(stated.values()), names)
    if len(names) != count:
        return {}
    orders = stated | {
        "sorted as text, as Keras does": sorted(names),
        "sorted as numbers": sorted(names, key=natural_order),
        "sorted without regard to case": sorted(names, key=str.casefold),
        "as they first appear": names,
    }
    distinct = {tuple(order): name for name, order in reversed(orders.items())}
    return {name: order for name, order in orders.items() if distinct[tuple(order)] == name}


def require_classes(model: Classifier, named: bool) -> None:
    """Names vouch for an output that does not look like class scores."""
    if model.seems_headless() and not named:
        otherwise = " If they are class scores, name them with --labels."
        raise gives_features(f"its {model.output_size} outputs come from no dense layer", otherwise)
    if model.output_size == 1 and model.kind == "logits" and not named:
        raise EdgePadError(
            "The model has one linear output, as in regression. If that is the logit of two classes, name them with "
            "--labels."
        )
