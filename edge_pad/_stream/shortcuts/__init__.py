"""The shortcuts, in the order in which a frame meets them: its packets, its pixels, and approximations or tiles."""

from typing import Any

from edge_pad._stream.answerer import Answerer
from edge_pad._stream.pace import Pace
from edge_pad._stream.shortcut import Shortcut
from edge_pad._stream.shortcuts.approximations import approximate_shortcuts
from edge_pad._stream.shortcuts.packets import PacketShortcut
from edge_pad._stream.shortcuts.pixels import PixelShortcut
from edge_pad._stream.shortcuts.tiles import TileShortcut
from edge_pad._stream.tiled import TiledAnswerer
from edge_pad._tasks import Task


def usual_shortcuts(model: Answerer, task: Task[Any], max_age: float, pace: Pace) -> list[Shortcut]:
    """No answer is reused more than `max_age` frames after the model gave it."""
    pixels = PixelShortcut(task, model.input, max_age)
    return [PacketShortcut(task, pixels), pixels, *approximate_shortcuts(model.approximations(), task, pace)]


def tiled_shortcuts(model: TiledAnswerer, max_age: float, max_seconds: float, pace: Pace) -> list[Shortcut]:
    """An age of 0, in frames or in seconds, asks for every tile of every frame."""
    pixels = PixelShortcut(model.task, model.input, max_age)
    tiles = [TileShortcut(model, max_age, max_seconds)] if max_age and max_seconds else []
    return [PacketShortcut(model.task, pixels), pixels, *tiles]
