"""Reading, watching and changing the settings file."""

import random
import re
import stat
import time

import pytest

pytest.importorskip("ruamel.yaml")

from edge_pad import EdgePadError
from edge_pad._config import ConfigFile

CLEAN = """\
# My cameras
mqtt: mqtt://edge-pad@broker.invalid     # optional
cameras:
  # The yard
  yard:
    source: rtsp://admin:hunter2@camera.invalid/stream2
    max_fps: 5                                # enough
    sensors:                                  # the flags of watch
      people: {model: yolo.tflite, classes: [person]}   # who comes
      # The gate
      gate:
        model: gate.pad
        region: [200, 0, 320, 360]
        min_confidence: 0.6

  # The door
  door:
    source: door.mp4
    loop: true
# The end
"""


@pytest.fixture
def config(tmp_path):
    def opened(text):
        (tmp_path / "cameras.yaml").write_bytes(text.encode())
        return ConfigFile(tmp_path / "cameras.yaml")

    return opened


def comments(text):
    return re.findall(r"#[^\r\n]*", text)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("# My", "\ufeff# My"),
        ("\n", "\r\n"),
        ("# My cameras", "---"),
        ("min_confidence: 0.6", "min-confidence: 60%"),
        ("min_confidence", "--Min-Confidence"),
        ("[200, 0, 320, 360]", "200,0,320,360"),
        ("[person]", "person"),
        ("loop: true", "loop: yes"),
        ("loop: true", "loop: True\n    sensors:"),
        ("max_fps: 5", "max_fps: '5.0'"),
    ],
)
def test_a_file_as_people_type_it_gives_the_same_settings(config, clean, typed):
    assert config(CLEAN.replace(clean, typed)).settings == config(CLEAN).settings


def test_names_stay_as_they_were_typed(config):
    cameras = config("cameras: {007: {source: a, sensors: {no: {model: m, classes: [no, 1.50]}}}}").written.cameras
    assert cameras["007"].sensors["no"].classes == ("no", "1.50")


