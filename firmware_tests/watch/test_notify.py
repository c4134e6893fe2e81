"""Notifications and commands, against servers on the loopback address."""

import base64
import email
import email.policy
import io
import json
import logging
import os
import shlex
import time
import urllib.request
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest
from msgspec import structs
from PIL import Image

import edge_pad
from benchmarks import inboxes
from benchmarks.servers import HOST, free_port, wait_for
from edge_pad._config import CameraSettings, ConfigFile, SensorSettings, Settings, is_between
from edge_pad._opening import open_model
from edge_pad._service import Service
from edge_pad._sinks import CameraStatus, Commands, Event, Notice, Notifier, SensorStatus, commands, courier, notifier

from .test_service import Recorder, looped, sensor

pytest.importorskip("apprise")


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setattr(courier, "_FIRST_PAUSE", 0.05)
    with inboxes.Webhook() as server:
        yield server


@pytest.fixture
def told(webhook):
    """A notifier for the camera "yard", whose two sensors share the webhook."""
    settings = SensorSettings(model="m", notify=(webhook.url,))
    cameras = {"yard": CameraSettings(source="s", sensors={"a": settings, "b": settings})}
    sink = Notifier(lambda: cameras)
    sink.camera(CameraStatus(name="yard"))
    yield SimpleNamespace(sink=sink, settings=settings, sensors=cameras["yard"].sensors)
    sink.close()


def notice(settings, at=0.0, label="cat", count=1, previous=0, **more):
    event = Event(0.0, 0, label, previous, 0.9, count, at=datetime.fromtimestamp(at, timezone.utc), **more)
    return Notice(camera="yard", sensor="a", settings=settings, at=at, event=event, shot=None)


def hours_without_now():
    hour = datetime.now().hour
    return f"{(hour + 3) % 24}:00-{(hour + 4) % 24}:00"


def test_a_webhook_is_told_what_came_where_and_when_with_the_picture(cli, detector, pets, webhook, monkeypatch):
    monkeypatch.setenv("PHONE", webhook.url)
    status, out, err = cli("watch", detector, pets, "--notify", "env:PHONE", "--name", "door", "--json")
    assert (status, "no effect" in err) == (0, False)
    assert [message["title"] for message in webhook.taken] == ["door: cat", "door: dog"]
    came = next(event for event in map(json.loads, out.splitlines()) if event["count"])
    assert f"{datetime.fromisoformat(came['at']).astimezone():%Y-%m-%d %H:%M:%S}" in webhook.taken[0]["message"]
    assert Image.open(io.BytesIO(base64.b64decode(webhook.taken[0]["attachments"][0]["base64"]))).size == (128, 128)


def test_a_mail_holds_the_picture_and_names_stay_text(detector, pets):
    mails = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = pytest.importorskip("aiosmtpd.controller").Controller(Inbox(), hostname=HOST, port=free_port())
    server.start()
    try:
        url = f"mailto://{HOST}:{server.port}?smtp={HOST}&from=pad@example.org&to=me@example.org"
        list(edge_pad.watch(detector, pets, classes="cat", notify=url, name="<b>Tür\nBcc: x"))
    finally:
        server.stop()
    [mail] = mails
    assert "Tür" in mail["Subject"] and mail["Bcc"] is None and mail.get_body().get_content_type() == "text/plain"
    assert [Image.open(io.BytesIO(part.get_content())).size for part in mail.iter_attachments()] == [(128, 128)]


@pytest.mark.native
@pytest.mark.parametrize("pictures", [True, False])
def test_ntfy_gets_the_picture_or_else_the_words(require, detector, pets, tmp_path, pictures):
    require("ntfy")
    with inboxes.ntfy(tmp_path, pictures) as server:
        list(edge_pad.watch(detector, pets, classes="cat", notify=f"ntfy://{HOST}:{server.port}/topic?mode=private"))
        with urllib.request.urlopen(f"http://{HOST}:{server.port}/topic/json?poll=1") as answer:
            [message] = map(json.loads, answer)
    assert (message["title"], message.get("attachment", {}).get("type")) == (
        "pets.mp4: cat",
        "image/jpeg" if pictures else None,
    )


def test_only_news_is_sent_once_a_minute_and_the_rest_is_counted(told, webhook):
    for at, more in (
        *((at, {}) for at in (0, 20, 59, 61)),
        (62, {"label": "dog", "count": 0, "previous": 1}),
        (63, {"label": "dog", "count": 1, "previous": 2}),
        (64, {"label": "open", "count": None, "previous": None}),
        (65, {"label": "shut", "count": None, "previous": "open"}),
        (66, {"label": "car", "count": 7, "previous": 6, "direction": "in"}),
    ):
        told.sink.event(notice(told.settings, at, **more))
    told.sink.event(notice(structs.replace(told.settings, between=hours_without_now()), time.time()))
    told.sink.close()
    assert [one["title"].removeprefix("yard, a: ") for one in webhook.taken] == ["cat", "cat", "shut", "car crossed in"]
    assert ["2 more were left out" in one["message"] for one in webhook.taken] == [False, True, False, False]


