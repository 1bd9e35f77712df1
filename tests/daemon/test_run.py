"""`lorafix run` as users drive it: a pseudo-terminal in, Mosquitto out."""

import json
import math
import re
import shutil
import socket
import statistics
import subprocess
import time
from datetime import UTC, datetime

import pytest

from firmware_protocol import AirProfile, Heard, NodeConfig, encode_frame
from lorafix.files import read_links
from lorafix.simulation.channel import Conditions
from lorafix.simulation.network import Simulation
from tests.support import schemas
from tests.support.broker import wait_for
from tests.support.daemon import ANCHORS, ROOT, THINGS, config, placed, warned, write
from tests.support.rig import KEY

WEST = '[[zones]]\nid = "west"\nname = "West wing"\npolygon = [[-5, -5], [10, -5], [10, 25], [-5, 25]]\n'


def test_simulated_framed_beacons_come_out_as_retained_positions(broker, port, start):
    anchors = {"1": (0, 38), "2": (62, 9), "3": (15, 5), "4": (32, 0), "5": (44, 30)}
    things = {str(6 + n): (5 + 5 * n, 6 + (11 * n) % 26) for n in range(10)}
    template = NodeConfig(
        0, KEY, AirProfile(869_850_000, bandwidth_hz=250_000, tx_power_dbm=7), 1.4, slots=16
    )
    nodes = {int(node): at for node, at in (anchors | things).items()}
    site = Simulation(template, nodes, {"gateway": (30, 18)}, conditions=Conditions(shadowing_db=4))
    listener = broker.listen()
    daemon = start(
        config(broker.port, port.path, f'[network]\nkey = "{KEY.hex()}"', kind="framed", anchors=anchors)
    )
    daemon.until(lambda: daemon.logged("radio connected"))
    began_s = time.monotonic()
    for packet in site.run(12):
        time.sleep(max(0, began_s + site.now_s - time.monotonic()))
        write(port, encode_frame(Heard(packet.payload, packet.rssi_dbm, packet.snr_db)))
    things["gateway"] = (30, 18)
    daemon.until(lambda: placed(listener, things, within_m=20))

    late = broker.listen()
    daemon.until(lambda: len(late.positions()) == 16)
    assert (
        statistics.mean(
            math.dist(at, (late.positions()[n]["x"], late.positions()[n]["y"])) for n, at in things.items()
        )
        < 7
    )
    assert {topic for topic, _, retained in late.messages if retained} >= {
        f"{ROOT}/nodes/{n}/position" for n in things
    }


def test_text_lines_give_positions_zones_health_and_a_recording(broker, port, chatter, start, tmp_path):
    listener = broker.listen()
    more = WEST + '[[nodes]]\nid = 5\nname = "Trolley"\n[presence]\nenabled = true'
    daemon = start(
        config(broker.port, port.path, more, site="latitude = 45\nlongitude = 7"),
        "--record",
        tmp_path / "day.csv",
    )
    daemon.until(lambda: placed(listener, THINGS) and listener.json(f"{ROOT}/health").get("model"))
    row = listener.positions()["5"]
    assert (row["name"], row["zone"], row["zone_name"], row["status"]) == (
        "Trolley",
        "west",
        "West wing",
        "located",
    )
    assert row["latitude"] == pytest.approx(45.000045, abs=2e-5)
    assert abs((datetime.now(UTC) - datetime.fromisoformat(row["time"])).total_seconds()) < 60
    assert listener.latest[f"{ROOT}/nodes/5/availability"] == listener.latest[f"{ROOT}/status"] == "online"
    chatter.places["5"] = (16.0, 11.0)
    daemon.until(lambda: any('"zone_left"' in event for event in listener.on(f"{ROOT}/events")))

    assert daemon.stop() == 0
    assert schemas.check_messages(listener.messages) == {
        "position",
        "health",
        "event",
        "presence",
        "occupancy",
    }
    assert all(json.loads(line)["event"] for line in daemon.log.splitlines())
    assert set(read_links(tmp_path / "day.csv").nodes) == set(ANCHORS | THINGS)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_status_turns_offline_however_the_daemon_ends(broker, port, start, end):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path))
    daemon.until(lambda: listener.latest.get(f"{ROOT}/status") == "online")
    getattr(daemon, end)()
    wait_for(lambda: listener.latest[f"{ROOT}/status"] == "offline")
    late = broker.listen(f"{ROOT}/status")
    assert wait_for(lambda: late.messages) == [(f"{ROOT}/status", "offline", True)]


