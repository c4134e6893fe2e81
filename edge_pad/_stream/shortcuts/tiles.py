"""Running only some tiles: those whose cells have changed, and the quiet ones in turn. The others keep their objects.

The whole picture always runs, unless the classes are shown to be there without it. No tile is kept once it is as many
`max_age`s old as there are tiles, which is what bounds the wait for a far object that its cells do not give away.
"""

from typing import Any

from edge_pad._sources import Region
from edge_pad._stream.shortcut import Look, Offer, Shortcut
from edge_pad._stream.shortcuts.scene import STIRRING, Scene
from edge_pad._stream.tiled import SOME_TILES, TiledAnswerer, TiledPicture
from edge_pad._tasks import Detections, has_shifted

_RISK = 0.003  # where kept tiles are wrong more often, the balance falls, and that brings more audits
_UNSURE = 0.6  # logits; the noise of a still picture may move a score this far
_ROWS_READ = 48  # of a tile, which makes a cell about as large as the smallest object that the model finds
_SLIGHT = 3.0  # grey levels over a tile; cells learn to ignore a clock or noise, but not the traffic on a road


class _Tile:
    """A tile's last answer, and its cells in the frame that this was for."""

    def __init__(self, view: Region) -> None:
        self._view, self._scene, self._frame_number = view, Scene(_ROWS_READ), 0
        self.answer: Detections | None = None
        self.margin = self.ran_at = 0.0

    def compare(self, look: Look) -> tuple[float, float]:
        left, top = (look.frame.region or (0, 0))[:2]
        place = self._view._replace(x=self._view.x + left, y=self._view.y + top)
        return self._scene.compare(look.frame.picture.planes(place))

    def keep(self, look: Look, answer: Detections) -> None:
        distance, _ = self.compare(look)
        before, now = (sorted(found.box or () for found in one.objects) for one in (self.answer or answer, answer))
        is_same = len(before) == len(now) and not any(map(has_shifted, before, now))
        self._scene.keep(look.number - self._frame_number, harmless=is_same and distance < _SLIGHT)
        self.answer, self._frame_number = answer, look.number


class TileShortcut(Shortcut):
    """One of the two ages is infinite: `max_age` is in frames, and `max_seconds` on the frames' clock."""

    exits = (SOME_TILES,)
    is_fresh = True

    def __init__(self, model: TiledAnswerer, max_age: float, max_seconds: float) -> None:
        self._model, self._max_age, self._max_seconds = model, max_age, max_seconds
        self._tiles: dict[Region, _Tile] = {}
        self._cost = 0.0  # of the last offer

    def cost(self, look: Look) -> float:
        return self._cost

    def offer(self, look: Look) -> Offer | None:
        model, picture = self._model, self._picture(look)
        if finds_all := model.finds_all(picture):
            answer = model.answer(picture, {})
        else:
            for view in [picture.views[0], *self._due(look)]:
                model.run(picture, view)
            answer = model.answer(picture, {view: tile.answer for view, tile in self._tiles.items() if tile.answer})
        self.learn(look, answer)
        is_exact = finds_all and not model.task.zone  # the whole model would have done just the same
        self._cost = 1.0 if is_exact else len(picture.answers) / len(picture.views)
        return answer, None if is_exact else _RISK

    def learn(self, look: Look, computed: Any) -> None:
        picture = self._picture(look)
        for view, tile in self._tiles.items():
            if view in picture.answers and tile.answer is not picture.answers[view]:
                tile.keep(look, picture.answers[view])
                alone = self._model.merged(picture, {view: picture.answers[view]})
                tile.margin, tile.ran_at = self._model.task.margin(alone, alone), self._now(look)

    def forget(self) -> None:
        self._tiles = {}

    def _picture(self, look: Look) -> TiledPicture:
        picture: TiledPicture = look.prepared()
        if list(self._tiles) != picture.views[1:]:
            self._tiles = {view: _Tile(view) for view in picture.views[1:]}
        return picture

    def _due(self, look: Look) -> list[Region]:
        """Those that must run, and the oldest. Its turn waits for half the time, since an audit may spare it."""
        ages = {view: abs(self._now(look) - tile.ran_at) for view, tile in self._tiles.items()}
        due = [view for view, tile in self._tiles.items() if ages[view] >= len(ages) or self._must_run(tile, look)]
        waiting = [view for view, age in ages.items() if age >= len(ages) / 2 and view not in due]
        return [*due, max(waiting, key=ages.__getitem__)] if waiting else due

    def _must_run(self, tile: _Tile, look: Look) -> bool:
        return tile.answer is None or tile.margin < _UNSURE or tile.compare(look)[1] > STIRRING

    def _now(self, look: Look) -> float:
        """In units of `max_age`."""
        return look.number / self._max_age + look.frame.time / self._max_seconds
