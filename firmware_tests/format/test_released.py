"""Every file that a release wrote into ../shared/released opens, and gives the answers that it gave then."""

import io
import json
import tarfile
from functools import cache
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edge_pad

SHARED = Path(__file__).parents[3] / "shared"
STORED = sorted(path for path in SHARED.glob("released/*/*") if path.suffix in (".pad", ".npz"))
DATA_BY_HEIGHT = {49: "digits", 32: "cifar10", 96: "flowers"}
ANSWERS = 100  # evenly spaced over a data set's test split

pytestmark = [pytest.mark.native, pytest.mark.skipif(not STORED, reason=f"needs {SHARED / 'released'}")]


@cache
def samples_of(name):
    if name == "digits":
        samples = np.load(SHARED / "data/digits/test.npz")["x"]
    else:
        with tarfile.open(SHARED / f"data/{name}.tar.xz") as archive:
            test_split = takewhile(lambda member: f"{name}/train" not in member.name, archive)
            samples = [Image.open(io.BytesIO(archive.extractfile(file).read())) for file in test_split if file.isfile()]
    return samples[:: len(samples) // ANSWERS]


def parking():
    with tarfile.open(SHARED / "data/parking.tar.xz") as archive:
        files = {file.name: archive.extractfile(file).read() for file in archive if file.isfile()}
    return [files[name] for name in sorted(files)[::10]]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_gives_the_answers_that_it_gave(path):
    expected = json.loads(path.with_name("expected.json").read_text())["answers"][path.name]
    if path.suffix == ".npz":
        features = samples_of("digits").mean(1)[..., 0]
        answers = [[label, None] for label in edge_pad.Learner.load(path).predict(features).tolist()]
    elif path.stem == "sensor":
        answers = [[said.label, said.unknown] for said in map(edge_pad.load(path).predict, parking())]
    elif path.stem == "ssd":
        model = edge_pad.load(path)
        with pytest.importorskip("av").open(str(SHARED / "data/video/room.mp4")) as video:
            frames = (frame.to_ndarray(format="rgb24") for frame in islice(video.decode(video=0), 0, None, 20))
            answers = [[model.predict(frame).counts["person"], None] for frame in frames]
    else:
        if path.stem == "onnx":
            pytest.importorskip("onnxruntime")
        model = edge_pad.load(path)
        samples = samples_of(DATA_BY_HEIGHT[model.input.shape[0]])
        answers = [[prediction.label, prediction.exit] for prediction in map(model.predict, samples)]
    differing = [pair for pair in zip(answers, expected, strict=True) if pair[0] != pair[1]]
    assert len(differing) <= 1  # another processor may round one close call the other way