def test_paths_start_from_the_files_folder_and_a_model_may_lie_in_models(config, tmp_path):
    (tmp_path / "gate.pad").touch()
    cameras = config(CLEAN).settings.cameras
    assert cameras["door"].source == str(tmp_path / "door.mp4")
    assert cameras["yard"].sensors["gate"].model == str(tmp_path / "gate.pad")
    assert cameras["yard"].sensors["people"].model == str(tmp_path / "models" / "yolo.tflite")


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("max_fps: 5", "max_fsp: 5", r"line 7, cameras.yard.max_fsp: .*Did you mean max_fps\?.*source, password_env"),
        ("max_fps: 5", "max_fps: fast", r"line 7, cameras.yard.max_fps: .*'fast'.*from 0.001 to 10000"),
        ("max_fps: 5", "password: hunter2", r"Did you mean password_env"),
        ("0, 320, 360]", "0]", r"line 13, cameras.yard.sensors.gate.region: .*left,top,width,height"),
        ("region: [200, 0, 320, 360]", "zone: [1, 2, 3, 4]", r"sensors.gate: A zone is x,y of each of three"),
        ("        model: gate.pad\n", "", r"line 11, cameras.yard.sensors.gate: model is missing"),
        ("  door:", "  yard:", r"line 17: this key is there twice"),
        ("    source: rtsp", "\tsource: rtsp", r"line 6: it is indented with a tab"),
        ("stream2\n", "stream2: x\n", r"line 6: this is not YAML"),
        (
            "source: rtsp://admin:hunter2@camera.invalid/stream2",
            "source: [rtsp://a:hunter2@b]",
            "source cannot be this",
        ),
        ("source: rtsp", "source:rtsp", r"line \d"),
        ("max_fps: 5", "max_fps: rtsp://a:hunter2@b", "max_fps cannot be this"),
        ("door:\n    source: door.mp4\n    loop: true", "door: {source: rtsp://a:b,hunter2,c@d}", "holds a comma"),
        (
            "door:\n    source: door.mp4\n    loop: true",
            "door: rtsp://a:hunter2@b",
            "cameras.door: this must hold keys",
        ),
        ("door.mp4", "!!python/object/apply:os.getpid []", "line 18: tags"),
        ("door.mp4", "[" * 5000, "levels of nesting"),
        ("door.mp4", f"[{'1, ' * 200_000}]", "line 18: the limit is 2000 values in one list"),
        ("door.mp4", "&self [*self]", "line 18: this .alias has no &anchor"),
        ("door.mp4", '"\\ud800"', "line 18: .* no character"),
        ("  door:", '  "\\udc80":', "line 17: .* no character"),
        ("door.mp4", '"\\UFFFFFFFF"', "YAML does not allow"),
        ("  door:", "  [a, b]:", "a key must be a name"),
        ("# The end", "---\nmqtt: x", "a second document"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_place_and_without_a_password(config, clean, typed, message):
    with pytest.raises(EdgePadError, match=message) as caught:
        config(CLEAN.replace(clean, typed))
    assert "hunter2" not in str(caught.value)


def test_aliases_that_multiply_are_refused(config):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    with pytest.raises(EdgePadError, match="the limit is 100000 values"):
        config("\n".join(["a0: &a0 x", *lines]))


def test_a_chain_of_aliases_counts_as_nesting(config):
    with pytest.raises(EdgePadError, match="levels of nesting"):
        config("\n".join(["a0: &a0 x", *(f"a{n}: &a{n} {{k: *a{n - 1}}}" for n in range(1, 124))]))


def test_a_damaged_file_is_read_or_refused_in_our_own_words(config):
    rng = random.Random(0)
    for _ in range(100):
        at = rng.randrange(len(CLEAN))
        try:
            config(
                CLEAN[:at]
                + rng.choice([*"\t\n :#&*!|>{}[],'\"%?-\0\x85", "<<: ", "- "])
                + CLEAN[at + rng.randrange(3) :]
            )
        except EdgePadError as error:
            assert "hunter2" not in str(error)


def test_a_change_touches_only_its_own_lines(config):
    file = config(CLEAN)
    with file.changing() as draft:
        draft.set(["cameras", "yard", "max_fps"], 2)
        draft.set(["cameras", "yard", "sensors", "people", "classes"], ["person", "car"])
        draft.set(["cameras", "yard", "sensors", "cat"], {"model": "cat.pad"})
    expected = CLEAN.replace("fps: 5", "fps: 2").replace("[person]", "[person, car]")
    assert file.path.read_text() == expected.replace("0.6\n", "0.6\n      cat:\n        model: cat.pad\n")
    assert file.written.cameras["yard"].max_fps == 2


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        re.sub(r"(?m)^ +", lambda spaces: 2 * spaces[0], CLEAN),
        CLEAN.replace(
            " [200, 0, 320, 360]", "\n        - 1  # left\n        # top\n        - 2\n        - 3\n        - 4"
        ),
        CLEAN.replace(" [200, 0, 320, 360]", "\n          - 1\n          - 2\n          - 3\n          - 4"),
        CLEAN.replace("door.mp4", "'door #2.mp4'  # quoted").replace("gate.pad", '"007"'),
        CLEAN.replace("door.mp4", ">-\n      videotestsrc !\n      appsink"),
        CLEAN.replace("people: ", "people: &who ").replace(
            "loop: true", "sensors:\n      a: *who  # too\n      b: {<<: *who}"
        ),
        f"%YAML 1.2\n---\n{CLEAN}...\n",
    ],
    ids=range(9),
)
def test_the_layout_survives_a_change_and_a_new_name(config, text):
    file = config(text)
    with file.changing() as draft:
        draft.rename(["cameras", "yard"], "lawn")
        draft.set(["cameras", "lawn", "max_fps"], 2)
    assert file.path.read_bytes().decode() == text.replace("yard:", "lawn:").replace("fps: 5", "fps: 2")


def test_clearing_a_value_keeps_the_comment_on_its_line(config):
    file = config(CLEAN)
    with file.changing() as draft:
        draft.set(["cameras", "yard", "max_fps"], None)
    assert file.path.read_text() == re.sub("max_fps: 5 +", "", CLEAN)


def test_removing_a_camera_keeps_the_comments_around_it(config):
    file = config(CLEAN)
    with file.changing() as draft:
        draft.set(["cameras", "yard"], None)
    assert comments(file.path.read_text()) == ["# My cameras", "# optional", "# The yard", "# The door", "# The end"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(
            "[200, 0, 320, 360]", "  # left\n        - 1  # of the gate\n        - 2\n        - 3\n        - 4"
        ),
        "# nothing yet",
        "---\ncameras:   # none\nhistory_mb: 5",
        "cameras: {}  # none\n",
        '{"cameras": {"yard": {"source": "a",\n  "sensors": {}}}}',
    ],
)
def test_any_changes_give_what_was_meant_and_keep_every_comment(config, text):
    rng, file = random.Random(1), config(text)
    names = ["yard", "gate", "people", "no", "1", "a: b", "<b>é</b>", "x, y", "*", "'\"", "{a}", "~", "é" * 100]
    for _ in range(6):
        camera, sensor, region = rng.choice(names), rng.choice(names), [rng.randint(1, 9) for _ in range(4)]
        with file.changing() as draft:
            if camera not in draft.before.cameras:
                draft.set(["cameras", camera, "source"], "rtsp://u:p%40@h.invalid/a?b=1&c=2")
            draft.set(["cameras", camera, "sensors", sensor, "model"], sensor)
            draft.set(["cameras", camera, "sensors", sensor, "region"], region)
            draft.set(["cameras", camera, "sensors", sensor, "min_confidence"], None)
        again = ConfigFile(file.path).written.cameras[camera].sensors[sensor]
        assert (again.model, again.region, again.min_confidence) == (sensor, tuple(region), 0)
    assert sorted(comments(file.path.read_text())) == sorted(comments(text))


