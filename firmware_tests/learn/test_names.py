import pytest

import edge_pad
from edge_pad._learn import Names


@pytest.mark.parametrize("pair", [("a", "A"), ("A", "A-"), ("-1", "1"), ("apple, red", "red"), ("Dog", "dog")])
@pytest.mark.parametrize("order", [1, -1])
def test_distinct_names_stay_distinct_with_a_word(bundle, stripes, pair, order, caplog):
    model = edge_pad.load(bundle)
    model.reset(keep_classes=False)
    for picture, name in zip(stripes, pair[::order], strict=False):
        model.learn(picture, name)
    assert model.labels == pair[::order]
    assert "is a new class, apart from" in caplog.text


@pytest.mark.parametrize(("own", "name"), [("A", "a"), ("A", "A-"), ("1", "-1"), ("apple, red", "red"), ("C", "C++")])
def test_a_name_that_only_resembles_the_models_own_is_new(own, name):
    assert Names([own, "other"]).label_for(name, []) == name


@pytest.mark.parametrize(("own", "name"), [("Ankle boot", "ankle_boot"), ("tench, Tinca tinca", "tench")])
def test_another_spelling_of_the_models_class_is_taken_with_a_word(own, name, caplog):
    assert Names([own, "other"]).label_for(name, []) == own
    assert "is taken as" in caplog.text


def test_tags_of_a_data_set():
    names = Names(["cat", "dog"])
    assert names.labels_for(["Cat", "cat", "DOG"], []) == {"Cat": "Cat", "DOG": "dog", "cat": "cat"}
    assert names.labels_for([12, 1, -1, 2], ["12"]) == {-1: "-1", 1: "dog", 2: "2", 12: "12"}
    assert Names(["1", "2"]).labels_for(["2", "1"], []) == {"1": "1", "2": "2"}
    assert Names(["1", "2"]).labels_for([0, 1], []) == {0: "1", 1: "2"}
