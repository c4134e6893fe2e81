"""`watch` and the service between a real RTSP server and a real MQTT broker."""

import configparser
import fcntl
import io
import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import edge_pad
from benchmarks.servers import HOST, wait_for
from edge_pad._cli.commands import build_parser
from edge_pad._config import CameraSettings, SensorSettings, Settings
from edge_pad._opening import open_model
from edge_pad._service import Service
from edge_pad._sinks.broker import Broker

from .toys import BLUE, GREEN, RED, colour_classifier, picture

pytestmark = pytest.mark.native

# From the schemas of Home Assistant's MQTT integration: schemas.py, sensor.py, binary_sensor.py and image.py.
DISCOVERY_TOPIC = r"homeassistant/(sensor|binary_sensor|image)/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config"
COMMON_KEYS = {"name", "unique_id", "device", "origin", "entity_category"}
AVAILABILITY_KEYS = ({"availability_topic"}, {"availability", "availability_mode"})
OWN_KEYS = {
    "sensor": {"state_topic", "device_class", "options", "state_class", "unit_of_measurement"},
    "binary_sensor": {"state_topic", "device_class"},
    "image": {"image_topic", "content_type"},
}
DEVICE_KEYS = {"identifiers", "name", "model", "manufacturer", "sw_version"}


def discovered(heard):
    """The entities that Home Assistant would have, by their topics, after checking each against its schema."""
    entities = {}
    for topic, payload in dict(heard.messages).items():
        if topic.endswith("/config") and payload:
            platform, config = re.fullmatch(DISCOVERY_TOPIC, topic)[1], json.loads(payload)
            assert set(config) - COMMON_KEYS - OWN_KEYS[platform] in AVAILABILITY_KEYS
            assert {"identifiers"} <= set(config["device"]) <= DEVICE_KEYS
            assert config["origin"]["name"]
            assert config.get("entity_category") in (None, "diagnostic")
            if "options" in config:
                assert config["device_class"] == "enum"
                assert not {"state_class", "unit_of_measurement"} & set(config)
                assert all(0 < len(option) <= 255 and option != "None" for option in config["options"])
            own_topic = config.get("state_topic") or config["image_topic"]
            assert re.fullmatch(r"[^#+\0]+", own_topic)
            entities[own_topic] = {**config, "platform": platform}
    assert len({config["unique_id"] for config in entities.values()}) == len(entities)
    return entities


def shown_states(heard, topic):
    """What Home Assistant would show of an entity, each time that it changes."""
    config, retained, shown = discovered(heard)[topic], {}, ["unavailable"]
    gates = [entry["topic"] for entry in config.get("availability", [{"topic": config.get("availability_topic")}])]
    for heard_topic, payload in list(heard.messages):
        retained[heard_topic] = payload
        now = retained.get(topic) if all(retained.get(gate) == "online" for gate in gates) else "unavailable"
        shown += [now] * (now != shown[-1])
    return shown


def url(server):
    return f"mqtt://{HOST}:{server.port}"


@pytest.fixture(scope="module")
def plain(write_clip, tmp_path_factory):
    """Two seconds of each colour."""
    folder = tmp_path_factory.mktemp("plain")
    named = {"red": RED, "green": GREEN, "blue": BLUE}
    return {name: write_clip(folder / f"{name}.mp4", [picture(colour=colour)] * 20) for name, colour in named.items()}


