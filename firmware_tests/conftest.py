import importlib.util
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import edge_pad
from edge_pad._cli import main

FIXTURES = Path(__file__).with_name("fixtures")

sys.path.append(str(Path(__file__).parents[1]))  # for benchmarks.servers; last, so that an installed wheel is tested


@pytest.fixture(scope="session")
def fixtures():
    return FIXTURES


@pytest.fixture(scope="session")
def fashion():
    """1,000 labelled pictures that the fixture was neither fitted nor certified on."""
    package = Path(importlib.util.find_spec("edge_pad_converter").origin).parent
    with np.load(package / "demo" / "test.npz") as arrays:
        return arrays["x"], arrays["y"].astype(int)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The path of the fixture as it was converted, before it was taught."""
    path = tmp_path_factory.mktemp("bundle") / "fashion.pad"
    model = edge_pad.load(FIXTURES / "v1.pad")
    model.reset()
    model.save(path)
    return path


@pytest.fixture(scope="session")
def model(bundle):
    return edge_pad.load(bundle)


@pytest.fixture(scope="session")
def stripes():
    """Pictures of a kind that the model has never seen."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.arange(28)[None, :, None] * rng.uniform(1.2, 1.6, (60, 1, 1)) + rng.uniform(0, 6, (60, 1, 1)))
    return np.clip(128 + 110 * waves + rng.normal(0, 10, (60, 28, 28)), 0, 255).astype(np.uint8)[..., None]


@pytest.fixture
def rewritten(bundle, tmp_path):
    """A copy of the bundle with valid checksums, after `edit(manifest, members)`."""

    def rewrite(edit, source=bundle):
        with zipfile.ZipFile(source) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members["manifest.json"])
        edit(manifest, members)
        members["manifest.json"] = json.dumps(manifest)
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        (tmp_path / "edited.pad").write_bytes(buffer.getvalue())
        return tmp_path / "edited.pad"

    return rewrite


@pytest.fixture
def cli(capsys):
    """Runs a command, and returns its status, stdout and stderr."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def delegate_library(tmp_path_factory):
    """A real external delegate that takes over no ops."""
    if not shutil.which("cc") or platform.machine() not in subprocess.getoutput("cc -dumpmachine"):
        pytest.skip("needs a C compiler for this machine")
    folder = tmp_path_factory.mktemp("delegate")
    (folder / "idle.c").write_text("""
        #include <stdlib.h>
        static int prepare(void *context, void *delegate) { return 0; }
        void *tflite_plugin_create_delegate(void) {
            void **fields = calloc(16, sizeof(void *));  /* TfLiteDelegate: its data, then Prepare */
            fields[1] = prepare;
            return fields;
        }
        void tflite_plugin_destroy_delegate(void *delegate) { free(delegate); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "idle.so", folder / "idle.c"], check=True)
    return folder / "idle.so"


@pytest.fixture(scope="session")
def write_clip():
    av = pytest.importorskip("av")

    def write(path, pictures, codec="libx264", rate=10, pixels="yuv420p", options=None):
        with av.open(str(path), "w", container_options=options or {}) as container:
            settings = {"g": "5", "bf": "0"} | ({"crf": "12"} if codec == "libx264" else {})
            stream = container.add_stream(codec, rate, options=settings)
            stream.height, stream.width = pictures[0].shape[:2]
            stream.pix_fmt = pixels
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def require():
    from benchmarks import servers

    def programs_or_give_up(*programs):
        for program in programs:
            if not servers.find(program):
                give_up = pytest.fail if os.environ.get("EDGE_PAD_SERVERS") == "required" else pytest.skip
                give_up(f"needs {program}, which .ci/servers installs")

    return programs_or_give_up
