"""The kinds of number in a manifest, with the ranges that decoding checks."""

from typing import Annotated

from msgspec import Meta

MAX_CLASSES = 100_000

Index = Annotated[int, Meta(ge=0, le=2**31)]
Length = Annotated[int, Meta(ge=1, le=2**24)]  # of one side or axis
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