def test_a_files_events_reach_the_broker_as_entities(cli, bundle, model, visits, scenes, broker, listener):
    server = broker()
    heard = listener(server)
    assert cli("watch", bundle, visits, "--mqtt", f"mqtt://{HOST}:{server.port}", "--name", "Front door")[0] == 0
    root, (a, b) = "edge-pad/front_door", scenes
    wait_for(lambda: heard.on(f"{root}/availability")[-2:] == ["online", "offline"])
    entities = discovered(heard)
    assert entities[f"{root}/state"]["options"] == [*model.labels, "unknown"]
    assert shown_states(heard, f"{root}/state") == ["unavailable", a, b, a, "unavailable"]
    assert [json.loads(event)["frame"] for event in heard.on(f"{root}/event")] == [10, 43, 63]
    classes = {config["name"]: topic for topic, config in entities.items() if config["platform"] == "binary_sensor"}
    assert set(classes) == set(model.labels)
    assert shown_states(heard, classes[b])[1:-1] == ["OFF", "ON", "OFF"]
    for diagnostic in (f"{root}/speed_up", f"{root}/changed"):
        assert entities[diagnostic]["entity_category"] == "diagnostic"
        assert float(heard.on(diagnostic)[-1]) >= 0


def test_it_outlives_both_servers_and_stops_cleanly(watch, rtsp_server, camera, broker, listener, visits, tmp_path):
    login = ("door", "se/cr@et")
    rtsp, mqtt = rtsp_server(login=("admin", "secret")), broker(login=login)
    feed, heard = camera(visits, rtsp), listener(mqtt, login)
    words = ("--mqtt", f"mqtt://door@{HOST}:{mqtt.port}", "--name", "door", "--hold", 0, "--state", tmp_path / "state")
    service = watch(f"rtsp://admin:secret@{HOST}:{rtsp.port}/camera", *words, EDGE_PAD_MQTT_PASSWORD=login[1])
    availability, config = "edge-pad/door/availability", "homeassistant/sensor/edge-pad_door/state/config"
    heard.wait_for(availability, "online")

    rtsp.kill()
    feed.kill()
    heard.wait_for(availability, "offline")
    rtsp.start()
    feed.start()
    heard.wait_for(availability, "online")

    heard.client.publish("homeassistant/status", "online")  # as Home Assistant does when it starts
    wait_for(lambda: len(heard.on(config)) == 2)

    mqtt.kill()
    events = len(service.rows)
    wait_for(lambda: len(service.rows) > events)
    mqtt.start()  # with nothing retained
    again = listener(mqtt, login)
    again.wait_for(availability, "online")
    wait_for(
        lambda: len(discovered(again)) == 13 and again.on("edge-pad/door/state")[-1:] == [service.rows[-1]["label"]]
    )

    assert service.stop() == 0
    again.wait_for(availability, "offline")
    assert json.loads((tmp_path / "state").read_text())
    assert (service.said("is back"), service.said("Traceback")) == (1, 0)
    assert not re.search("secret|se/cr", str([service.log, service.rows, heard.messages, again.messages]))


def test_a_killed_service_leaves_its_last_will_over_tls(watch, broker, listener, visits, tmp_path):
    server = broker(tls=True)
    heard = listener(server, certificate=tmp_path / "authority.crt")
    words = (visits, "--max-cpu", "1%", "--mqtt", f"mqtts://{HOST}:{server.port}", "--name", "door")
    service = watch(*words, SSL_CERT_FILE=str(tmp_path / "authority.crt"))
    heard.wait_for("edge-pad/door/availability", "online")
    service.kill()
    heard.wait_for("edge-pad/door/availability", "offline")


@pytest.mark.parametrize(
    ("scheme", "options", "reason"),
    [("mqtts", {"tls": True}, "certificate is not trusted"), ("mqtt", {"login": ("door", "right")}, "refuses us")],
)
def test_a_refusal_is_explained_and_the_answers_go_on(cli, bundle, visits, broker, scheme, options, reason):
    status, out, err = cli("watch", bundle, visits, "--mqtt", f"{scheme}://door:secret@{HOST}:{broker(**options).port}")
    assert (status, len(out.splitlines()), err.count(reason), "secret" in err) == (0, 3, 1, False)


