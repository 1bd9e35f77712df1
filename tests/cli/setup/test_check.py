"""`lorafix check` against emulated modems, a real broker and a real daemon."""

import asyncio
import contextlib
import json
import os
import random
import socket
from dataclasses import asdict
from pathlib import Path

import pytest
import serial

from firmware_protocol import Beacon, encode_beacon
from lorafix.cli.setup import listening
from lorafix.cli.setup.checkup import examine
from lorafix.config import load
from lorafix.sources.base import RadioStatus
from tests.daemon.node import processes
from tests.daemon.node.processes import KEY, radio_table
from tests.support.asynchronous import on_event_loop
from tests.support.broker import accepts, free_port, wait_for
from tests.support.daemon import ANCHORS, THINGS, one_round
from tests.support.emulators import EMULATORS
from tests.support.lorawan import SERVERS, uplink_at
from tests.support.terminal import Terminal, background
from tests.support.uplinks import encode

CONFIG = Path("config.toml")
NETWORK = f'[network]\nkey = "{KEY.hex()}"\n'
CORNERS = [(0, 0), (30, 0), (30, 20), (0, 20)]
TEXT_RADIO = '[[radios]]\nkind = "text"\nport = "port"\n'


def anchors(points=CORNERS):
    return "".join(f"[[nodes]]\nid = {k}\nposition = {list(xy)}\n" for k, xy in enumerate(points, 1))


def gateway(broker, *tables, web="port = 0"):
    return f"[web]\n{web}\n[mqtt]\nport = {broker.port}\n" + "".join(tables)


def save(text):
    CONFIG.touch(0o600)
    CONFIG.write_text(text)


async def findings_of(text, listen_s=0.0):
    save(text)
    return [finding async for finding in examine(load(CONFIG), CONFIG, listen_s, as_node=False)]


def said(findings, verdict):
    return "\n".join(f"{f.subject}: {f.text}" for f in findings if f.verdict == verdict)


async def repeatedly(action):
    while True:
        action()
        await asyncio.sleep(0.1)


@pytest.fixture
def check(lorafix, tmp_path):
    """The command, with a silent device on `port`."""

    def run(text):
        save(text)
        return lorafix("check", "--listen", 0)

    with Terminal(tmp_path / "port"):
        yield run


def test_a_sound_gateway_passes_and_leaves_no_trace(check, broker, tmp_path):
    listener = broker.listen()
    outcome = check(gateway(broker, TEXT_RADIO, anchors()))
    listener.publish("last", "word")
    wait_for(lambda: listener.messages)
    assert (outcome.status, outcome.err) == (0, "")
    assert "4, spanning 30 by 20 m" in outcome.out
    assert [topic for topic, _, _ in listener.messages] == ["last"]
    assert not (tmp_path / "state").exists()


def test_every_fault_is_reported_in_one_run(check, stopped_broker, tmp_path):
    (tmp_path / "state").write_text("not a folder")
    plan = '[site]\nfloor_plan = "no.png"\nfloor_plan_corners = [[0, 0], [1, 1]]\n'
    radios = TEXT_RADIO.replace('"port"', '"absent"') + '[[radios]]\nkind = "replay"\nfile = "no.csv"\n'
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        web = f"port = {squatter.getsockname()[1]}"
        outcome = check(gateway(stopped_broker, plan, radios, anchors(CORNERS[:2]), web=web))
    assert outcome.status == 2
    assert "7 things to fix (map, radio, state, broker, web, health)" in outcome.err
    assert "another program is using that port; stop it, or change [web] port" in outcome.out


def test_a_refused_login_is_named_without_the_password(check, stopped_broker):
    broker = stopped_broker.start("allow_anonymous false")
    outcome = check(gateway(broker, 'username = "u"\npassword = "sesame"\n', TEXT_RADIO, anchors()))
    assert (outcome.status, "refused the login" in outcome.out) == (2, True)
    assert "sesame" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("points", "status", "words"),
    [
        ([(0, 0), (10, 10), (20, 20.1)], 2, "in a line, so a node's mirror"),
        ([(0, 0), (15, 3), (30, 0)], 0, "nearly in a line"),
        ([*CORNERS, (30, 0)], 2, "2, 5 are at one place"),
        ([(0.0011, 0.0012), (0.0015, 0.0012), (0.0011, 0.0019)], 2, "in metres"),
        ([(-0.3, 0), (30.3, 0), (0, 20.3)], 0, "spanning"),
        ([*CORNERS, (45, 10)], 0, "outside the outline: 5;"),
        ([(x + 50, y) for x, y in CORNERS], 2, "outside the outline: 1, 2, 3, 4;"),
    ],
)
def test_anchor_geometry(check, broker, points, status, words):
    outline = f"[site]\noutline = {[list(corner) for corner in CORNERS]}\n"
    outcome = check(gateway(broker, outline, TEXT_RADIO, anchors(points)))
    assert (outcome.status, words in outcome.out + outcome.err) == (status, True)


