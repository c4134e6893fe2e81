"""A model's file, and what its export says about it, with where it says so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from edge_pad._format import Filter, Resize

T = TypeVar("T")
Normalisation = tuple[tuple[float, ...], tuple[float, ...]]

MAX_SIDE = 4096  # of a model's input picture

_Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
_Mean = Annotated[float, Meta(gt=-1e9, lt=1e9)]
_Std = Annotated[float, Meta(gt=0, lt=1e9)]
_TYPES: dict[str, Any] = {
    "normalisation": tuple[
        Annotated[tuple[_Mean, ...], Meta(min_length=1)], Annotated[tuple[_Std, ...], Meta(min_length=1)]
    ],
    "bgr": bool,
    "size": tuple[_Side, _Side],
    "resize": Resize,
    "crop_share": Annotated[float, Meta(gt=0, le=1)],
    "filter": Filter,
    "task": str,
    "range_doubt": str,
}


@dataclass(frozen=True)
class Fact(Generic[T]):
    value: T
    origin: str  # a file's name, or a phrase that can follow "from"
    is_sure: bool = True  # false for a guess, such as a file that may belong to another model in the folder


@dataclass(frozen=True)
class Stated:
    normalisation: Fact[Normalisation] | None = None  # mean and std for pixels from 0 to 255, in the model's order
    bgr: Fact[bool] | None = None
    size: Fact[tuple[int, int]] | None = None  # height and width
    resize: Fact[Resize] | None = None
    crop_share: Fact[float] | None = None
    filter: Fact[Filter] | None = None
    task: Fact[str] | None = None  # as Ultralytics names it, or "multi-label"
    range_doubt: Fact[str] | None = None  # why a detector's family does not tell its pixel range

    @property
    def is_bgr(self) -> bool:
        return self.bgr is not None and self.bgr.value

    def without(self, origin: str) -> "Stated":
        theirs = [name for name, fact in vars(self).items() if fact and fact.origin == origin]
        return replace(self, **dict.fromkeys(theirs))


@dataclass(frozen=True)
class ModelFile:
    name: str
    content: bytes
    original: Callable[[np.ndarray], np.ndarray] | None = None  # the model before conversion, to check against
    rescales: bool = False  # its first Keras layer scales down pixels from 0 to 255
    stated: Stated = field(default_factory=Stated)
    names: tuple[Fact[bytes], ...] = ()  # labels files that came with it, the likeliest first
    about: dict[str, str] = field(default_factory=dict)  # its metadata as it stands, with the keys in lower case
    companions: tuple[Path, ...] = ()  # other files that were read with it


def checked(values: dict[str, Any], origin: str, is_sure: bool = True) -> Stated:
    """A reader's values, of which None says nothing. A value that makes no sense raises ValueError."""
    facts: dict[str, Any] = {}
    for name, value in values.items():
        try:
            if value is not None:
                facts[name] = Fact(msgspec.convert(value, _TYPES[name], strict=False), origin, is_sure)
        except msgspec.ValidationError:
            raise ValueError(f"its {name.replace('_', ' ')} would be {str(value)[:80]}") from None
    return Stated(**facts)


def merged(statements: Iterable[Stated]) -> Stated:
    """For each field, the first that states it."""
    found = [vars(statement) for statement in statements]
    return Stated(**{f.name: next(filter(None, (own[f.name] for own in found)), None) for f in fields(Stated)})
