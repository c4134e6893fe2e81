"""What the model takes, as the manifest says it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from edge_pad._format.numbers import Length, Positive

Resize = Literal["squash", "crop", "letterbox"]
Filter = Literal["pillow", "smooth", "bilinear"]  # "pillow" is version 1's: Pillow's anti-aliased bilinear


class Pixels(Struct, frozen=True):
    """The samples' own units, where they were not 8-bit pixels: a picture's raw values are (pixel - mean) / std.

    For x / 255, `std` is 255. Arrays of floats are in these units already, and so are pictures of this `depth`.
    """

    mean: tuple[float, ...] = (0.0,)
    std: tuple[Positive, ...] = (1.0,)
    bgr: bool = False  # the channels are reversed first
    depth: Literal["integer", "float"] | None = None  # of the pictures with more than 8 bits that it was fitted on


class Input(Struct, frozen=True):
    """The model gets (raw - mean) / std. `resize` is None where samples are not pictures."""

    shape: tuple[Length, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[Positive, ...] = (1.0,)
    resize: Resize | None = None
    bgr: bool = False
    filter: Filter = "pillow"
    channels_first: bool = False  # the model takes (channels, height, width); `shape` and raw samples never do
    pixels: Pixels | None = None
    crop_share: Annotated[float, Meta(gt=0, le=1)] = 1.0  # of each side that is kept, around the centre
    padding: Annotated[int, Meta(ge=0, le=255)] = 0  # the grey around a letterbox
    align: Literal["centre", "corner"] = "centre"  # of a letterbox; the corner is the top left one

    @property
    def tensor_shape(self) -> tuple[int, ...]:
        """Of the model's input, without the batch."""
        return (self.shape[-1], *self.shape[:-1]) if self.channels_first else self.shape

    def in_rgb(self) -> "Input":
        """For reading samples that will go to `predict`, which swaps the channels itself."""
        return structs.replace(self, bgr=False)