def test_a_home_made_authority_is_trusted_with_the_strictness_of_python_3_13(
    cli, colours, plain, broker, listener, tmp_path, monkeypatch
):
    def strict_context():
        context = usual_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    server, usual_context = broker(tls=True), ssl.create_default_context
    heard = listener(server, certificate=tmp_path / "authority.crt")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.crt"))
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    with socket.create_connection((HOST, server.port)) as raw, pytest.raises(ssl.SSLCertVerificationError):
        strict_context().wrap_socket(raw, server_hostname=HOST)
    assert cli("watch", colours, plain["red"], "--mqtt", f"mqtts://{HOST}:{server.port}")[0] == 0
    heard.wait_for("edge-pad/colours/state", "red")


def test_a_detector_gives_occupancy_counts_and_a_picture(detector, pets, broker, listener):
    server = broker()
    heard = listener(server)
    assert list(edge_pad.watch(detector, pets, count=True, mqtt=url(server), name="yard"))
    wait_for(lambda: heard.on("edge-pad/yard/availability")[-2:] == ["online", "offline"])
    assert discovered(heard)["edge-pad/yard/class/dog"]["device_class"] == "occupancy"
    assert shown_states(heard, "edge-pad/yard/class/dog")[1:-1] == ["OFF", "ON", "OFF"]
    assert shown_states(heard, "edge-pad/yard/count/cat")[1:-1] == ["0", "1", "2", "0"]
    assert discovered(heard)["edge-pad/yard/picture"]["platform"] == "image"
    last = Image.open(io.BytesIO(heard.on("edge-pad/yard/picture")[-1].encode("latin-1")))
    assert last.getpixel((104, 106))[1] > 180  # the dog, although it has left


def test_after_an_outage_the_old_class_is_never_shown_again(colours, plain, rtsp_server, camera, broker, listener):
    rtsp, mqtt = rtsp_server(), broker()
    heard, feed, topic = listener(mqtt), camera(plain["red"], rtsp), "edge-pad/door/class/red"
    events = edge_pad.watch(colours, f"rtsp://{HOST}:{rtsp.port}/camera", mqtt=url(mqtt), name="door", hold=0.5)
    assert next(events).label == "red"
    feed.kill()
    wait_for(lambda: heard.on("edge-pad/door/availability")[-2:] == ["online", "offline"])
    camera(plain["green"], rtsp)
    assert next(events).label == "green"
    heard.wait_for("edge-pad/door/availability", "online")
    assert shown_states(heard, topic) == ["unavailable", "ON", "unavailable", "OFF"]
    events.close()


def test_a_second_camera_of_the_same_name_is_refused_and_disturbs_nothing(
    cli, colours, plain, write_clip, broker, listener, tmp_path
):
    server, long = broker(), write_clip(tmp_path / "long.mp4", [picture(colour=RED)] * 1000)
    heard, topic = listener(server), "edge-pad/colours/state"
    heard.client.publish("edge-pad/colours/owner", '{"id": "dead", "held": true}', retain=True)
    first = edge_pad.watch(colours, long, mqtt=url(server), hold=0, max_age=0, max_cpu="1%")
    next(first)
    heard.wait_for("edge-pad/colours/availability", "online")
    status, out, err = cli("watch", colours, plain["blue"], "--mqtt", url(server))
    assert (status, out) == (2, "")
    assert "already has a camera named 'colours'" in err and "--name" in err
    heard.client.publish("edge-pad/colours/availability", "offline", retain=True)  # as a late last will would
    wait_for(lambda: shown_states(heard, topic) == ["unavailable", "red", "unavailable", "red"])
    first.close()
    assert cli("watch", colours, plain["blue"], "--mqtt", url(server))[0] == 0
    heard.wait_for(topic, "blue")


