"""A quiet camera is judged by its packets. Events stay as they are, and the bound holds even if sizes say nothing."""

import numpy as np
import pytest

import edge_pad
from benchmarks.servers import HOST, wait_for
from edge_pad._config import CameraSettings, SensorSettings, Settings
from edge_pad._measure.video import Playback
from edge_pad._opening import open_model
from edge_pad._service import Service
from edge_pad._sources import open_recording
from edge_pad._stream import packet_gate
from edge_pad._stream.shortcuts.packets import SizeTable

from . import toys

RATE, PADDED = 10, 2000  # frames a second; bytes in a padded packet


@pytest.fixture(autouse=True)
def small_frames_doze(monkeypatch):
    monkeypatch.setattr(packet_gate, "_FEWEST_PIXELS", 0)


@pytest.fixture(scope="module")
def cats(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("cats") / "cats.pad"
    toys.convert(detector, None, path, classes=["cat"])
    return path


def recording(path, there, group, padded=False, bframes=0):
    """A cat on each frame for which `there` is true."""
    pictures = [toys.picture(), toys.picture((toys.RED, 3, 3))]
    return filmed(path, (pictures[int(is_there)] for is_there in there), group, padded, bframes)


def filmed(path, pictures, group, padded=False, bframes=0):
    """Padding gives all packets one size, with a filler NAL unit."""
    options = {"x264-params": f"keyint={group}:min-keyint={group}:scenecut=0:bframes={bframes}:qp=20"}
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options=options)
        stream.width = stream.height = 128
        for number, pixels in enumerate([*pictures, None]):
            picture = None if pixels is None else av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p")
            if picture:
                picture.pts = number
            for packet in stream.encode(picture):
                if padded:
                    filled = av.Packet((bytes(packet) + b"\0\0\1\x0c").ljust(PADDED - 1, b"\xff") + b"\x80")
                    for name in ("pts", "dts", "time_base", "stream", "is_keyframe"):
                        setattr(filled, name, getattr(packet, name))
                    packet = filled
                container.mux(packet)
    return path


def visits(seconds, *spans):
    times = np.arange(round(seconds * RATE)) / RATE
    return np.any([(start - 1e-6 <= times) & (times < end - 1e-6) for start, end in spans], axis=0)


def held_for_a_second(there):
    """The events that the whole model gives, where each state lasts that long."""
    changes = [0, *(np.flatnonzero(np.diff(there)) + 1)]
    return [((frame + RATE) / RATE, frame + RATE, there[frame]) for frame in changes]


def events(model, path, **options):
    return [(event.time, event.frame, event.count) for event in edge_pad.watch(model, path, seed=0, **options)]


@pytest.mark.parametrize(("group", "bframes", "most"), [(20, 0, 0.4), (10, 0, 0.4), (24, 0, 0.55), (20, 2, 0.5)])
def test_a_quiet_file_is_seldom_decoded_and_gives_the_same_events(cats, tmp_path, decoded, group, bframes, most):
    there = visits(200, (60.3, 61.8), (110.5, 120.0), (171.9, 174.1))  # the first lies between two key frames
    path = recording(tmp_path / "yard.mp4", there, group, bframes=bframes)
    dozing = events(cats, path, budget=0.2)
    assert len(decoded) < most * len(there)
    assert dozing == held_for_a_second(there)


