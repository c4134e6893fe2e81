"""The model's inner layers as hints for a student."""

from dataclasses import replace

import numpy as np
import pytest

from edge_pad_converter import _demo
from edge_pad_converter._fit.training import training_set
from edge_pad_converter._fit.training.students import new_network
from edge_pad_converter._fit.training.training_set import MainDirections, Tap, taps_for
from edge_pad_converter._fit.training.views import jittered
from edge_pad_converter._graph import Cut, analyse, open_graph, shapes_in
from edge_pad_converter._model_files import open_model
from edge_pad_converter._prepare import Options, prepare


@pytest.mark.parametrize("seed", range(6))
def test_each_cell_is_the_mean_of_the_area_that_it_covers(seed):
    rng = np.random.default_rng(seed)
    rows, columns, down, across = rng.integers(1, 9, 4).tolist()
    activation = rng.normal(size=(1, rows, columns, 5)).astype(np.float32)
    tap = Tap(Cut(0, 0, "ADD", ("block",), activation.shape), 1, (down, across, 5))
    fine = activation[0].repeat(down, 0).repeat(across, 1).reshape(down, rows, across, columns, 5)
    np.testing.assert_allclose(tap.cells(activation), fine.mean((1, 3)), atol=1e-5)


def test_main_directions_keep_what_varies_most_at_a_variance_of_one():
    vectors = np.random.default_rng(0).normal(9, [50, 50, 0.1, 0.1], (300, 2, 2, 4)).astype(np.float32)
    along = MainDirections(vectors, 2)(vectors)
    assert along.std() == pytest.approx(1, abs=0.01)
    lengths = np.linalg.norm(along, axis=-1).ravel(), np.linalg.norm(vectors - 9, axis=-1).ravel()
    assert np.corrcoef(*lengths)[0, 1] > 0.99


def test_hints_are_mirrored_with_their_pictures():
    ramp, rng = np.tile(np.arange(20.0)[:, None], (1, 20, 1, 3)), np.random.default_rng(0)
    batches = [jittered(ramp, [ramp[:, ::5, ::5]], True, rng) for _ in range(10)]
    rising = [tuple(bool(grids[0, 0, -1, 0] > grids[0, 0, 0, 0]) for grids in batch) for batch in batches]
    assert set(rising) == {(True, True), (False, False)}


def test_a_layer_that_is_far_from_the_models_end_gives_no_hint(train):
    onnx = pytest.importorskip("onnx")
    student = new_network(analyse(_demo.MODEL.read_bytes()), train[0][:8].astype(np.float32), 0)
    assert len(taps_for(open_graph(_demo.MODEL.read_bytes()), student)) == 2
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 13]> net (float[1,1,28,28] x) => (float[1,900] y) '
        "{ patches = Conv<strides=[4,4]>(x, w) flat = Flatten(patches) y = Gemm(flat, big) }"
    )
    for name, shape in {"w": (8, 1, 4, 4), "big": (392, 900)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f4"), name))
    assert taps_for(open_graph(model.SerializeToString()), student) == []


def test_training_teaches_a_student_each_views_own_hints(train, val, monkeypatch):
    pytest.importorskip("tensorflow")
    from edge_pad_converter._fit.training.descent import Trainable, descend

    monkeypatch.setattr(training_set, "_VIEWS_EACH", 1)
    monkeypatch.setattr(training_set, "_MOST_PASSES", 10)
    problem, _ = prepare(open_model(_demo.MODEL, False), train[0][:400], val[0][:50], Options(mean=0))
    examples = np.concatenate(problem.tensors)
    student = new_network(problem.model, examples, 0)
    given, _ = training_set.make_training_set(problem, student, problem.fitting.positions, examples)
    assert [h.wanted.shape[1:3] for h in given.hints] == [(4, 4), (7, 7)]
    assert all(shapes_in(student.layers, student.sample)[h.value][:2] == h.wanted.shape[1:3] for h in given.hints)

    def unexplained(taught):
        *_, trained = descend(taught)
        network = Trainable(replace(student, layers=trained.layers, is_copy=True), examples)
        cells, wanted = network(given.real(slice(None)))[-1].numpy(), given.hints[0].wanted.astype(np.float32)
        cells, wanted = (x.reshape(-1, x.shape[-1]) - x.mean((0, 1, 2)) for x in (cells, wanted))
        return np.mean((cells @ np.linalg.lstsq(cells, wanted)[0] - wanted) ** 2)

    assert unexplained(given) < 0.8 * unexplained(replace(given, hints=[]))
