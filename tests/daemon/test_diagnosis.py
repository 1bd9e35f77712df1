"""Faults of the input, through a real daemon to everything that users look at."""

import json
import random
import urllib.request

from click.testing import CliRunner

from firmware_protocol import Beacon, Heard, encode_beacon, encode_frame
from lorafix.cli import lorafix
from lorafix.files import read_links
from tests.support.broker import free_port
from tests.support.daemon import ANCHORS, ROOT, config, healthz, one_round, placed, warned, write
from tests.support.rig import KEY
from tests.support.terminal import Terminal

HEALTH = f"{ROOT}/health"
NETWORK = f'[network]\nkey = "{KEY.hex()}"'


def beacons(node, counters, key=KEY):
    return b"".join(
        encode_frame(Heard(encode_beacon(Beacon(node, n, 14, 30), key), -70, 5)) for n in counters
    )


def test_health_the_page_healthz_the_log_and_check_give_one_verdict(broker, port, start):
    listener, web_port = broker.listen(), free_port()
    daemon = start(config(broker.port, port.path, NETWORK, kind="framed", web=f"port = {web_port}"))
    daemon.until(lambda: daemon.logged("radio connected") and daemon.logged("serving the map"))
    write(port, beacons(7, range(1, 30), key=bytes(16)))
    daemon.until(lambda: listener.json(HEALTH).get("healthy") is False)
    verdict = listener.json(HEALTH)["verdict"]
    message = f"{verdict['cause']}; {verdict['fix']}"
    assert verdict["code"] == "wrong_key"
    assert healthz(web_port) == (503, f"unhealthy: {message}\n")
    assert daemon.logged(message) == 1
    with urllib.request.urlopen(f"http://127.0.0.1:{web_port}/api/events", timeout=30) as feed:
        assert any(verdict["fix"] in line.decode() for line in feed)
    result = CliRunner().invoke(lorafix, ["check", "--config", daemon.config])
    assert [line for line in result.output.splitlines() if "FIX" in line] == [f"FIX   health   {message}"]


def test_a_node_that_was_flashed_anew_is_named_and_gets_back_in_once_forgotten(broker, port, start):
    listener, counters = broker.listen(), iter(range(1, 1000))
    daemon = start(config(broker.port, port.path, NETWORK, kind="framed"))
    daemon.until(lambda: daemon.logged("radio connected"))

    def beacon_until(condition):
        daemon.until(lambda: write(port, beacons(5, [next(counters)])) or condition(), pause_s=0.3)

    write(port, beacons(5, [5000, 5001]))
    beacon_until(lambda: warned(listener, "node 5 is refused as a replay"))
    listener.publish(f"{ROOT}/request/forget", json.dumps({"node": "005"}))
    beacon_until(lambda: listener.json(HEALTH)["frames"]["accepted"] > 2 and not warned(listener, "replay"))


def test_ids_as_people_and_firmware_spell_them_are_one_node_each(broker, port, start, tmp_path):
    mechanic, listener, rng = "\U0001f469\u200d\U0001f527", broker.listen(), random.Random(0)
    anchors = {f"A0{id_}": at for id_, at in ANCHORS.items()}
    things = {"caf\u00e9": (5, 5), mechanic: (15, 6)}
    daemon = start(config(broker.port, port.path, anchors=anchors), "--record", tmp_path / "day.csv")
    daemon.until(lambda: daemon.logged("radio connected"))

    def talk():
        readings = one_round({f"a{id_}": at for id_, at in ANCHORS.items()} | things, rng)
        lines = "".join(f"{tx},{rx},{rssi}\n" for tx, rx, rssi in readings)
        write(port, lines.replace("\u00e9", "e\u0301", 5).encode())

    daemon.until(lambda: talk() or placed(listener, things), pause_s=0.4)
    assert daemon.stop() == 0
    assert set(listener.positions()) == set(read_links(tmp_path / "day.csv").nodes) == {*anchors, *things}


def test_a_second_radio_that_delivers_only_garbage_is_a_warning(broker, port, chatter, start, tmp_path):
    listener = broker.listen()
    with Terminal(tmp_path / "second") as second:
        daemon = start(config(broker.port, port.path, f'[[radios]]\nkind = "text"\nport = "{second.path}"'))
        daemon.until(lambda: daemon.logged("radio connected") == 2)
        write(second, b"\xf8\x80x\n" * 30)
        daemon.until(lambda: warned(listener, "on radio 2, nothing that the radio delivers can be read"))
        daemon.until(lambda: listener.json(HEALTH)["verdict"]["state"] == "warning")
        write(second, b"5,1,-64\n")
        daemon.until(lambda: listener.json(HEALTH)["verdict"]["state"] == "ok")
