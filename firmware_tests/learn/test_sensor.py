"""Sensors taught from a few pictures of one view. The scene is drawn, and the model is the small fixture."""

import dataclasses
import json
import threading

import numpy as np
import pytest
from msgspec import structs
from PIL import Image

import edge_pad
from edge_pad._cli import main
from edge_pad._format import Input, View, read_bundle, write_bundle
from edge_pad._learn import check_sentences, layout, lessons, space

REGION = (60, 20, 64, 64)
REGION_FLAG = ("--region", "60,20,64,64")


def yard(state, seed, light=1.0):
    """A frame of 160x120 with a gate in REGION. Outside it, everything changes from frame to frame."""
    rng = np.random.default_rng(seed)
    frame = np.kron(rng.integers(0, 255, (12, 16)), np.ones((10, 10)))
    gate = np.kron(np.random.default_rng(0).uniform(70, 130, (8, 8)), np.ones((8, 8)))
    gate[:, :8] = gate[:8] = 220
    if state == "shut":
        gate[16:56, 16::12] = gate[16:56, 17::12] = gate[16:56, 18::12] = gate[16:56, 19::12] = 240
    top, left = rng.integers(8, 50, 2)
    gate[top : top + 14, left : left + 14] *= 0.5  # a shadow
    frame[20:84, 60:124] = gate
    return np.clip(light * frame[..., None] + rng.normal(0, 3, (120, 160, 3)), 0, 255).astype(np.uint8)


def crop(frame):
    return frame[20:84, 60:124]


def later(count=10):
    return [(yard(state, 100 + n, 0.5 + 0.06 * n), state) for state in ("open", "shut") for n in range(count)]


def recognised(model, pairs):
    return np.mean([(said := model.predict(picture)).label == label and not said.unknown for picture, label in pairs])


@pytest.fixture(scope="module")
def bare(bundle, tmp_path_factory):
    """The fixture, as if it had been converted without samples."""
    own, path = read_bundle(bundle), tmp_path_factory.mktemp("bare") / "bare.pad"
    manifest = structs.replace(own.manifest, classes=[], exits=[], plans=[], plan=None)
    write_bundle(dataclasses.replace(own, manifest=manifest, tables={}), path)
    return path


@pytest.fixture
def folder(tmp_path):
    for state in ("open", "shut"):
        (tmp_path / "lessons" / state).mkdir(parents=True)
        for seed in range(5):
            Image.fromarray(yard(state, seed + 10 * len(state * (state == "shut")))).save(
                tmp_path / "lessons" / state / f"{seed}.png"
            )
    return tmp_path / "lessons"


@pytest.fixture
def gate(cli, bare, folder, tmp_path):
    status, _, err = cli("learn", bare, "--data", folder, "--replace", *REGION_FLAG, "-o", tmp_path / "gate.pad")
    assert status == 0, err
    return tmp_path / "gate.pad"


def test_a_sensor_sees_all_of_its_picture_though_its_bundle_was_converted_with_a_crop(cli, bare, rewritten, tmp_path):
    def wide(state, seed):
        """The gate is at the edge, where a crop about the middle would lose it."""
        return np.pad(crop(yard(state, seed)), ((0, 0), (0, 192), (0, 0)), constant_values=100)

    model = edge_pad.load(rewritten(lambda manifest, _: manifest["input"].update(resize="crop", crop_share=0.9), bare))
    model.reset(keep_classes=False)
    for seed in range(10):
        model.learn(wide(state := ("open", "shut")[seed % 2], seed), state)
    model.save(path := tmp_path / "gate.pad")
    model = edge_pad.load(path)
    assert recognised(model, [(wide(state, 100 + n), state) for state in ("open", "shut") for n in range(5)]) == 1
    model.reset()
    assert (model.input.resize, model.input.crop_share) == ("crop", 0.9)
    pytest.importorskip("ai_edge_litert")
    steps = json.loads(cli("export", path, "-o", tmp_path / "gate.tflite", "--json")[1])["preprocessing"]
    assert (steps["resize"], steps["crop_share"]) == ("squash", 1)


def test_a_sensor_takes_frames_of_any_size_and_ready_crops(gate):
    model = edge_pad.load(gate)
    assert (model.labels, model.view) == (("open", "shut"), View(*REGION, (160, 120)))
    for form in (lambda x: x, crop, lambda x: Image.fromarray(x).resize((320, 240))):
        assert recognised(model, [(form(picture), label) for picture, label in later()]) == 1
    stream = model.stream(seed=0)
    assert [stream.predict(picture).label for picture, _ in later(1)] == ["open", "shut"]


