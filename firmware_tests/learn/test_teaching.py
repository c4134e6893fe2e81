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
    assert np.mean([model.predict(picture, early_exit=False).index for picture in x] == y) >= before - 0.02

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


@pytest.fixture(scope="module")
def taught(bundle, stripes, tmp_path_factory):
    model, path = edge_pad.load(bundle), tmp_path_factory.mktemp("taught") / "taught.pad"
    for picture in stripes[:10]:
        model.learn(picture, "stripes")
    model.save(path)
    return path


def through_exits(model):
    """Answers as a stream's exits give them, before any audit."""
    (exits,) = model.approximations()
    return lambda picture: exits.answer(model.read(picture), 0.02)


def test_a_streams_exits_survive_teaching_and_only_lose_answers(taught, model, fashion):
    after = edge_pad.load(taught)
    assert after.exits == ()
    pairs = list(
        zip(map(through_exits(model), fashion[0][:200]), map(through_exits(after), fashion[0][:200]), strict=True)
    )
    early = [(old, new) for old, new in pairs if new.exit]
    assert len(early) >= 0.85 * sum(bool(old.exit) for old, _ in pairs)
    assert all((old.exit, old.index) == (new.exit, new.index) for old, new in early)
    assert all(len(new.output) == 11 and len(new.top(11)) == 11 for _, new in pairs)


def test_no_exit_gives_the_old_answer_for_what_was_taught(bundle, fashion):
    model, (x, y) = edge_pad.load(bundle), fashion
    sure = [picture for picture in x[y == 1][:30] if model.predict(picture).exit]
    for picture in sure[:10]:
        model.learn(picture, "Dress")
    said = list(zip(map(through_exits(model), sure), map(model.predict, sure), strict=True))
    assert sum(whole.label == "Dress" for _, whole in said) > 5
    assert all(early.index == whole.index for early, whole in said[:10])
    assert np.mean([early.index == whole.index for early, whole in said]) > 0.9


def test_a_taught_class_claims_only_what_is_like_its_samples(taught):
    model, rng = edge_pad.load(taught), np.random.default_rng(1)
    blots = [np.kron(rng.integers(0, 2, (4, 4)), np.full((7, 7), 255)).astype(np.uint8) for _ in range(40)]
    assert np.mean([p.label == "stripes" and not p.unknown for p in map(model.predict, blots)]) <= 0.1


def test_what_was_taught_is_the_same_after_saving(bundle, fashion, stripes, tmp_path):
    model, (x, y) = edge_pad.load(bundle), fashion
    for picture, label in [*zip(x[y == 5][:70], ["Sneaker"] * 70, strict=True), *((s, "stripes") for s in stripes[:4])]:
        model.learn(picture, label)
    model.save(tmp_path / "taught.pad")
    again = edge_pad.load(tmp_path / "taught.pad")
    for picture in [*x[:40], *stripes[10:15]]:
        assert again.predict(picture).as_dict() == pytest.approx(model.predict(picture).as_dict(), abs=1e-4)


def test_a_bundle_of_format_1_can_be_taught_more(fixtures, fashion, stripes, tmp_path):
    model = edge_pad.load(fixtures / "v1.pad")
    for picture in stripes[30:40]:
        model.learn(picture.transpose(1, 0, 2), "bars")
    model.learn(stripes[40], "stripes")
    model.save(tmp_path / "more.pad")
    model = edge_pad.load(tmp_path / "more.pad")
    assert (model.labels[-2:], model.exits) == (("stripes", "bars"), ())
    assert np.mean([model.predict(x).label == "stripes" for x in stripes[10:30]]) >= 0.9
    assert np.mean([model.predict(x.transpose(1, 0, 2)).label == "bars" for x in stripes[10:30]]) >= 0.9


def test_a_streams_audits_compare_with_the_taught_model(taught, fashion, stripes):
    model = edge_pad.load(taught)
    stream, frames = model.stream("5%", seed=0), [*fashion[0][:60], *stripes[10:30]]
    changed = [stream.predict(frame).index != model.predict(frame, early_exit=False).index for frame in frames]
    assert np.mean(changed) <= 0.1
    assert stream.predict(stripes[40]).label == "stripes"
