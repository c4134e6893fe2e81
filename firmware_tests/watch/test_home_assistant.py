"""`edge-pad watch` between a real RTSP server and a real MQTT broker."""

import configparser
import json
import re
import shlex
from pathlib import Path

import pytest

from benchmarks.servers import HOST, wait_for
from edge_pad._cli.commands import build_parser

pytestmark = pytest.mark.native

# From Home Assistant's pages on MQTT discovery, the MQTT sensor and the MQTT binary sensor.
DISCOVERY_TOPIC = r"homeassistant/(sensor|binary_sensor)/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config"
COMMON_KEYS = {"name", "unique_id", "state_topic", "availability_topic", "device", "origin", "entity_category"}
SENSOR_KEYS = {"device_class", "options", "state_class", "unit_of_measurement"}
DEVICE_KEYS = {"identifiers", "name", "model", "manufacturer", "sw_version"}


def discovered(heard):
    """The entities that Home Assistant would have, by their state topics, after checking each against its schema."""
    entities = {}
    for topic, payload in dict(heard.messages).items():
        if topic.endswith("/config") and payload:
            platform, config = re.fullmatch(DISCOVERY_TOPIC, topic)[1], json.loads(payload)
            assert set(config) <= COMMON_KEYS | (SENSOR_KEYS if platform == "sensor" else set())
            assert {"identifiers"} <= set(config["device"]) <= DEVICE_KEYS
            assert config["origin"]["name"]
            assert config.get("entity_category") in (None, "diagnostic")
            assert re.fullmatch(r"[^#+\0]+", config["state_topic"] + config["availability_topic"])
            if "options" in config:
                assert config["device_class"] == "enum"
                assert not {"state_class", "unit_of_measurement"} & set(config)
                assert all(0 < len(option) <= 255 and option != "None" for option in config["options"])
            entities[config["state_topic"]] = {**config, "platform": platform}
    assert len({config["unique_id"] for config in entities.values()}) == len(entities)
    return entities


def test_a_files_events_reach_the_broker_as_entities(cli, bundle, model, visits, scenes, broker, listener):
    server = broker()
    heard = listener(server)
    assert cli("watch", bundle, visits, "--mqtt", f"mqtt://{HOST}:{server.port}", "--name", "Front door")[0] == 0
    root, (a, b) = "edge-pad/front_door", scenes
    wait_for(lambda: heard.on(f"{root}/availability")[-2:] == ["online", "offline"])
    entities = discovered(heard)
    assert entities[f"{root}/state"]["options"] == [*model.labels, "unknown"]
    assert heard.on(f"{root}/state") == ["unknown", a, b, a]
    assert [json.loads(event)["frame"] for event in heard.on(f"{root}/event")] == [10, 43, 63]
    classes = {config["name"]: topic for topic, config in entities.items() if config["platform"] == "binary_sensor"}
    assert set(classes) == set(model.labels)
    assert heard.on(classes[b]) == ["OFF", "ON", "OFF"]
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
    heard = listener(server, certificate=tmp_path / "broker.crt")
    words = (visits, "--max-cpu", "1%", "--mqtt", f"mqtts://{HOST}:{server.port}", "--name", "door")
    service = watch(*words, SSL_CERT_FILE=str(tmp_path / "broker.crt"))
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


def test_the_systemd_units_command_is_one_that_watch_takes():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string((Path(__file__).parents[2] / "examples" / "edge-pad@.service").read_text())
    words = shlex.split(unit["Service"]["ExecStart"].replace("$OPTIONS", ""))
    assert build_parser().parse(words[1:]).state