@pytest.mark.parametrize(
    ("size", "from_camera", "as_picture"),
    [
        ((1920, 1080), (300, 600, 1000, 1000), (300, 600, 1000, 1000)),
        ((640, 360), (100, 200, 333, 333), (100, 200, 333, 333)),  # a substream, though nearer to the region's size
        ((640, 480), (100, 266, 333, 443), (100, 266, 333, 443)),
        ((660, 430), (103, 238, 343, 397), None),
        ((700, 400), None, None),
    ],
)
def test_what_is_a_frame_and_what_a_crop(size, from_camera, as_picture):
    view = View(300, 600, 700, 400, (1920, 1080))
    assert (view.box_in(size), view.box_in_picture(size)) == (from_camera, as_picture)


def test_a_covered_or_turned_camera_is_unknown(gate):
    model, rng = edge_pad.load(gate), np.random.default_rng(0)
    covers = [np.clip(rng.normal(grey, 2, (120, 160, 3)), 0, 255).astype(np.uint8) for grey in (0, 8, 128, 250)]
    assert all(model.predict(cover).unknown for cover in covers)
    turned = [np.roll(picture, (43, 71), (0, 1)) for picture, _ in later()]
    assert np.mean([model.predict(picture).unknown for picture in turned]) >= 0.9


def test_a_turn_that_leaves_most_of_the_view_in_sight_is_unknown_but_a_sway_is_not(gate):
    model = edge_pad.load(gate)

    def unknown(shift):
        return [model.predict(np.roll(crop(picture), shift, (0, 1))).unknown for picture, _ in later()]

    assert np.mean(unknown((16, 0)) + unknown((24, 0))) >= 0.95  # sideways, the bars of the gate repeat
    assert not any(unknown((0, 0)) + unknown((1, 2)))


def test_the_conversions_samples_do_not_change_a_sensor(cli, bundle, gate, folder, tmp_path):
    _, out, err = cli("learn", bundle, "--data", folder, "--replace", *REGION_FLAG, "-o", tmp_path / "other.pad")
    assert not any(word in (out + err).replace(str(tmp_path), "").lower() for word in ("exits", "sample", "bound"))
    one, other = edge_pad.load(gate), edge_pad.load(tmp_path / "other.pad")
    for picture, _ in later(3):
        assert other.predict(picture).as_dict() == pytest.approx(one.predict(picture).as_dict())


def test_new_classes_of_the_view_that_a_bundle_was_fitted_on_are_learned(bundle, fashion):
    model, trousers = edge_pad.load(bundle), fashion[0][fashion[1] == 1]
    for picture in trousers[:5]:
        model.learn(picture, "mine")
    assert np.mean([model.predict(picture).label == "mine" for picture in trousers[5:45]]) >= 0.9


def test_an_embedding_model_is_taught_straight_from_its_file(cli, folder, tmp_path):
    onnx, _ = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    weights = onnx.numpy_helper.from_array(np.random.default_rng(0).normal(0, 0.2, (64, 3, 4, 4)).astype("f4"), "w")
    nodes = [make.make_node("Conv", ["x", "w"], ["y"], strides=[4, 4]), make.make_node("Relu", ["y"], ["z"])]
    nodes.append(make.make_node("GlobalAveragePool", ["z"], ["features"]))
    ends = [[make.make_tensor_value_info(*end)] for end in (("x", real, [1, 3, 32, 32]), ("features", real, None))]
    graph = make.make_graph(nodes, "net", *ends, [weights])
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=7), tmp_path / "net.onnx")
    words = "learn", tmp_path / "net.onnx", "--data", folder, *REGION_FLAG, "--mean", 127.5, "--std", 127.5
    status, _, err = cli(*words, "-o", tmp_path / "gate.pad")
    assert (status, "--replace" in err) == (2, True)
    assert cli(*words, "--replace", "-o", tmp_path / "gate.pad")[0] == 0
    assert recognised(edge_pad.load(tmp_path / "gate.pad"), later()) == 1
    assert json.loads(cli("eval", tmp_path / "gate.pad", "--data", folder, "--json")[1])["accuracy"] == 1
    assert "open (5), shut (5)" in cli("inspect", tmp_path / "gate.pad")[1]
    status, _, err = cli("learn", tmp_path / "gate.pad", "--reset", "-o", tmp_path / "gate.pad")
    assert (status, "no classes" in err) == (2, True)


def test_crops_among_the_lessons_teach_the_same(cli, bare, gate, folder, tmp_path):
    for path in sorted(folder.glob("*/*.png"))[::2]:
        Image.fromarray(crop(np.asarray(Image.open(path)))).save(path)
    cli("learn", bare, "--data", folder, "--replace", *REGION_FLAG, "-o", tmp_path / "mixed.pad")
    assert (tmp_path / "mixed.pad").read_bytes() == gate.read_bytes()


