import numpy as np
import pytest

import edge_pad


def test_a_taught_bundle_of_format_1_opens(fixtures, stripes):
    model = edge_pad.load(fixtures / "v1.pad")
    assert (model.labels[-1], model.exits) == ("stripes", ())
    assert np.mean([model.predict(x).label == "stripes" for x in stripes[10:30]]) >= 0.9


def test_a_new_class_is_learned_kept_and_forgotten(bundle, fashion, stripes, tmp_path, caplog):
    model, (x, y) = edge_pad.load(bundle), (part[:150] for part in fashion)
    before = np.mean([model.predict(picture, early_exit=False).index for picture in x] == y)
    for picture in stripes[:10]:
        model.learn(picture, "stripes")
    assert "Early exits are off" in caplog.text
    model.save(tmp_path / "taught.pad")

    model = edge_pad.load(tmp_path / "taught.pad")
    said = [model.predict(picture) for picture in stripes[10:]]
    assert np.mean([(p.label, p.index, p.exit, p.unknown) == ("stripes", 10, None, False) for p in said]) >= 0.9
    assert np.mean([model.predict(picture).index for picture in x] == y) >= before - 0.02

    model.reset()
    model.save(tmp_path / "reset.pad")
    assert model.exits
    assert (tmp_path / "reset.pad").read_bytes() == bundle.read_bytes()


def test_corrections_move_answers_to_the_taught_class(bundle, fashion):
    model, (x, y) = edge_pad.load(bundle), fashion
    for picture in x[y == 5][:25]:
        model.learn(picture, "SNEAKER")  # this site wants sandals counted as sneakers
    assert len(model.labels) == 10
    assert np.mean([model.predict(picture).label == "Sneaker" for picture in x[y == 5][25:65]]) > 0.7
    assert np.mean([model.predict(picture).index == 1 for picture in x[y == 1][:30]]) > 0.85


@pytest.mark.native
def test_replacing_the_classes_does_not_depend_on_the_order(bundle, fashion):
    x, shoe = fashion[0], np.isin(fashion[1], (5, 7, 9))
    outputs = []
    for order in (np.arange(30), np.argsort(shoe[:30])):
        model = edge_pad.load(bundle)
        model.reset(keep_classes=False)
        with pytest.raises(edge_pad.EdgePadError, match="Teach some first"):
            model.predict(x[0])
        for row in order:
            model.learn(x[row], "shoe" if shoe[row] else "other")
        outputs.append([dict(model.predict(picture).top(2))["shoe"] for picture in x[30:80]])
    np.testing.assert_allclose(*outputs, atol=1e-3)
    assert np.mean((np.array(outputs[0]) > 0.5) == shoe[30:80]) > 0.9


@pytest.mark.parametrize("rule", ["margin", "bald"])
@pytest.mark.native
def test_picking_from_a_stream_finds_the_models_mistakes(model, fashion, rule):
    x, y = (part[:150] for part in fashion)
    wrong = np.array([model.predict(picture, early_exit=False).index for picture in x]) != y
    assert wrong[model.pick(iter(x), 15, rule=rule)].mean() > 1.5 * wrong.mean()