def test_a_long_outage_is_told_once_and_so_is_its_end(told, webhook, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(notifier, "time", SimpleNamespace(monotonic=lambda: clock.now))
    # The second, whether the camera is online, and the sensors that are available.
    steps = [(0, 0, ""), (299, 0, ""), (300, 1, "ab"), (400, 1, ""), (401, 0, ""), (701, 0, ""), (2000, 0, "")]
    for clock.now, online, working in [*steps, (2001, 1, ""), (2002, 1, "a"), (2301, 1, "a"), (2400, 1, "ab")]:
        sensors = {name: SensorStatus(available=name in working) for name in "ab"}
        told.sink.camera(CameraStatus(name="yard", online=bool(online), sensors=sensors))
    told.sink.close()
    subjects = ("The camera yard", "The sensor b on yard")
    assert [one["title"] for one in webhook.taken] == [
        f"{who} is {how}" for who in subjects for how in ("unavailable", "back")
    ]


def test_a_refused_message_is_tried_again_and_the_address_never_shows(told, webhook, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log := io.StringIO())])
    webhook.status = 503
    told.sink.event(notice(told.settings, 1e9))
    assert "HTTP status 503" in wait_for(lambda: told.sink.errors)[0]
    webhook.status = 200
    wait_for(lambda: not told.sink.errors)
    assert [f"{datetime.fromtimestamp(1e9)}" in one["message"] for one in webhook.taken] == [True]
    assert log.getvalue() == "Notifications are not getting through: JSON answers with HTTP status 503.\n"


def test_a_hanging_service_holds_up_no_frame_and_no_other_address(detector, pets, webhook):
    with Service(open_model, [heard := Recorder()]) as service, inboxes.Webhook() as hanging:
        hanging.may_answer.clear()
        addresses = (hanging.url, "env:NOT_SET", webhook.url)
        service.apply(
            Settings(
                cameras={"yard": CameraSettings(source=str(pets), sensors={"a": sensor(detector, notify=addresses)})}
            )
        )
        wait_for(lambda: len(webhook.taken) == 2 and len(heard.events) == 6)
        assert hanging.taken == [] and "is not set" in wait_for(lambda: service.status().sink_errors)[0]
        service.apply(Settings(cameras={"yard": looped(pets)}))
        wait_for(lambda: not service.status().sink_errors)


@pytest.mark.parametrize("address", ["s3cret", "s3cret://s3cret/s3cret", "env:s3cret", ""])
def test_a_wrong_address_is_refused_at_the_start_without_being_shown(cli, detector, pets, address):
    status, out, err = cli("watch", detector, pets, "--notify", address)
    assert (status, out, "notify" in err, "s3cret" in err) == (2, "", True, False)


def test_the_settings_file_is_closed_and_its_paths_are_taken_from_its_folder(tmp_path):
    path = tmp_path / "it's.yaml"
    sensors = "{a: {model: m, notify: 'env:A', clips: yes, on-event: cat > got}, b: {model: m, clips: out}}"
    path.write_text(f"cameras: {{yard: {{source: s, sensors: {sensors}}}}}")
    path.chmod(0o644)
    a, b = ConfigFile(path).settings.cameras["yard"].sensors.values()
    assert (path.stat().st_mode & 0o7, a.notify, a.clips, b.clips) == (0, ("env:A",), True, str(tmp_path / "out"))
    Commands().event(notice(a))
    assert json.loads((tmp_path / "got").read_text())["sensor"] == "a"


def test_the_hours_follow_the_local_clock_over_midnight_and_summer_time(monkeypatch, request):
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    inside = ["03-28T21:00", "03-29T01:30", "03-29T03:59", "03-29T20:00", "10-25T00:30", "10-25T04:59"]
    outside = ["03-28T20:59", "03-29T04:00", "03-29T19:59", "10-25T05:00"]
    for hours in ("22:00-06:00", "22-6", "10PM \N{EN DASH} 6 am", "22.00 to 6.00", "2200-0600"):
        times = [one for one in inside + outside if is_between(hours, datetime.fromisoformat(f"2026-{one}+00:00"))]
        assert times == inside
    for hours in ("22:00", "25:00-06:00", "6-6", "24:30-6", "night"):
        with pytest.raises(edge_pad.EdgePadError, match="22:00-06:00"):
            SensorSettings(model="m", between=hours)


def test_a_command_gets_each_event_on_its_input_within_its_hours(detector, pets, tmp_path):
    options = {"on_event": f"cat >> {shlex.quote(str(tmp_path / 'got'))}", "name": f"$(touch {tmp_path}/x)"[:100]}
    list(edge_pad.watch(detector, pets, between=hours_without_now(), **options))
    assert os.listdir(tmp_path) == []
    events = list(edge_pad.watch(detector, pets, snapshots=tmp_path / "shots", **options))
    expected = [{"camera": options["name"], "sensor": "", **event.as_dict()} for event in events[2:]]
    assert list(map(json.loads, (tmp_path / "got").read_text().splitlines())) == expected
    assert sorted(os.listdir(tmp_path)) == ["got", "shots"] and expected[0]["picture"]


def test_a_command_that_fails_is_named_and_one_that_hangs_is_stopped_with_its_children(monkeypatch, tmp_path):
    (sink := Commands()).event(notice(SensorSettings(model="m", on_event="exit 3")))
    assert "status 3" in sink.complaint.text
    monkeypatch.setattr(commands, "_TIME_LIMIT", 0.2)
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        sink.event(notice(SensorSettings(model="m", on_event=f"sleep 60 > {pipe} & sleep 60")))
        wait_for(lambda: reader.read(1) == b"")  # None while a writer lives
    assert "stopped after" in sink.complaint.text