def test_every_request_is_answered(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, "[home_assistant]\nenabled = true"))
    daemon.until(lambda: placed(listener, THINGS))

    def ask(action, payload=""):
        answers = len(listener.on(f"{ROOT}/response/{action}"))
        listener.publish(f"{ROOT}/request/{action}", payload)
        return json.loads(daemon.until(lambda: listener.on(f"{ROOT}/response/{action}")[answers:])[0])

    answer = ask("solve", '{"transaction": "t1"}')
    assert (answer["status"], answer["transaction"], answer["data"]["nodes"]["located"]) == ("ok", "t1", 4)
    assert ask("reset_calibration")["data"]["model"]["exponent"] == pytest.approx(2.8, abs=0.4)
    for action, payload, cause in [
        ("dance", "", "unknown action"),
        ("forget", "", "name the node"),
        ("forget", '{"node": "nobody"}', "no node"),
        ("forget", b"\xff{", "JSON object"),
        ("forget", '{"transaction": 1e999}', "JSON object"),
        ("forget", "[" * 4000, "JSON object"),
        ("solve", " " * 5000, "at most 4096 bytes"),
        ("empty", "", "presence is off"),
    ]:
        assert cause in ask(action, payload)["error"]

    del chatter.places["8"]
    time.sleep(1)  # its last lines are on their way
    assert ask("forget", '{"node": "008"}') == {"status": "ok", "data": {"node": "8"}}
    topics = [
        f"{ROOT}/nodes/8/position",
        f"{ROOT}/nodes/8/availability",
        "homeassistant/device/lorafix_test/node_8/config",
    ]
    assert [listener.latest[topic] for topic in topics] == ["", "", ""]
    assert "response" in schemas.check_messages(listener.messages)


def test_sighup_takes_a_good_config_and_keeps_the_old_one_over_a_bad(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path))
    daemon.until(lambda: placed(listener, THINGS))
    daemon.reload(config(broker.port, port.path, "[[nodes]]\nid = 5\nnmae = 'x'"))
    daemon.until(lambda: warned(listener, "did you mean name?"))
    shifted = {node: (x + 100, y) for node, (x, y) in (ANCHORS | THINGS).items()}
    more = (
        '[[nodes]]\nid = 5\nname = "Trolley"\n[[zones]]\nid = "all"\n'
        "polygon = [[90, -9], [130, -9], [130, 30], [90, 30]]"
    )
    daemon.reload(config(broker.port, port.path, more, anchors={node: shifted[node] for node in ANCHORS}))
    daemon.until(lambda: placed(listener, shifted) and not warned(listener, "not reloaded"))
    assert (listener.positions()["5"]["name"], listener.positions()["5"]["zone"]) == ("Trolley", "all")


def test_sighup_during_the_start_is_a_reload(broker, start):
    hang_up = (
        "import lorafix.config as c, os\nreal = c.load\n"
        "def load(path):\n c.load = real\n os.kill(os.getpid(), 1)\n return real(path)\nc.load = load"
    )
    daemon = start(config(broker.port, "absent"), prelude=hang_up)
    daemon.until(lambda: daemon.logged("config reloaded"))


def test_without_anchors_it_starts_says_so_and_locates_once_they_are_added(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, anchors={}))
    daemon.until(lambda: listener.json(f"{ROOT}/health").get("nodes", {}).get("online") == 8)
    health = listener.json(f"{ROOT}/health")
    assert (health["healthy"], [problem["code"] for problem in health["problems"]]) == (
        False,
        ["too_few_anchors"],
    )
    daemon.reload(config(broker.port, port.path))
    daemon.until(lambda: placed(listener, THINGS) and listener.json(f"{ROOT}/health")["healthy"])