@pytest.mark.parametrize("camera", ["a", "b", "c"])
@pytest.mark.parametrize(("sensor", "hold"), [("one", 5), ("two", 5), ("three", 5), ("three", None)])
def test_a_change_reaches_no_other_sensor_through_an_anchor(config, camera, sensor, hold):
    text = "cameras:\n  a: &a\n    source: a\n    sensors: &sensors\n"
    text += "      one: &all {model: m, hold: 3}\n      two: *all\n      three: {<<: *all}\n"
    file = config(text + "  b: {<<: *a}\n  c: {source: c, sensors: {<<: *sensors}}\n")
    with file.changing() as draft:
        draft.set(["cameras", camera, "sensors", sensor, "hold"], hold)
    cameras = ConfigFile(file.path).written.cameras
    holds = {(name, own): one.hold for name in cameras for own, one in cameras[name].sensors.items()}
    assert holds.pop((camera, sensor)) == (hold or 1) and list(holds.values()) == [3] * 8


def test_a_wrong_change_writes_nothing(config):
    file = config(CLEAN)
    with pytest.raises(EdgePadError, match=r"^max_fps cannot be"), file.changing() as draft:
        draft.set(["cameras", "door", "source"], "other.mp4")
        draft.set(["cameras", "door", "max_fps"], -1)
    assert file.path.read_text() == CLEAN


def test_a_missing_file_is_empty_and_is_made_private(tmp_path):
    file = ConfigFile(tmp_path / "new.yaml")
    assert not file.settings.cameras and not file.path.exists()
    with file.changing() as draft:
        draft.set(["cameras", "yard", "source"], "camera:0")
    assert list(ConfigFile(file.path).settings.cameras) == ["yard"]
    assert stat.S_IMODE(file.path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("source", "mode"),
    [
        ("rtsp://admin:secret@camera.invalid", 0o640),
        ("http://camera.invalid?pwd=secret", 0o640),
        ("rtsp://[::1]:554/secret", 0o640),
        ("rtsps://camera.invalid:7441/secret", 0o640),
        ("rtspsrc user-pw=secret ! appsink", 0o640),
        ("rtsp://camera.invalid:554", 0o644),
        ("videos/door.mp4", 0o644),
    ],
)
def test_a_secret_closes_the_file_to_other_users_whoever_wrote_it(config, source, mode):
    file = config("cameras: {yard: {source: 'camera:0'}}")
    file.path.chmod(0o644)
    with file.changing() as draft:
        draft.set(["cameras", "yard", "source"], source)
    assert stat.S_IMODE(file.path.stat().st_mode) == mode
    file.path.chmod(0o644)
    assert stat.S_IMODE(ConfigFile(file.path).path.stat().st_mode) == mode


def test_only_a_whole_file_that_has_come_to_rest_is_taken_up(config):
    file, applied = config(CLEAN), []
    file.apply = applied.append

    def save(text, polls=2):
        time.sleep(0.02)  # a file's time has ticks of several milliseconds
        file.path.write_text(text)
        for _ in range(polls):
            file.poll()

    save("", polls=1)  # an editor empties the file, and then writes it
    save(CLEAN.replace("max_fps", "max_fsp"))
    assert not applied and "max_fsp" in file.error and file.settings.cameras["yard"].max_fps == 5
    with pytest.raises(EdgePadError, match="max_fsp"), file.changing():
        pass
    for nothing in ("", "# My cameras\n"):  # a save that failed
        save(nothing)
        assert not applied and "empty" in file.error
        with pytest.raises(EdgePadError, match="empty"), file.changing():
            pass
    file.path.unlink()
    file.poll(), file.poll()
    assert not applied and "gone" in file.error
    save(CLEAN.replace("fps: 5", "fps: 2"))
    assert [settings.cameras["yard"].max_fps for settings in applied] == [2] and file.error is None
    save("cameras: {}")
    assert not applied[-1].cameras
    file.apply = lambda settings: 1 / 0
    save(CLEAN)
    assert "ZeroDivisionError" in file.error