@pytest.mark.parametrize("output", ["blocked", "full"])
def test_a_blocked_or_full_output_stops_no_sensor(
    colours, write_clip, rtsp_server, camera, broker, listener, tmp_path, output
):
    rtsp, mqtt = rtsp_server(), broker()
    heard = listener(mqtt)
    camera(write_clip(tmp_path / "blink.mp4", [picture(colour=RED)] * 3 + [picture(colour=GREEN)] * 2), rtsp)
    unread, sink = (
        os.pipe() if output == "blocked" else (os.open(os.devnull, os.O_RDONLY), os.open("/dev/full", os.O_WRONLY))
    )
    if output == "blocked":
        os.write(sink, bytes(fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096)))
    words = ["watch", colours, f"rtsp://{HOST}:{rtsp.port}/camera", "--mqtt", url(mqtt), "--hold", "0"]
    environment = os.environ | {"EDGE_PAD_NUMBA": "0"}
    process = subprocess.Popen([sys.executable, "-m", "edge_pad", *words], stdout=sink, stderr=sink, env=environment)
    try:
        wait_for(lambda: len(heard.on("edge-pad/colours/state")) > 6, 60)
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()
        os.close(unread)
        os.close(sink)


def test_odd_names_make_sound_entities_and_an_earlier_models_classes_go(detector, plain, broker, listener, tmp_path):
    server = broker()
    heard, options = listener(server), {"mqtt": url(server), "name": "../#+{{ 1 }}"}
    odd = colour_classifier(tmp_path / "odd.onnx", ("None", "a/#", "unknown"))
    list(edge_pad.watch(odd, plain["red"], std=255, **options))
    wait_for(lambda: len(discovered(heard)) == 3 + 3)
    [state] = (config for config in discovered(heard).values() if "options" in config)
    heard.wait_for(state["state_topic"], "None (class)")
    assert (state["device"]["name"], state["state_topic"].count("/")) == (options["name"], 2)

    named_unknown = state["state_topic"].replace("/state", "/class/unknown")
    list(edge_pad.watch(odd, plain["red"], std=255, min_confidence=1, **options))
    list(edge_pad.watch(odd, plain["blue"], std=255, **options))
    heard.wait_for(named_unknown, "ON")
    shown = [state for state in shown_states(heard, named_unknown) if state != "unavailable"]
    assert shown == ["OFF", "None", "ON"]  # "None" is Home Assistant's word for unknown

    list(edge_pad.watch(detector, plain["red"], classes="dog", **options))
    wait_for(
        lambda: (
            {config["name"] for config in discovered(heard).values()}
            == {"dog", "Picture", "Speed-up", "Changed answers"}
        )
    )


def test_the_service_has_one_connection_and_a_device_for_each_camera(colours, detector, plain, broker, listener):
    server = broker()
    heard = listener(server)
    colour, pet = SensorSettings(model=str(colours), hold=0.0), SensorSettings(model=str(detector), hold=0.0)
    cameras = {
        "Front door": CameraSettings(source=str(plain["red"]), loop=True, sensors={"colour": colour, "pets": pet}),
        "yard": CameraSettings(source=str(plain["blue"]), loop=True, sensors={"colour": colour}),
    }
    with Service(open_model) as service:
        service.apply(Settings(mqtt=url(server), cameras=cameras))
        wait_for(lambda: len(discovered(heard)) == 6 + 5 + 6)
        wait_for(lambda: shown_states(heard, "edge-pad/front_door/pets/class/cat") == ["unavailable", "ON"])
        wait_for(lambda: shown_states(heard, "edge-pad/yard/colour/state") == ["unavailable", "blue"])
        assert {config["device"]["name"] for config in discovered(heard).values()} == set(cameras)
        assert len({config["availability"][1]["topic"] for config in discovered(heard).values()}) == 1

        wait_for(lambda: heard.on("edge-pad/front_door/pets/picture"))
        service.apply(Settings(mqtt=url(server), cameras={"yard": cameras["yard"]}))
        wait_for(lambda: len(discovered(heard)) == 6)
    wait_for(lambda: shown_states(heard, "edge-pad/yard/colour/state") == ["unavailable", "blue", "unavailable"])

    with Service(open_model) as service:  # the camera was renamed meanwhile
        service.apply(Settings(mqtt=url(server), cameras={"lawn": cameras["yard"]}))
        wait_for(lambda: {config["device"]["name"] for config in discovered(heard).values()} == {"lawn"})


