"""A classifier with a sigmoid for each label."""

import pytest

from edge_pad import EdgePadError
from edge_pad._model import watching
from edge_pad._tasks import Question
from edge_pad_converter import convert

from .tiny import Tiny
from .writers import Onnx, Tflite

OPTIONS = {"labels": ["cat", "dog", "fox", "owl"], "std": 255}


def classifier(writer, ending):
    return Tiny(writer, 4, (64, 64)).pooled(ending)


@pytest.mark.parametrize("writer", [Onnx, Tflite])
def test_each_watched_label_is_there_if_its_own_chance_is_over_the_threshold(writer, saved, loaded, pictures):
    path = saved(classifier(writer, "Sigmoid"))
    plain = loaded(path, **OPTIONS)
    chances = [plain.predict(picture).output.ravel() for picture in pictures]
    assert plain.predict(pictures[0]).index == chances[0].argmax()  # without classes, it gives the likeliest
    threshold = float(sorted(own[1] for own in chances)[1])
    model = loaded(path, classes="owl,dog", threshold=threshold, **OPTIONS)
    stream = model.stream(budget=0)
    for picture, own in zip(pictures, chances, strict=True):
        wanted = {"owl": int(own[3] > threshold), "dog": int(own[1] > threshold)}
        assert model.predict(picture).counts == stream.predict(picture).counts == wanted
        assert {found.label: found.box for found in model.predict(picture).objects} == {
            name: None for name in wanted if wanted[name]
        }
    assert sum(model.predict(picture).counts["dog"] for picture in pictures) == 2


def test_a_bundle_made_without_classes_can_be_asked_for_some(saved, loaded):
    model = watching(loaded(saved(classifier(Tflite, "Sigmoid")), **OPTIONS), ["Fox"])
    assert model.task(Question()).subjects == ("fox",)
    with pytest.raises(EdgePadError, match="--count needs a detector"):
        model.stream(count=True)


def test_a_softmax_has_no_classes_to_watch(saved, loaded):
    path = saved(classifier(Tflite, "Softmax"))
    with pytest.raises(EdgePadError, match="one class for the whole picture"):
        convert(path, classes="dog", **OPTIONS)
    with pytest.raises(EdgePadError, match="one class for the whole picture"):
        watching(loaded(path, **OPTIONS), ["dog"])
