"""A damaged bundle is refused or harmless, and a failed write loses nothing."""

import io
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._format import read_bundle
from edge_pad._format.bundle import bundle_bytes


def test_truncation_anywhere_is_refused(bundle, tmp_path):
    content = bundle.read_bytes()
    for length in [0, 1, len(content) - 1, *np.random.default_rng(0).integers(len(content), size=30)]:
        (tmp_path / "cut.pad").write_bytes(content[:length])
        with pytest.raises(EdgePadError, match=r"damaged|not a bundle"):
            edge_pad.load(tmp_path / "cut.pad")


def test_a_flipped_bit_is_refused_or_changes_nothing(bundle, tmp_path):
    content, rng, refused = bundle.read_bytes(), np.random.default_rng(1), 0
    places = [*rng.integers(len(content), size=40), *rng.integers(60, size=30), *-rng.integers(1, 2000, size=80)]
    for place in places:
        flipped = bytearray(content)
        flipped[place] ^= 1 << int(rng.integers(8))
        (tmp_path / "flipped.pad").write_bytes(flipped)
        try:
            assert bundle_bytes(read_bundle(tmp_path / "flipped.pad")) == content
        except EdgePadError:
            refused += 1
    assert refused > 60


def test_a_newer_format_asks_for_an_upgrade(rewritten):
    with pytest.raises(EdgePadError, match=r"format 99.*Upgrade"):
        edge_pad.load(rewritten(lambda manifest, _: manifest.update(version=99, stages="reshaped")))


@pytest.mark.parametrize("name", ["manifest.json", "shell.bin"])
def test_an_oversized_member_is_refused_before_it_is_read(bundle, tmp_path, name):
    with zipfile.ZipFile(bundle) as source, zipfile.ZipFile(tmp_path / "big.pad", "w") as archive:
        for member in source.namelist():
            archive.writestr(member, source.read(member))
        archive.getinfo(name).file_size = 100 << 20 if name == "manifest.json" else 3 << 30
    with pytest.raises(EdgePadError, match="limit"):
        edge_pad.load(tmp_path / "big.pad")


def test_a_deeply_nested_manifest_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "deep.pad", "w") as archive:
        archive.writestr("manifest.json", '{"x":' + "[" * 100_000 + "]" * 100_000 + "}")
    with pytest.raises(EdgePadError, match="damaged"):
        edge_pad.load(tmp_path / "deep.pad")


def test_a_table_of_another_shape_or_kind_never_reaches_a_kernel(rewritten, fixtures):
    taught = fixtures / "v1.pad"
    content = read_bundle(taught)
    used = ("final", "taught", *(f"exits/{index}/" for index in content.manifest.plans[0].exits))
    changes = [lambda t: t[..., :-1], lambda t: t[None], lambda t: t * np.nan, lambda t: t.astype(object)]
    for number, name in enumerate(name for name in content.tables if name.startswith(used)):
        buffer = io.BytesIO()
        np.save(buffer, changes[number % 4](content.tables[name]))
        edited = rewritten(lambda _, members: members.update({f"tables/{name}.npy": buffer.getvalue()}), taught)  # noqa: B023
        with pytest.raises(EdgePadError, match="damaged"):
            edge_pad.load(edited)


def test_swapped_stages_are_refused(rewritten):
    def swap(manifest, members):
        first, last = "stages/0.tflite", f"stages/{len(manifest['stages']) - 1}.tflite"
        members[first], members[last] = members[last], members[first]

    with pytest.raises(EdgePadError, match="damaged"):
        edge_pad.load(rewritten(swap))


@pytest.mark.native
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(bundle, tmp_path, killed):
    """A limit on file size stops the write part of the way: with an error, or with a fatal signal."""
    target = tmp_path / "out.pad"
    target.write_bytes(b"the old file")
    script = f"""
import resource, signal, sys
from edge_pad._cli import main
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
sys.exit(main(["learn", {str(bundle)!r}, "--reset", "-o", {str(target)!r}]))
"""
    environment = {**os.environ, "EDGE_PAD_NUMBA": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert target.read_bytes() == b"the old file"
    assert result.returncode == (-signal.SIGXFSZ if killed else 2)
    if not killed:
        assert "Any earlier file is unchanged" in result.stderr
        assert list(tmp_path.iterdir()) == [target]


def test_a_missing_file_a_folder_and_a_model_are_no_bundles(bundle, tmp_path):
    (tmp_path / "model.pad").write_bytes(read_bundle(bundle).whole_model())
    (tmp_path / "folder.pad").mkdir()
    for path, message in [("gone.pad", "No such file"), ("folder.pad", "directory"), ("model.pad", "convert")]:
        with pytest.raises(EdgePadError, match=message):
            edge_pad.load(tmp_path / path)