def test_no_picture_is_kept_or_sent_again_and_a_removed_sensor_leaves_nothing(detector, plain, broker, listener):
    server, pet = broker(), SensorSettings(model=str(detector), hold=0.0)
    heard, root = listener(server), "edge-pad/yard"

    def settings(*names):
        camera = CameraSettings(source=str(plain["red"]), loop=True, sensors=dict.fromkeys(names, pet))
        return Settings(mqtt=url(server), cameras={"yard": camera})

    def retained():
        late = listener(server)
        late.client.publish("end", "end")
        late.wait_for("end", "end")
        return {topic for topic, _ in late.messages if not topic.endswith("availability")}

    heard.client.publish(f"{root}/kept/picture", "old", retain=True)
    heard.wait_for(f"{root}/kept/picture", "old")
    with Service(open_model) as service:
        service.apply(settings("kept", "removed"))
        wait_for(lambda: heard.on(f"{root}/removed/picture") and len(heard.on(f"{root}/kept/picture")) == 3)
        heard.wait_for(f"{root}/kept/availability", "online")
        heard.client.publish("homeassistant/status", "online")
        wait_for(lambda: heard.on(f"{root}/kept/availability").count("online") == 2)
    assert len(heard.on(f"{root}/kept/picture")) == 3  # the old one, its removal, and the cat
    assert f"{root}/removed/class/cat" in retained() and not any(topic.endswith("/picture") for topic in retained())
    with Service(open_model) as service:
        service.apply(settings("kept"))
        wait_for(lambda: not any("removed" in topic for topic in retained()))
    assert f"{root}/kept/class/cat" in retained()


def test_no_event_is_lost_or_overtaken_as_a_connection_breaks(broker, listener):
    server, listeners = broker(), []

    ours = Broker(url(server), "will", [], lambda: None, lambda _: None)
    ours.start()
    wait_for(lambda: ours.is_connected)
    server.freeze()  # so these are written to the socket, and never read
    for number in range(50):
        ours.announce("event", str(number))
    ours._client.on_pre_connect = lambda *_: wait_for(lambda: listeners)  # it comes back only once we listen
    server.kill()
    wait_for(lambda: not ours.is_connected)
    for number in range(50, 100):
        ours.announce("event", str(number))
    server.start()
    listeners.append(listener(server))
    listeners[0].wait_for("event", "99")
    ours.close()
    assert listeners[0].on("event") == [str(number) for number in range(100)]


def test_a_source_can_come_from_a_variable_and_snapshots_are_private(cli, colours, plain, tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE", raising=False)
    status, _, err = cli("watch", colours, "env:SOURCE")
    assert status == 2 and "SOURCE is not set" in err
    monkeypatch.setenv("SOURCE", str(plain["red"]))
    assert cli("watch", colours, "env:SOURCE", "--snapshots", tmp_path)[0] == 0
    [snapshot] = tmp_path.glob("red/*.jpg")
    assert not snapshot.stat().st_mode & 0o007


@pytest.mark.parametrize("name", ["edge-pad@.service", "edge-pad-serve.service"])
def test_a_systemd_units_command_is_one_that_we_take_and_it_can_reach_a_jetsons_camera(name):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string((Path(__file__).parents[2] / "examples" / name).read_text())
    assert build_parser().parse(shlex.split(unit["Service"]["ExecStart"].replace("$OPTIONS", ""))[1:]).command
    assert {"video", "render"} <= set(unit["Service"]["SupplementaryGroups"].split())
    assert "${SOURCE}" not in unit["Service"]["ExecStart"] and unit["Service"]["UMask"].endswith("7")
    assert not {"dynamicuser", "privatetmp"} & set(unit["Service"])  # either would hide /tmp/argus_socket
