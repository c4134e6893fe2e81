"""Running only some tiles: those whose cells have changed, and the quiet ones in turn. The others keep their objects.

The whole picture always runs, unless the classes are shown to be there without it. No tile is kept once it is as many
`max_age`s old as there are tiles, which is what bounds the wait for a far object that its cells do not give away.
"""

from typing import Any, NamedTuple

from edge_pad._sources import Region
from edge_pad._stream.pace import Pace
from edge_pad._stream.shortcut import Look, Offer, Shortcut
from edge_pad._stream.shortcuts.risk import Risk
from edge_pad._stream.shortcuts.scene import STIRRING, Scene
from edge_pad._stream.tiled import SOME_TILES, TiledAnswerer, TiledPicture
from edge_pad._stream.tiling import iou
from edge_pad._tasks import Detections


class _Signs(NamedTuple):
    constant: float
    margin: float  # the answer's, in logits
    kept: float  # the share of the views that did not run


_WEIGHTS, _VARIANCES = _Signs(constant=-4.5, margin=-1.0, kept=1.0), _Signs(constant=2.0, margin=0.2, kept=0.5)
_SURE = 4.0  # logits; a wider margin says no more
_UNSURE = 0.6  # logits; the noise of a still picture may move a score this far
_ROWS_READ = 48  # of a tile, which makes a cell about as large as the smallest object that the model finds
_SLIGHT = 3.0  # grey levels over a tile; cells learn to ignore a clock or noise, but not the traffic on a road
_UNMOVED = 0.8  # the IoU of an object's boxes in two runs
_BETWEEN_TURNS = 0.75  # of `max_age`, so that frames which come a little early take a turn too
_RATE = 0.1  # of the running mean of the cost


class _Moment(NamedTuple):
    number: int
    time: float


class _Tile:
    """A tile's last answer, and its cells in the frame that this was for."""

    def __init__(self, view: Region) -> None:
        self._view, self._scene = view, Scene(_ROWS_READ)
        self.answer: Detections | None = None
        self.margin, self.ran = 0.0, _Moment(-1, 0.0)

    def has_changed(self, look: Look) -> bool:
        return self._compare(look)[1] > STIRRING

    def keep(self, look: Look, answer: Detections, margin: float) -> None:
        distance, _ = self._compare(look)
        is_same = self.answer is not None and _same_objects(self.answer, answer)
        self._scene.keep(look.number - self.ran.number, harmless=is_same and distance < _SLIGHT)
        self.answer, self.margin, self.ran = answer, margin, _Moment(look.number, look.frame.time)

    def _compare(self, look: Look) -> tuple[float, float]:
        left, top = (look.frame.region or (0, 0))[:2]
        place = self._view._replace(x=self._view.x + left, y=self._view.y + top)
        return self._scene.compare(look.frame.picture.planes(place))


def _same_objects(before: Detections, now: Detections) -> bool:
    boxes = [found.box for found in before.objects if found.box]
    unmoved = (any(iou(found.box, box) > _UNMOVED for box in boxes) for found in now.objects if found.box)
    return before.counts == now.counts and all(unmoved)


class TileShortcut(Shortcut):
    """`max_age` is in frames, and `max_seconds` on the frames' clock. Either may be infinite."""

    exits = (SOME_TILES,)
    is_fresh = True

    def __init__(self, model: TiledAnswerer, max_age: float, max_seconds: float, pace: Pace) -> None:
        self._model, self._max_age, self._max_seconds, self._pace = model, max_age, max_seconds, pace
        self._tiles: dict[Region, _Tile] = {}
        self._risk, self._mean_cost = Risk(_WEIGHTS, _VARIANCES), 0.5
        self._turn = _Moment(0, 0.0)  # when a quiet tile last took one
        self._offered: tuple[int, Detections] | None = None  # and the number of its frame

    def cost(self, look: Look) -> float:
        return self._mean_cost

    def offer(self, look: Look) -> Offer | None:
        model, picture = self._model, self._picture(look)
        if finds_all := model.finds_all(picture):
            answer = model.answer(picture, {})
        else:
            for view in [picture.views[0], *self._due(look)]:
                model.run(picture, view)
            answer = model.answer(picture, {view: tile.answer for view, tile in self._tiles.items() if tile.answer})
        self._keep(look)
        share = len(picture.answers) / len(picture.views)
        if share == 1 or (finds_all and not model.task.zone):
            self._mean_cost += _RATE * (1 - self._mean_cost)  # the whole model would have done just the same
            return answer, None
        risk = self._risk.judge((1.0, min(model.task.margin(answer, answer), _SURE), 1 - share))
        self._mean_cost += _RATE * (share + (1 - share) * self._pace.audit_chance(risk) - self._mean_cost)
        self._offered = look.number, answer
        return answer, risk

    def learn(self, look: Look, computed: Any) -> None:
        if self._offered and self._offered[0] == look.number:
            self._risk.learn(self._model.task.loss(self._offered[1], computed))
        self._keep(look)

    def forget(self) -> None:
        for tile in self._tiles.values():
            tile.answer = None

    def _picture(self, look: Look) -> TiledPicture:
        picture: TiledPicture = look.prepared()
        if list(self._tiles) != picture.views[1:]:
            self._tiles = {view: _Tile(view) for view in picture.views[1:]}
        return picture

    def _keep(self, look: Look) -> None:
        picture = self._picture(look)
        for view, tile in self._tiles.items():
            if view in picture.answers and tile.answer is not picture.answers[view]:
                alone = self._model.merged(picture, {view: picture.answers[view]})
                tile.keep(look, picture.answers[view], self._model.task.margin(alone, alone))

    def _due(self, look: Look) -> list[Region]:
        """Those that must run, and a quiet one in turn. Turns start late, since an audit may spare them."""
        due = [view for view, tile in self._tiles.items() if self._must_run(tile, look)]
        ages = {view: self._age(tile.ran, look) for view, tile in self._tiles.items() if view not in due}
        if max(ages.values(), default=-1) >= len(self._tiles) / 2 and self._age(self._turn, look) >= _BETWEEN_TURNS:
            due.append(max(ages, key=ages.__getitem__))
            self._turn = _Moment(look.number, look.frame.time)
        return due

    def _must_run(self, tile: _Tile, look: Look) -> bool:
        if tile.answer is None or self._age(tile.ran, look) >= len(self._tiles):
            return True
        return tile.margin < _UNSURE or tile.has_changed(look)

    def _age(self, since: _Moment, look: Look) -> float:
        """In units of `max_age`."""
        return max((look.number - since.number) / self._max_age, abs(look.frame.time - since.time) / self._max_seconds)