@pytest.mark.parametrize(
    ("region", "size", "cause"),
    [
        ("100,20,90,200", None, "does not fit"),
        ("60,20,64,64", (320, 240), "several sizes"),
    ],
)
def test_a_region_that_could_mean_something_else_is_refused(cli, bare, folder, tmp_path, region, size, cause):
    if size:
        Image.fromarray(yard("open", 9)).resize(size).save(folder / "open" / "large.png")
    status, _, err = cli("learn", bare, "--data", folder, "--replace", "--region", region, "-o", tmp_path / "out.pad")
    assert (status, cause in err, (tmp_path / "out.pad").exists()) == (2, True, False)


def test_more_lessons_use_the_remembered_region_and_repeats_count_once(cli, gate, folder):
    for seed in range(12):  # picks that were never sorted
        Image.fromarray(yard("open", seed)).save(folder / f"pick-{seed}.png")
    (folder / "unknown").mkdir()
    Image.fromarray(yard("open", 7)).save(folder / "unknown" / "20250301T100000.000Z_frame000012.jpg")
    (folder / "open" / "0.png").rename(folder / "shut" / "moved.png")
    report = json.loads(cli("learn", gate, "--data", folder, "-o", gate, "--json")[1])
    assert (report["taught"]["samples"], report["region"]["frame"]) == ([4, 6], [160, 120])
    assert [(one["name"], one["looks_like"]) for one in report["check"]["suspects"]] == [("shut/moved.png", "open")]
    status, _, err = cli("learn", gate, "--data", folder, "--region", "0,0,64,64", "-o", gate)
    assert (status, "was taught on the region 60,20,64,64" in err) == (2, True)


def test_run_eval_and_pick_look_at_the_region(cli, bare, gate, folder, tmp_path):
    assert json.loads(cli("eval", gate, "--data", folder, "--json")[1])["accuracy"] == 1
    assert cli("run", gate, folder / "shut")[1].count(": shut") == 5
    (tmp_path / "day").mkdir()
    for n in range(30):
        Image.fromarray(yard("shut" if n == 17 else "open", n)).save(tmp_path / "day" / f"2025-03-01_10_{n:02}_00.png")
    words = "pick", bare, tmp_path / "day", *REGION_FLAG, "--count", 3, "--save", tmp_path / "picks"
    assert "2025-03-01_10_17_00.png" in cli(*words)[1]
    assert {Image.open(path).size for path in (tmp_path / "picks").iterdir()} == {(160, 120)}


def test_near_copies_do_not_vouch_for_each_other(bare):
    model, rng = edge_pad.load(bare), np.random.default_rng(0)
    model.reset(keep_classes=False)
    for scene in range(8):  # the labels are arbitrary, so only a copy can predict one
        picture = np.kron(rng.integers(0, 250, (7, 7)), np.ones((4, 4)))
        for _ in range(3):
            model.learn((picture + rng.integers(0, 3, (28, 28))).astype(np.uint8), "ab"[scene % 2])
    check = model.check()
    assert [(one.lessons, one.scenes, one.right_now) for one in check.classes] == [(12, 4, 12)] * 2
    assert check.right <= 0.75 * check.tested == 18
    assert any("Add more lessons" in sentence or "looks like" in sentence for sentence in check_sentences(check))


def test_the_check_says_what_is_missing(bare):
    model = edge_pad.load(bare)
    model.reset(keep_classes=False)
    assert check_sentences(model.check()) == ["Nothing is taught yet."]
    model.learn(crop(yard("open", 0)), "open")
    verdict, second_class, variety = check_sentences(model.check())
    assert ("No lesson can be checked" in verdict, "second class" in second_class, "'open'" in variety) == (True,) * 3


def test_a_lesson_counts_at_once_and_is_undone_exactly(gate, tmp_path):
    model, picture = edge_pad.load(gate), yard("open", 50)
    model.learn(picture, "shut", name="slip")
    assert model.predict(picture).label == "shut"
    model.learn(picture, "ajar", name="slip")
    model.save(tmp_path / "more.pad")
    model = edge_pad.load(tmp_path / "more.pad")
    assert (model.predict(picture).label, model.lessons[-1], len(model.lessons)) == ("ajar", ("slip", "ajar"), 11)
    model.forget("slip")
    model.save(tmp_path / "undone.pad")
    assert (tmp_path / "undone.pad").read_bytes() == gate.read_bytes()
    with pytest.raises(edge_pad.EdgePadError, match="no lesson named"):
        model.forget("slip")