def test_home_assistant_gets_valid_devices_with_awkward_names_and_loses_stale_ones(
    broker, port, chatter, start
):
    odd, listener = "=<script>/+#", broker.listen()
    chatter.places[odd] = (7.0, 9.0)
    more = WEST.replace('"west"', f'"{odd}"') + "[presence]\nenabled = true\n[home_assistant]\nenabled = true"
    daemon = start(config(broker.port, port.path, more, site="latitude = 45\nlongitude = 7"))
    daemon.until(lambda: placed(listener, THINGS | {odd: (7, 9)}))
    assert listener.json(f"{ROOT}/nodes/=<script>%2F%2B%23/position")["zone"] == odd
    devices = {
        topic: listener.json(topic) for topic in list(listener.latest) if topic.startswith("homeassistant/")
    }
    assert len(devices) == 11  # the gateway, the zone and nine nodes
    for topic, device in devices.items():
        assert re.fullmatch(r"homeassistant/device/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert device.keys() == {"device", "origin", "availability", "availability_mode", "components"}
        for component in device["components"].values():
            assert component.get("state_topic", component.get("json_attributes_topic")) in listener.latest
    unique_ids = [part["unique_id"] for device in devices.values() for part in device["components"].values()]
    assert len(set(unique_ids)) == len(unique_ids)
    node = "homeassistant/device/lorafix_test/node_5/config"
    assert "state_topic" not in devices[node]["components"]["tracker"]
    listener.publish("homeassistant/status", "online")
    daemon.until(lambda: len(listener.on(node)) == 2)

    daemon.stop()
    daemon = start(config(broker.port, port.path, "[home_assistant]\nenabled = true"))
    gone = [
        topic
        for topic in list(listener.latest)
        if topic.endswith(("/presence", "/occupancy")) or "/zone_" in topic
    ]
    assert len(gone) == 3
    daemon.until(lambda: not any(listener.latest[topic] for topic in gone))
    daemon.until(
        lambda: any('"tracker": {"platform": "device_tracker"}' in text for text in listener.on(node))
    )


def test_tls_and_a_password_from_the_environment_work_and_stay_secret(
    stopped_broker, port, chatter, start, tmp_path
):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    cert, key, passwords, secret = (
        tmp_path / "cert.pem",
        tmp_path / "key.pem",
        tmp_path / "passwords",
        "hunter2-secret",
    )
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "pi", secret], check=True)
    broker = stopped_broker.start(f"certfile {cert}", f"keyfile {key}", f"password_file {passwords}")
    listener = broker.listen(login=("pi", secret), ca_file=cert)
    environment = {
        "LORAFIX_MQTT__PASSWORD": secret,
        "LORAFIX_NETWORK__KEY": KEY.hex(),
        "LORAFIX_LOG__LEVEL": "debug",
    }

    distrustful = start(
        config(broker.port, port.path, mqtt='tls = true\nusername = "pi"'), environment=environment
    )
    distrustful.until(lambda: distrustful.logged("certificate that is not trusted"))
    distrustful.stop()
    daemon = start(
        config(broker.port, port.path, mqtt='tls = true\nusername = "pi"\nca_file = "cert.pem"'),
        environment=environment,
    )
    daemon.until(lambda: placed(listener, THINGS))
    said = distrustful.log + daemon.log + repr(listener.messages)
    assert secret not in said
    assert KEY.hex() not in said


def test_systemd_hears_ready_without_radio_or_broker_and_the_watchdog_starves_on_a_hung_solve(
    stopped_broker, start, tmp_path
):
    hang = (
        "import time, lorafix.daemon.service as s\nfrom lorafix.track import job as t\ns.STALLED_S = 3\n"
        "t.solve = lambda *a, **k: time.sleep(99)"
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0lorafix-test-{stopped_broker.port}")
        systemd.settimeout(60)
        environment = {"NOTIFY_SOCKET": f"@lorafix-test-{stopped_broker.port}", "WATCHDOG_USEC": "600000"}
        daemon = start(
            config(stopped_broker.port, tmp_path / "absent"), prelude=hang, environment=environment
        )
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        daemon.until(lambda: daemon.logged("a solve is taking more than"))
        systemd.settimeout(1.5)
        with pytest.raises(TimeoutError):  # noqa: PT012 - the queue must run dry
            for _ in range(30):
                systemd.recv(99)
        assert daemon.stop() == 0
        assert systemd.recv(99) == b"STOPPING=1"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"anchors": dict.fromkeys("123", (1, 1))}, "anchors all lie within"),
        ({"kind": "framed"}, "needs [network] key"),
        ({"mqtt": 'tls = true\nca_file = "absent.pem"'}, "cannot load the TLS files"),
        ({"web": 'host = "0.0.0.0"'}, "set a token"),
    ],
)
def test_a_config_mistake_is_one_message_and_status_2(stopped_broker, start, change, cause):
    daemon = start(config(stopped_broker.port, "absent", **change))
    assert daemon.process.wait(60) == 2
    [message] = daemon.log.splitlines()
    assert cause in message
    assert "config.toml" in message
