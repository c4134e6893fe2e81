"""What holds for every command: nothing is lost, the JSON is valid, and nothing ends in a traceback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._base import as_share, check_outputs, locked, to_json, write_whole
from edge_pad._cli import main
from edge_pad._cli.commands import COMMANDS
from edge_pad._datasets import open_samples
from edge_pad._format import read_bundle

MAIN = "import sys; from edge_pad._cli import main; sys.exit(main())"


@pytest.fixture
def folder(tmp_path, bundle, fashion, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(bundle, "b.pad")
    np.savez("d.npz", x=fashion[0][:20], y=fashion[1][:20])
    os.symlink("d.npz", "link")
    os.link("d.npz", "twin")
    os.mkdir("samples")
    np.save("samples/0.npy", fashion[0][0])
    shutil.copy("d.npz", "samples/clip.m4v")
    Path("other.tflite").write_bytes(read_bundle("b.pad").whole_model())
    Path("mine.html").write_text("<!doctype html><title>My page</title>")
    return tmp_path


def python(script, *words, **environment):
    command = [sys.executable, "-c", script, *words]
    return subprocess.run(command, capture_output=True, env=os.environ | {"EDGE_PAD_NUMBA": "0"} | environment)


@pytest.mark.parametrize(
    "command",
    [
        "learn b.pad --data d.npz -o d.npz",
        "learn b.pad --data d.npz -o samples/../link",
        "learn b.pad --data d.npz -o twin",
        "learn b.pad --data samples -o samples/0.npy",
        "learn b.pad --data samples -o samples/clip.m4v",
        "export b.pad -o b.pad",
        "convert m.tflite --data d.npz -o x --report ./x",
        "convert m.tflite --data samples --holdout d.npz -o x --report d.npz",
        "demo -o x --report x",
        "convert m.tflite -o other.tflite",
        "learn b.pad --reset -o other.tflite",
        "tune b.pad -o mine.html",
        "export b.pad -o other.tflite",
        "demo --report b.pad",
        "eval b.pad --data samples/clip.m4v --report mine.html",
    ],
)
def test_an_output_that_would_destroy_a_file_is_refused(cli, folder, command):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    status, _, err = cli(*command.split())
    assert status == 2
    assert "would be lost" in err
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_an_earlier_bundle_among_the_samples_may_be_replaced(cli, folder):
    os.remove("samples/clip.m4v")
    shutil.copy("b.pad", "samples/b.pad")
    check_outputs(["samples/b.pad"], ["samples", np.zeros(3), None])
    assert cli("learn", "b.pad", "--data", "d.npz", "-o", "samples/b.pad")[0] == 0
    assert (folder / "samples/b.pad").read_bytes() != (folder / "b.pad").read_bytes()


def test_the_python_api_replaces_only_files_of_the_kind_that_it_writes(folder, model):
    learner = edge_pad.Learner().partial_fit(np.eye(4), [0, 1, 0, 1])
    for saver, own, others in ((model, "b.pad", ["d.npz", "mine.html"]), (learner, "l.npz", ["d.npz", "b.pad"])):
        saver.save(own)
        saver.save(own)
        for other in others:
            with pytest.raises(EdgePadError, match="would be lost"):
                saver.save(other)
    with pytest.raises(EdgePadError, match="is a bundle"):
        write_whole("b.pad", b"{}")


def test_a_damaged_bundle_or_an_empty_file_may_be_replaced(folder, model):
    (folder / "cut.pad").write_bytes((folder / "b.pad").read_bytes()[:1000])
    (folder / "empty").touch()
    for name in ("cut.pad", "empty"):
        model.save(name)
        assert edge_pad.load(name).labels == model.labels


@pytest.mark.parametrize(
    "command",
    [
        "watch b.pad v.mp4 --region 0,0,9,9 --region=9,9,9,9",
        "learn b.pad --data d.npz --data samples -o x",
        "tune b.pad -o x --output y",
        "run b.pad d.npz --threads 1 --threads 2",
    ],
)
def test_a_flag_that_takes_one_value_is_refused_twice(command, capsys):
    with pytest.raises(SystemExit):
        main(command.split())
    assert "is given twice" in capsys.readouterr().err


def test_a_lock_lets_one_writer_in_at_a_time_and_leaves_no_file(tmp_path):
    count = tmp_path / "count"
    count.write_text("0")

    def add_one(_):
        with locked(count), locked(count):
            write_whole(count, b"%d" % (int(count.read_text()) + 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(40)))
    assert (count.read_text(), os.listdir(tmp_path)) == ("40", ["count"])
    with locked(count, wait=False), pytest.raises(EdgePadError, match="in use"), locked(count, wait=False):
        pass


@pytest.mark.native
def test_two_runs_that_rewrite_one_bundle_both_count(folder, stripes):
    np.savez("across.npz", x=stripes, y=["across"] * len(stripes))
    np.savez("down.npz", x=stripes.swapaxes(1, 2), y=["down"] * len(stripes))
    with ThreadPoolExecutor() as threads:
        runs = threads.map(
            lambda name: python(MAIN, "learn", "b.pad", "--data", f"{name}.npz", "-o", "b.pad"), ["across", "down"]
        )
    assert [run.returncode for run in runs] == [0, 0]
    assert {"across", "down"} <= set(edge_pad.load("b.pad").labels)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_bundle_rewritten_in_place_keeps_its_permissions(cli, folder, mode):
    os.chmod("b.pad", mode)
    before = os.stat("b.pad").st_ino
    assert cli("learn", "b.pad", "--reset", "-o", "b.pad")[0] == 0
    assert os.stat("b.pad").st_ino != before
    assert os.stat("b.pad").st_mode & 0o777 == mode


def test_json_holds_no_infinity(cli, folder):
    assert to_json({"a": [np.inf, -np.inf, np.nan, 1.5], "b": "NaN"}) == '{"a": [null, null, null, 1.5], "b": "NaN"}'
    np.save("wild.npy", np.full((28, 28, 1), 1e25, np.float32))
    status, out, _ = cli("run", "b.pad", "wild.npy", "--json")
    assert (status, json.loads(out, parse_constant=pytest.fail)["unknown"]) == (0, True)


def test_shares_may_be_percentages():
    assert [as_share("It", value) for value in ("5%", " 0.7 % ", "0.05", 0.05, None)] == [0.05, 0.007, 0.05, 0.05, None]
    with pytest.raises(EdgePadError, match="The budget must be a share"):
        as_share("The budget", "five")


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_shows_examples_where_a_command_has_them(name, capsys):
    with pytest.raises(SystemExit):
        main([*name.split(), "--help"])
    has_examples = not name or hasattr(COMMANDS[name], "EXAMPLES")
    assert ("examples:\n  " in capsys.readouterr().out) == has_examples


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"edge-pad {edge_pad.__version__}\n"


def test_a_missing_temporary_folder_is_named(folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "gone"))
    for data in ("d.npz", [np.zeros(3)]):
        with pytest.raises(EdgePadError, match=r"temporary file.*TMPDIR"):
            open_samples(data, (28, 28, 1))


@pytest.mark.native
def test_a_full_temporary_folder_is_named(folder):
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); " + MAIN
    child = python(script, "eval", "b.pad", "--data", "d.npz", PYTHONDONTWRITEBYTECODE="1")
    assert child.returncode == 2
    assert b"Cannot write a temporary file" in child.stderr


@pytest.mark.native
@pytest.mark.parametrize(("event", "number"), [("import", signal.SIGINT), ("os.rename", signal.SIGTERM)])
def test_a_signal_leaves_no_traceback_and_no_file(folder, event, number):
    """It arrives while NumPy is imported, or when the new bundle lies ready beside the old."""
    hook = (
        f"lambda e, a: e == {event!r} and (a[0] == 'numpy' or '.part' in str(a[0])) and signal.raise_signal({number})"
    )
    before = sorted(folder.rglob("*"))
    script = f"import signal, sys; signal.signal(2, signal.default_int_handler); sys.addaudithook({hook}); {MAIN}"
    child = python(script, "learn", "b.pad", "--data", "d.npz", "-o", "new.pad", TMPDIR=str(folder))
    assert child.returncode == 128 + number
    assert b"Traceback" not in child.stderr
    assert sorted(folder.rglob("*")) == before


@pytest.mark.native
def test_a_terminal_that_cannot_show_a_label_gets_its_code(folder, rewritten):
    path = rewritten(lambda manifest, _: manifest.update(labels=[f"猫{n}" for n in range(10)]))
    child = python(MAIN, "run", str(path), "samples", PYTHONIOENCODING="ascii")
    assert child.returncode == 0
    assert b"\\u732b" in child.stdout
