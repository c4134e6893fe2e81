import json
import re
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from edge_pad._measure.timing import one_pass


@pytest.fixture
def folder(tmp_path, fashion, model):
    for number, (x, y) in enumerate(zip(fashion[0][:30], fashion[1], strict=False)):
        (tmp_path / "data" / model.labels[y].upper()).mkdir(parents=True, exist_ok=True)
        Image.fromarray(x[..., 0]).save(tmp_path / "data" / model.labels[y].upper() / f"{number}.png")
    return tmp_path / "data"


@pytest.fixture
def video(tmp_path, fashion):
    pytest.importorskip("av")
    cv2 = pytest.importorskip("cv2")
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (112, 112))
    for x in fashion[0][:30]:
        writer.write(x.repeat(4, 0).repeat(4, 1).repeat(3, 2))
    writer.release()
    return tmp_path / "clip.avi"


def test_run_prints_one_object_for_each_input(cli, bundle, folder, model):
    status, out, err = cli("run", bundle, folder, "--json", "--top", 2, "--audit", "100%")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (status, len(rows)) == (0, 30)
    for row in rows:
        said = model.predict(row["input"])
        fields = ("index", "label", "confidence", "exit", "unknown", "novelty")
        assert [row[name] for name in fields] == [getattr(said, name) for name in fields]
        assert len(row["top"]) == 2
    assert json.loads(err.splitlines()[-1])["audit"]["audited"] == 30


def test_run_takes_every_frame_of_a_video_file(cli, bundle, video, fashion):
    rows = [json.loads(line) for line in cli("run", bundle, video, "--json")[1].splitlines()]
    assert [row["input"] for row in rows] == [f"{video}#{number}" for number in range(30)]
    assert np.mean([row["index"] for row in rows] == fashion[1][:30]) > 0.6


def test_a_label_cannot_steer_the_terminal(cli, rewritten, folder):
    edited = rewritten(lambda manifest, _: manifest.update(labels=[f"\x1b[2J{n}" for n in range(10)]))
    out = cli("run", edited, folder)[1]
    assert "\x1b" not in out
    assert "\\x1b[2J" in out


def test_eval_reports_accuracy_classes_and_foreign_inputs(cli, bundle, folder, model, fashion, stripes, tmp_path):
    np.save(tmp_path / "foreign.npy", stripes[:10])
    words = ("eval", bundle, "--data", folder, "--foreign", tmp_path / "foreign.npy")
    report = json.loads(cli(*words, "--json")[1])
    assert report["accuracy"] == np.mean([model.predict(x).index for x in fashion[0][:30]] == fashion[1][:30])
    assert sum(row["answers"] for row in report["per_class"]) == 30
    assert report["paper_rules"]["ensopt"] >= report["whole_model_accuracy"] >= report["paper_rules"]["ensand"]
    assert report["foreign"]["with_exits"]["auroc"] > 0.95
    assert "AUROC" in cli(*words)[1]


@pytest.mark.native
def test_bench_reports_times_shares_and_start_up(cli, bundle, folder):
    report = json.loads(cli("bench", bundle, "--data", folder, "--json")[1])
    assert report["speedup"] == pytest.approx(report["whole_model"]["mean_ms"] / report["edge_pad"]["mean_ms"])
    assert sum(report["exit_shares"].values()) == pytest.approx(1)
    assert report["startup_s"] > 0
    assert report["peak_memory_mb"] > 10


def test_learn_inspect_pick_and_reset(cli, bundle, model, stripes, folder, tmp_path):
    np.savez(tmp_path / "new.npz", x=stripes[:10], y=["stripes"] * 10)
    taught = tmp_path / "taught.pad"
    report = json.loads(cli("learn", bundle, "--data", tmp_path / "new.npz", "-o", taught, "--json")[1])
    assert report["classes"] == [{"label": "stripes", "new": True, "samples": 10, "right_now": 10}]
    assert report["exits_turned_off"]
    assert "Taught    stripes" in cli("inspect", taught)[1]
    assert len(cli("pick", taught, folder, "--count", 4)[1].splitlines()) == 4
    assert cli("learn", taught, "--reset", "-o", taught)[0] == 0
    assert [exit["name"] for exit in json.loads(cli("inspect", taught, "--json")[1])["exits"]] == list(model.exits)


@pytest.mark.parametrize(
    "words",
    [
        "run {} gone.png",
        "run gone.pad x",
        "eval {} --data gone",
        "learn {} -o x.pad",
        "tune {} -o gone/x.pad",
        "inspect x.pad",
    ],
)
def test_bad_input_exits_with_2_and_a_message(cli, bundle, words):
    status, out, err = cli(*(bundle if word == "{}" else word for word in words.split()))
    assert (status, out) == (2, "")
    assert err.startswith("edge-pad: error: ")


def test_run_ends_by_counting_what_it_found(cli, bundle, folder):
    _, out, err = cli("run", bundle, folder)
    counts = Counter(re.search(r": (.+) \d+%", line)[1] for line in out.splitlines())
    assert err.endswith(f"Found in 30 inputs: {', '.join(f'{label} ({n})' for label, n in counts.most_common())}.\n")


def test_contenders_take_turns_and_fetching_is_timed_apart():
    now, calls = [0.0], []

    def side(name, fetching, answering):
        def inputs():
            for number in range(3):
                now[0] += fetching
                yield number

        def answer(number):
            calls.append(f"{name}{number}")
            now[0] += answering

        return answer, inputs()

    times = one_pass({"a": side("a", 1, 2), "b": side("b", 4, 8)}, turn=2, clock=lambda: now[0])
    assert calls == ["a0", "a1", "b0", "b1", "a2", "b2"]
    assert (times["a"].tolist(), times["b"].tolist()) == ([[1, 2]] * 3, [[4, 8]] * 3)
