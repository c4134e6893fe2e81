"""With tracks, the budget covers the frames on which the model does not rest, and an object came, went or moved."""

import numpy as np
import pytest

from edge_pad._config import SensorSettings
from edge_pad._model import DetectorModel
from edge_pad._service import follower_for
from edge_pad._sources import Frame, RgbPicture

from .test_tracks import Squares
from .toys import RED, picture

BUDGET, FRAMES = 0.05, 600
SCENES = {None: picture(), 16: picture((RED, 3, 1)), 32: picture((RED, 3, 2))}  # by the top of the car


class Hidden(RgbPicture):
    """Only the model can see what is in it."""

    def planes(self, region):
        return (SCENES[None],)


def changed_share(tops, seed):
    """It is judged by where the car truly is, and not by the task's own loss."""
    settings = SensorSettings(model="squares", moving=True, budget=BUDGET, max_age=1000.0, seed=seed)
    follower, rng, changed = follower_for(DetectorModel(Squares()), settings, None), np.random.default_rng(seed), 0
    for number, place in enumerate((np.cumsum(rng.random(FRAMES) < 0.03) % 2).tolist()):
        follower.see(Frame(number, number / 10, Hidden(SCENES[tops[place]])))
        given = [found.box[1] for found in follower.given.objects] or [None]
        changed += not follower.is_resting and given != [tops[place]]
    return changed / FRAMES


@pytest.mark.parametrize("tops", [(None, 16), (16, 32)], ids=["comes and goes", "moves"])
def test_the_bound_holds_on_changes_that_the_pixels_do_not_show(tops, monkeypatch):
    shares = np.array([changed_share(tops, seed) for seed in range(8)])
    assert 0 < shares.mean() <= BUDGET + 2 * shares.std(ddof=1) / len(shares) ** 0.5
    monkeypatch.setattr("edge_pad._tasks.MotionTask.loss", lambda *_: 0.0)
    assert np.mean([changed_share(tops, seed) for seed in range(3)]) > 2 * BUDGET
