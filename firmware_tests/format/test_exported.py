"""An exported cascade in this environment's own interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edge_pad._engine import backend

EXAMPLE = Path(__file__).parents[2] / "examples" / "stock_interpreter.py"


@pytest.fixture
def exported(cli, bundle, tmp_path):
    """tflite-runtime cannot export, so there the Makefile hands in a file that LiteRT exported."""
    if "EDGE_PAD_EXPORTED" in os.environ:
        return os.path.abspath(os.environ["EDGE_PAD_EXPORTED"])
    if backend().__name__.startswith("tflite_runtime"):
        pytest.skip("set EDGE_PAD_EXPORTED to the exported fixture")
    assert cli("export", bundle, "-o", tmp_path / "cascade.tflite")[0] == 0
    return str(tmp_path / "cascade.tflite")


def test_the_stock_interpreter_gives_predicts_answers(exported, model, fashion):
    interpreter = backend().Interpreter(model_path=exported)
    interpreter.allocate_tensors()
    same = []
    for x in fashion[0][:200]:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x[None].astype("f4"))
        interpreter.invoke()
        scores, exit, novelty = (interpreter.get_tensor(d["index"])[0] for d in interpreter.get_output_details())
        said = model.predict(x)
        same.append([*model.exits, None][exit] == said.exit and scores.argmax() == said.index)
        if same[-1]:
            np.testing.assert_allclose(scores, said.output, atol=2e-3)
            assert novelty == pytest.approx(said.novelty, abs=0.02)
    assert np.mean(same) >= 0.995


@pytest.mark.native
def test_the_example_runs_without_edge_pad(exported, model, fashion, tmp_path):
    Image.fromarray(fashion[0][2, ..., 0]).save(tmp_path / "picture.png")
    script = f"import runpy, sys; sys.modules['edge_pad'] = None; runpy.run_path({str(EXAMPLE)!r})"
    out = subprocess.check_output([sys.executable, "-c", script, exported, tmp_path / "picture.png"], text=True)
    assert out.startswith(model.predict(fashion[0][2]).label)
