import copy
import json
import pickle

import numpy as np
import pytest
from PIL import Image

import edge_pad


@pytest.mark.parametrize("options", [{}, {"early_exit": False}, {"scores": True}])
@pytest.mark.parametrize("taught", [False, True])
def test_a_prediction_pickles_copies_and_gives_a_dict(model, fixtures, fashion, options, taught):
    model = edge_pad.load(fixtures / "v1.pad") if taught else model
    for picture in fashion[0][:6]:
        said = model.predict(picture, **options)
        for twin in (pickle.loads(pickle.dumps(said)), copy.deepcopy(said)):
            assert (twin.as_dict(), twin.top(4)) == (said.as_dict(), said.top(4))
            np.testing.assert_array_equal(twin.output, said.output)
        plain = json.loads(json.dumps(said.as_dict(), allow_nan=False))
        assert (plain["label"], plain["reused"], plain["age"]) == (said.label, False, 0)
        assert ("kl" in plain) == ("scores" in options)


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_many_samples_or_a_folder(bundle, fashion, tmp_path, order):
    model, rng = edge_pad.load(bundle, channel_order=order, budget="2%", false_alarms="5%"), np.random.default_rng(0)
    pictures = (fashion[0][:4] * rng.uniform(0.3, 1, (4, 1, 1, 3))).astype(np.uint8)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    one_by_one = {str(path): model.predict(path).as_dict() for path in sorted(tmp_path.glob("*.png"))}
    assert {name: said.as_dict() for name, said in model.predict_many(tmp_path)} == one_by_one
    batch = [(n, said.as_dict()) for n, said in model.predict_many(pictures)]
    assert batch == [(n, model.predict(picture).as_dict()) for n, picture in enumerate(pictures)]


def test_the_package_and_a_model_say_what_they_are(model):
    assert edge_pad.__version__[0].isdigit()
    assert repr(model).startswith("<edge_pad.Model: 28x28x1 in, 10 classes ('T-shirt', ")


def test_one_picture_is_not_taken_for_a_batch_of_its_rows(model):
    with pytest.raises(edge_pad.EdgePadError, match="one picture"):
        model.predict_many(np.zeros((48, 64, 3), np.uint8))
    assert len(list(model.predict_many(np.zeros((3, 28, 28), np.uint8)))) == 3
