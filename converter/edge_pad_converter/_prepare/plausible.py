"""Could any network be meant to get this? A wrong pixel range spoils every answer, and nothing else shows it."""

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import Port
from edge_pad._format import Input, Pixels
from edge_pad_converter._model_files import Fact
from edge_pad_converter._prepare.ranges import as_flags, ends_of, ends_of_tensor, feeding, range_of, shared_length

_WIDEST, _NARROWEST = 300, 0.1  # networks take pixels as they are, or scale them down to about 1
_MOST_CLIPPED = 1 / 3  # calibration on dull pictures narrows an 8-bit input, but not by so much
_MOST_RATIO = 20  # of two ranges' widths. The scaled ones are within 6 of each other, and 50 from 0 to 255.


def fault_of(pixels: Pixels, port: Port | None, expected: Fact[Pixels] | None = None) -> str | None:
    """Why the range is absurd, to follow "pixels would reach the model as ...". `expected` is what the file says."""
    low, high = ends = ends_of(pixels)
    width, fed = high - low, f"pixels would reach the model as {low:.4g} to {high:.4g}"
    if port is not None and port.array.itemsize == 1:
        held = ends_of_tensor(port)
        if shared_length(ends, held) < (1 - _MOST_CLIPPED) * width or width * _MOST_RATIO < held[1] - held[0]:
            return f"{fed}, but its 8-bit input holds {held[0]:.3g} to {held[1]:.3g}"
    if not _NARROWEST <= width <= _WIDEST or low > 0 or high < 0:
        return f"{fed}, which no network takes"
    if all(0.01 < abs(mean) <= 1 for mean in pixels.mean) and port is None:
        return f"{fed}, since the mean is taken from pixels that run from 0 to 255"
    if expected and not 1 / _MOST_RATIO < width / np.ptp(ends_of(expected.value)) < _MOST_RATIO:
        least, most = ends_of(expected.value)
        return f"{fed}, but it takes {least:.3g} to {most:.3g}, going by {expected.origin}"
    return None


def _probably_meant(pixels: Pixels) -> Pixels:
    mean, std = np.array(pixels.mean), np.array(pixels.std)
    if std.max() < 1 / 40:  # a factor, as in x * 0.0078 - 1
        mean, std = mean / std if np.abs(mean).max() <= 1 else mean, 1 / std
    elif np.abs(mean).max() <= 1:  # as in torchvision's Normalize, or in x / 127.5 - 1
        mean, std = (mean * 255, std * 255) if std.max() <= 1 else (mean * std, std)
    return Pixels(tuple(np.abs(mean).round(3).tolist()), tuple(std.round(3).tolist()), pixels.bgr)


def refusal(spec: Input, port: Port | None, expected: Fact[Pixels] | None = None) -> EdgePadError | None:
    """For an absurd --mean and --std, which `spec` holds."""
    given = range_of(spec)
    if (fault := fault_of(given, port, expected)) is None:
        return None
    meant, remedy = _probably_meant(given), ""
    if expected:
        remedy = f"Leave both out to get {as_flags(feeding(spec, expected.value))}."
    elif fault_of(meant, port) is None:
        remedy = f"You probably mean {as_flags(feeding(spec, meant))}."
    rule = "" if spec.pixels else " They are for pixels from 0 to 255: the model gets (pixel - mean) / std."
    return EdgePadError(f"With {as_flags(spec)}, {fault}.{rule} {remedy}".strip())


def check_plausible(spec: Input, port: Port) -> None:
    """`port` is the model's input tensor."""
    if error := refusal(spec, port if port.array.itemsize == 1 else None):
        raise error
