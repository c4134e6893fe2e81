"""A detector over tiles. Its whole model is a run on each view of a picture: all of it, and each tile."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge_pad._base import Size
from edge_pad._sources import Region
from edge_pad._stream.answerer import Answerer, Approximation
from edge_pad._stream.tiling import merged, tiles_for
from edge_pad._tasks import Detections, ObjectTask

SOME_TILES = "some tiles"  # the exit of an answer for which not all the views ran


class TiledPicture:
    """It keeps each view's answer, so that an audit runs only the views that a shortcut has left out."""

    def __init__(self, pixels: np.ndarray, views: Sequence[Region]) -> None:
        self.pixels, self.views = pixels, views  # the first view is the whole picture
        self.answers: dict[Region, Detections] = {}


class TiledAnswerer:
    """An `Answerer` around a detector's own. Each view takes its own turn with the model's other users.

    With `presence_only`, it stops as soon as every class is shown to be there, since no other view can undo that.
    """

    revision = 0  # a detector is never taught

    def __init__(self, detector: Answerer, task: ObjectTask, presence_only: bool = False) -> None:
        self.input, self.task, self._detector, self._presence_only = detector.input, task, detector, presence_only
        self._laid_out_for: object = None
        self._views: list[Region] = []
        self._showed: list[Region] = []  # for each class, the view that showed it best when all were last there

    def approximations(self) -> Sequence[Approximation]:
        return ()

    def prepare(self, picture: object) -> TiledPicture:
        pixels = self._detector.prepare(picture)
        size, zone = Size(pixels.shape[1], pixels.shape[0]), self.task.zone
        if self._laid_out_for != (size, zone):
            tiles = [tile for tile in tiles_for(size, self.input) if zone is None or zone.touches(tile)]
            self._laid_out_for, self._views, self._showed = (size, zone), [Region(0, 0, *size), *tiles], []
        return TiledPicture(pixels, self._views)

    def whole(self, prepared: TiledPicture) -> Detections:
        if self.task.zone or not self.finds_all(prepared):
            for view in prepared.views:
                self.run(prepared, view)
        return self.answer(prepared, {})

    def run(self, picture: TiledPicture, view: Region) -> None:
        if view not in picture.answers:
            picture.answers[view] = self._detector.whole(view.crop(picture.pixels))

    def finds_all(self, picture: TiledPicture) -> bool:
        """Where only presence is asked: do the views that last showed the classes still show all of them?"""
        if not (self._presence_only and self._showed):
            return False
        # Only the whole picture knows where a large object stands.
        for view in [picture.views[0], *self._showed] if self.task.zone else self._showed:
            self.run(picture, view)
        return self._has_all(self.merged(picture, picture.answers))

    def answer(self, picture: TiledPicture, kept: Mapping[Region, Detections]) -> Detections:
        """The answers of the views that have run, and for the others those that are `kept` from earlier frames."""
        answers = {view: found for view in picture.views if (found := picture.answers.get(view, kept.get(view)))}
        answer = self.merged(picture, answers)
        if self._presence_only:
            self._showed = [self._best_view(answers, name) for name in answer.counts] if self._has_all(answer) else []
        return answer

    def _has_all(self, answer: Detections) -> bool:
        return all(reading.value for reading in self.task.readings(answer).values())

    def _best_view(self, answers: Mapping[Region, Detections], name: str) -> Region:
        """The whole picture if it will do, since nothing walks out of it. Otherwise the view with the best score."""
        whole = self._views[0]
        if whole in answers and self.task.readings(answers[whole])[name].value:
            return whole
        return max(answers, key=lambda view: answers[view]._best[name])

    def merged(self, picture: TiledPicture, answers: Mapping[Region, Detections]) -> Detections:
        exit = None if len(picture.answers) == len(picture.views) else SOME_TILES
        return merged(answers, Size(*picture.views[0][2:]), self.task.threshold, exit)