def test_corrections_and_new_classes_need_no_samples(bare, fashion, stripes):
    model, (x, y) = edge_pad.load(bare), (part[:400] for part in fashion)
    before = np.array([model.predict(picture).index for picture in x])
    for picture in stripes[:10]:
        model.learn(picture, "stripes")
    for picture in x[y == 5][:15]:
        model.learn(picture, "Sneaker")
    after = np.array([model.predict(picture).index for picture in x])
    assert recognised(model, [(picture, "stripes") for picture in stripes[10:]]) >= 0.9
    assert np.mean(after[y == 5][15:] == 7) >= 0.8
    assert np.mean((after == before)[y != 5]) >= 0.97


def test_a_sensors_stream_reuses_answers_within_its_bound(gate):
    model, rng = edge_pad.load(gate), np.random.default_rng(0)
    scenes = [yard(state, n).astype(int) for n, state in enumerate(["open", "shut"] * 3)] + [np.zeros((120, 160, 3))]
    frames = [
        np.clip(x + rng.integers(-1, 2, (120, 160, 1)), 0, 255).astype(np.uint8) for x in scenes for _ in range(60)
    ]
    said = list(map(model.stream("2%", seed=0).predict, frames))
    changed = [
        (a.label, a.unknown) != (b.label, b.unknown) for a, b in zip(said, map(model.predict, frames), strict=True)
    ]
    assert np.mean(changed) <= 0.02
    assert np.mean([one.reused for one in said]) > 0.5


def test_two_runs_on_one_file_keep_both_classes(gate, tmp_path):
    runs = []
    for seed, label in enumerate(("ajar", "snow")):
        np.savez(tmp_path / f"{label}.npz", x=[255 - yard("open", seed)], y=[label])
        words = ["learn", str(gate), "--data", str(tmp_path / f"{label}.npz"), "-o", str(gate)]
        runs.append(threading.Thread(target=main, args=(words,)))
    for step in ("start", "join"):
        for run in runs:
            getattr(run, step)()
    assert sorted(edge_pad.load(gate).labels) == ["ajar", "open", "shut", "snow"]


@pytest.mark.parametrize("table", ["weights", "nothing", "lessons/layouts", "lessons/0/answers"])
def test_a_damaged_table_is_refused_at_load(gate, tmp_path, table):
    own = read_bundle(gate)
    tables = {**own.tables, f"taught/{table}": own.tables[f"taught/{table}"][..., :-1]}
    write_bundle(dataclasses.replace(own, tables=tables), tmp_path / "cut.pad")
    with pytest.raises(edge_pad.EdgePadError, match="damaged"):
        edge_pad.load(tmp_path / "cut.pad")


def test_past_the_limit_a_lesson_takes_the_place_of_its_likest(monkeypatch):
    monkeypatch.setattr(lessons, "MOST_FOR_A_LABEL", 3)
    kept = []
    for name, axis in zip("abcd", (0, 1, 2, 1), strict=True):
        kept = lessons.remember(kept, lessons.Lesson(name, "x", [lessons.Sighting(np.eye(3)[axis], 0, 0.0)], False))
    assert [lesson.name for lesson in kept] == ["a", "c", "d"]


@pytest.mark.parametrize("count", [4, 30])
def test_the_posterior_is_that_of_bayesian_linear_regression(count):
    rng = np.random.default_rng(count)
    x, targets, noise, root = (rng.random(shape) for shape in ((count, 9), (count, 2), count, (9, 9)))
    prior = root @ root.T + np.eye(9)
    exact = np.linalg.solve(np.linalg.inv(prior) + (x.T / noise) @ x, (x.T / noise) @ targets).T
    np.testing.assert_allclose(space.posterior_step(x, x @ prior, targets, noise), exact, atol=1e-8)


@pytest.mark.parametrize("shape", [(20, 28), (96, 96, 1), (299, 224, 3)])
def test_a_layout_ignores_the_light_but_not_the_place(shape):
    reader, blocks = (
        layout.LayoutReader(Input(shape, resize="squash")),
        np.random.default_rng(0).uniform(0, 200, (7, 7)),
    )
    grey = np.asarray(Image.fromarray(blocks.astype("f4")).resize(shape[1::-1], Image.Resampling.NEAREST))
    picture = np.broadcast_to(grey.reshape(*grey.shape, *[1] * (len(shape) - 2)), shape)
    layouts = [reader(x.ravel()) for x in (picture, 0.5 * picture + 50, picture[::-1])]
    own, hazy, upside_down = (x / np.linalg.norm(x) for x in layouts)
    assert own @ hazy > 0.98
    assert own @ upside_down < 0.6
    assert np.abs(reader(np.full(picture.size, 128, np.uint8))).max() < 1e-3