def test_a_small_frame_does_not_doze(cats, tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(packet_gate, "_FEWEST_PIXELS", 128 * 128 + 1)
    events(cats, recording(tmp_path / "yard.mp4", [False] * 300, 20), budget=0.2)
    assert len(decoded) == 300


def test_a_key_frame_that_differs_gives_the_event_its_true_time(cats, tmp_path, decoded):
    there = visits(200, (60.3, 66.0), (111.1, 120.0))
    path = recording(tmp_path / "padded.mp4", there, 20, padded=True)
    dozing = events(cats, path, budget=0.2)
    assert len(decoded) < 0.4 * len(there)
    assert np.ptp(decoded[-200:]) < 4
    assert dozing == held_for_a_second(there)


@pytest.mark.parametrize("group", [7, 20, 21, 33, 450])
def test_nothing_that_lasts_for_hold_and_max_age_is_missed(cats, tmp_path, monkeypatch, group):
    """Neither the sizes nor the pixels say anything, and audits are as rare as can be."""
    monkeypatch.setattr("edge_pad._stream.shortcuts.cells.CellGrid.read", lambda *_: None)
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    starts = 150 + 10 * np.arange(12) + np.random.default_rng(group).integers(0, 40, 12) / RATE
    path = recording(tmp_path / "padded.mp4", visits(275, *((start, start + 3) for start in starts)), group, True)
    arrivals = [time for time, _, count in events(cats, path, budget=0.3) if count]
    assert len(arrivals) == 12
    assert np.all((starts <= arrivals) & (arrivals <= starts + 3 + 1e-6))


def changed_shares(cats, path, there, seeds):
    model, recording, shares, unseen = edge_pad.load(cats), open_recording(path), [], 0
    for seed in range(seeds):
        playback = Playback(model, recording, SensorSettings(model="", budget=0.02, hold=0.0, seed=seed))
        rows = [(playback.answer(frame).counts["cat"], frame.unchanged) for frame in playback.frames()]
        said, unchanged = np.transpose(rows)
        shares.append(np.mean(said != there))
        unseen += np.sum((said != there) & (unchanged == 1))
    return np.array(shares), unseen


@pytest.mark.native
def test_the_bound_holds_where_sizes_say_nothing(cats, tmp_path, monkeypatch):
    """A cat hides between the key frames of every fourth group, on 15% of all frames."""
    there = visits(160, *((start + 0.4, start + 1.6) for start in range(16, 160, 8)))
    path = recording(tmp_path / "padded.mp4", there, 20, padded=True)
    shares, unseen = changed_shares(cats, path, there, seeds=8)
    assert unseen > 0
    assert shares.mean() <= 0.02 + 2 * shares.std(ddof=1) / len(shares) ** 0.5
    monkeypatch.setattr("edge_pad._bound.Ledger.audit", lambda *_: False)
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    assert changed_shares(cats, path, there, seeds=1)[0] > 0.1


@pytest.mark.native
def test_a_live_camera_dozes_tells_and_wakes_for_a_page(cats, tmp_path, rtsp_server, camera):
    """Its sizes say nothing, so each visit is found by the next key frame."""
    server = rtsp_server()
    camera(recording(tmp_path / "padded.mp4", visits(13, (8.2, 10.2)), 5, padded=True), server)
    sensor = SensorSettings(model=str(cats), budget=0.9)
    source = CameraSettings(source=f"rtsp://{HOST}:{server.port}/camera", sensors={"cats": sensor})
    with Service(open_model) as service:
        service.apply(Settings(cameras={"yard": source}))
        wait_for(lambda: service.status().cameras["yard"].decoded < 0.9, 60)
        for count in (0, 1, 0):
            wait_for(lambda count=count: service.status().cameras["yard"].sensors["cats"].state == {"cat": count})
        wait_for(lambda: not service.latest("yard").picture.is_decoded, 60)
        wait_for(lambda: service.latest("yard").rgb().any() and not service.latest("yard").picture.group.dozing, 3)


def test_spikes_early_in_a_group_do_not_hide_a_visitors_first_packet():
    """At a constant bit rate, the packets after a key frame are tiny, but for spikes that come in bursts."""
    rng, table = np.random.default_rng(0), SizeTable()

    def group(fifth):
        sizes = np.r_[60_000, [500] * 6, [15_000] * 43] * rng.normal(1, 0.02, 50)
        return [*sizes[:5], fifth, *sizes[6:]]

    for number in range(24):
        table.learn(group(4000 if number % 4 == 0 else rng.normal(500, 40)))
    for fifth, is_unusual in ((520, False), (1700, True)):
        table.start_group()
        assert table.is_unusual(group(fifth), 50) == is_unusual
