"""The runtime as a process on a board: light, and at home in a locked-down service."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import edge_pad
from edge_pad._cli.main import is_brief

pytestmark = pytest.mark.native

ANSWER = "import sys, edge_pad; p = edge_pad.load(sys.argv[1]).predict(sys.argv[2]); print(p.index, p.exit)"


def python(script, *args, cwd=None, **environment):
    command = [sys.executable, "-c", script, *map(str, args)]
    return subprocess.run(
        command, env=os.environ | environment, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.fixture
def sample(tmp_path, fashion, model):
    np.save(tmp_path / "sample.npy", fashion[0][0])
    said = model.predict(fashion[0][0])
    return tmp_path / "sample.npy", f"{said.index} {said.exit}\n"


def test_the_device_side_imports_nothing_heavy(bundle, sample):
    """Numba is off, because it looks for SciPy by itself."""
    script = f"import edge_pad._cli.commands; {ANSWER}; print(*sys.modules)"
    answer, modules = python(script, bundle, sample[0], EDGE_PAD_NUMBA="0").splitlines(keepends=True)
    assert answer == sample[1]
    heavy = {"tensorflow", "keras", "scipy", "matplotlib", "sklearn", "cv2", "numba", "edge_pad_converter"}
    heavy |= {"av", "flask", "waitress", "paho", "ruamel.yaml", "onnxruntime"}
    assert heavy.isdisjoint(modules.split())


def test_it_starts_with_nowhere_to_write(bundle, sample, tmp_path):
    """Files stand where the cache folders would go, which stops root as well as permissions stop others."""
    package = shutil.copytree(Path(edge_pad.__file__).parent, tmp_path / "edge_pad", ignore=lambda *_: ["__pycache__"])
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/dev/null/none")
    assert python(ANSWER, bundle, sample[0], cwd=tmp_path, **nowhere) == sample[1]


def test_memory_does_not_grow_with_predictions(bundle, fashion):
    model = edge_pad.load(bundle, audit=0.1)
    tracemalloc.start()
    sizes = []
    for _ in range(3):
        for x in fashion[0]:
            model.predict(x)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 4000


@pytest.mark.parametrize(
    ("words", "brief"),
    [
        ("run m.pad a.jpg B.PNG --top 3", True),
        ("run m.pad " + "a.jpg " * 21, False),
        ("run m.pad a.jpg photos", False),
        ("run m.pad camera:0", False),
        ("run --json m.pad clip.mp4", False),
        ("learn m.pad --data lessons", True),
        ("learn m.pad --data lessons --holdout=val", False),
        ("bench m.pad a.jpg", False),
        ("", False),
    ],
)
def test_only_brief_commands_start_without_numba(words, brief):
    assert is_brief(words.split()) == brief


def test_a_command_prints_nothing_from_its_engine(bundle, sample):
    command = [sys.executable, "-m", "edge_pad", "run", bundle, sample[0], "--audit", "100%"]
    child = subprocess.run(command, env=os.environ | {"EDGE_PAD_NUMBA": "0"}, capture_output=True, text=True)
    assert [line.partition(":")[0] for line in child.stderr.splitlines()] == ["Audit"]