def test_a_port_that_another_program_has_locked_is_left_to_it(check, broker):
    with serial.Serial("port", exclusive=True):
        outcome = check(gateway(broker, TEXT_RADIO, anchors()))
    assert (outcome.status, "port is in use" in outcome.out) == (2, True)


def test_a_port_without_permission(check, broker, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root, as in CI, cannot be refused
    outcome = check(gateway(broker, TEXT_RADIO, anchors()))
    assert (outcome.status, "no permission to open port; " in outcome.out) == (2, True)


def test_a_running_daemon_is_recognised_and_not_disturbed(lorafix, broker, tmp_path):
    listener, web_port, folder = broker.listen(), free_port(), tmp_path / "daemon"
    radio = TEXT_RADIO.replace('"port"', f'"{tmp_path}/port"')
    text = gateway(broker, radio, anchors(), web=f"port = {web_port}")
    with Terminal(tmp_path / "port"), processes.lorafix("run", folder, text):
        wait_for(lambda: "radio connected" in (folder / "log").read_text() and accepts(web_port))
        wait_for(lambda: '"connected":true' in str(listener.on("lorafix/home/health")).replace(" ", ""))
        own = lorafix("check", "--config", "daemon/config.toml")
        save('[site]\nid = "other"\n' + text)
        other = lorafix("check")
        assert listener.on("lorafix/home/status") == ["online"]
        assert "radio fault" not in (folder / "log").read_text()
    assert "/port as connected" in own.out
    assert (own.status, "as it is while lorafix runs" in own.out) == (0, True)
    assert (other.status, "port is in use" in other.out, "using that port" in other.out) == (2, True, True)


@pytest.mark.parametrize(
    "health",
    [
        {
            "radios": [],
            "problems": [{"code": "mute", "cause": "it is mute", "fix": "shout", "blocking": True}],
        },
        {"radios": [asdict(RadioStatus("text", "port", problem="it is mute; shout"))]},  # from release 0.1.0
    ],
)
def test_the_verdict_of_a_daemon_is_passed_on_only_while_it_runs(check, broker, health):
    publisher = broker.listen()
    publisher.publish("lorafix/home/health", json.dumps(health), retain=True)
    for status, expected in ("online", (2, True)), ("offline", (0, False)):
        publisher.publish("lorafix/home/status", status, retain=True)
        outcome = check(gateway(broker, TEXT_RADIO, anchors()))
        assert (outcome.status, "FIX   health   it is mute; shout" in outcome.out) == expected


@pytest.mark.parametrize(
    ("spelling", "sign", "verdict", "words"),
    [
        ("{}", 1, "ok", "4 nodes can be located"),
        ("00{}", 1, "ok", "4 nodes can be located"),
        ("node{}", 1, "FIX", "none of the 4 anchors can be heard"),
        ("{}", -0.5, "FIX", "minus sign"),
    ],
)
@on_event_loop
async def test_it_gives_the_daemons_verdict_on_what_it_hears(
    spelling, sign, verdict, words, broker, tmp_path
):
    readings = one_round(ANCHORS | THINGS, random.Random(0))
    lines = "".join(
        f"{spelling.format(tx)},{spelling.format(rx)},{rssi * sign}\n" for tx, rx, rssi in readings
    )

    def send():
        with contextlib.suppress(BlockingIOError):
            os.write(terminal.fd, lines.encode())

    with Terminal(tmp_path / "port") as terminal:
        async with background(repeatedly(send)):
            findings = await findings_of(gateway(broker, TEXT_RADIO, anchors(ANCHORS.values())), 1.5)
    assert words in said(findings, verdict)
    assert bool(said(findings, "FIX")) == (verdict == "FIX")


@pytest.mark.parametrize(
    ("message", "verdict", "words"),
    [
        (None, "note", "no uplink in 1 s"),
        (b"\x0a\x24 protobuf", "FIX", "integration to JSON"),
        ("uplink", "ok", "from sensor-1, through 5 gateways"),
        ("uplink", "ok", "1 node can be located"),
    ],
)
@pytest.mark.parametrize("server", SERVERS)
@on_event_loop
async def test_a_lorawan_server(server, message, verdict, words, broker):
    publisher, (topic, event) = broker.listen("none"), encode(server, uplink_at(1, (300, 400)))
    event = event if message == "uplink" else message
    async with background(repeatedly(lambda: event and publisher.publish(topic, event))):
        findings = await findings_of(gateway(broker, f'[[radios]]\nkind = "{server}"\n'), 1)
    assert words in said(findings, verdict)
    assert bool(said(findings, "FIX")) == (verdict == "FIX")


@pytest.mark.parametrize("kind", EMULATORS)
@on_event_loop
async def test_each_modem_is_heard_through_and_sends_nothing(kind, tmp_path):
    with EMULATORS[kind](tmp_path / "port") as modem:
        async with background(
            repeatedly(lambda: modem.hear(encode_beacon(Beacon(7, 1, 14, 30), KEY), -70, 9))
        ):
            findings = await findings_of(NETWORK + radio_table(kind, "port", 2, "beacon = true"), 1.5)
    assert "is for a node" in said(findings, "ok")
    assert "that the key fits, from 7 (-7" in said(findings, "ok")
    assert {finding.verdict for finding in findings} == {"ok"}
    assert not modem.sent


@pytest.mark.parametrize(
    ("senders", "verdict", "words"),
    [
        ([], "note", "--listen 39 hears them all"),
        ([(7, bytes(16))], "FIX", "key does not fit"),
        ([(7, bytes(16)), (8, KEY)], "note", "key does not fit"),
        ([(2, KEY)], "FIX", "another radio beacons as 2"),
        ([(12, KEY), (3, KEY)], "FIX", "nodes 2, 12 share slot 2"),
    ],
)
@on_event_loop
async def test_what_is_heard_is_judged(senders, verdict, words, tmp_path):
    packets = [encode_beacon(Beacon(node, 1, 14, 30), key) for node, key in senders]
    with EMULATORS["framed"](tmp_path / "port") as modem:
        async with background(repeatedly(lambda: [modem.hear(packet, -70, 9) for packet in packets])):
            findings = await findings_of(
                NETWORK + "[beacon]\nslots = 10\n" + radio_table("framed", "port", 2), 1
            )
    assert words in said(findings, verdict)
    assert bool(said(findings, "FIX")) == (verdict == "FIX")


@on_event_loop
async def test_a_modem_of_another_kind_is_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(listening, "SECOND_CHANCE_S", 0)
    with EMULATORS["rnode"](tmp_path / "port"):
        findings = await findings_of(NETWORK + radio_table("rak3172", "port", 2))
    assert "no rak3172 answers" in said(findings, "FIX")


@pytest.mark.parametrize(
    ("line", "verdict", "words"),
    [(b"a,b,-71\n", "ok", "from a (-71 dBm)"), (b"\xf8\x80\n", "FIX", "check its kind and baud rate")],
)
@on_event_loop
async def test_text_lines(line, verdict, words, broker, tmp_path):
    with Terminal(tmp_path / "port") as terminal:
        async with background(repeatedly(lambda: os.write(terminal.fd, line))):
            findings = await findings_of(gateway(broker, TEXT_RADIO, anchors()), 1)
    assert words in said(findings, verdict)


def test_ids_that_cannot_beacon_or_share_a_slot(check, broker):
    more = '[[nodes]]\nid = "door"\n[[nodes]]\nid = "gateway"\n[beacon]\nslots = 3\n'
    out = check(gateway(broker, NETWORK, radio_table("framed", "port", '"gateway"'), anchors(), more)).out
    assert "no beacon can carry door;" in out
    assert "1, 4 share slot 1" in out
    assert "raise slots to 4" in out


def test_a_forwarder_needs_no_anchors(check, broker):
    radio = radio_table("framed", "port", 9, "forward = true")
    outcome = check(gateway(broker, NETWORK, "[solver]\nenabled = false\n", radio))
    assert (outcome.status, "only forwards" in outcome.out) == (0, True)


def test_a_node_with_unlawful_beacons_and_a_damaged_counter(check, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/node-2.json").write_text("{")
    CONFIG.touch()
    CONFIG.chmod(0o644)
    outcome = check(NETWORK + "[beacon]\ninterval_s = 1\n" + radio_table("framed", "port", 2))
    assert outcome.status == 2
    assert all(words in outcome.out for words in ("duty cycle", "is damaged", "chmod 600"))


def test_a_daemons_warning_is_not_summed_up_as_nothing(check, broker):
    publisher, problem = broker.listen(), {"cause": "anchor 2 is not heard", "fix": "switch it on"}
    publisher.publish("lorafix/home/health", json.dumps({"radios": [], "problems": [problem]}), retain=True)
    publisher.publish("lorafix/home/status", "online", retain=True)
    outcome = check(gateway(broker, TEXT_RADIO, anchors()))
    assert outcome.status == 0
    assert outcome.out.endswith("Nothing stops it, but see the 1 note on health.\n")
