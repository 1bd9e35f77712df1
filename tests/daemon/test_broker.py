"""Brokers that refuse things, speak only MQTT 3.1.1, or have lost what they held."""

import contextlib
import json
import signal
import socket
import subprocess
import threading
import urllib.request

import pytest
from click.testing import CliRunner

from lorafix.cli import lorafix
from lorafix.daemon.lock import read_note
from lorafix.system.storage import state_directory
from tests.support.broker import free_port, wait_for
from tests.support.daemon import ROOT, THINGS, config, healthz, placed, warned

HEALTH = f"{ROOT}/health"
QUICK_RETRY = "import lorafix.broker.client as c\nc.RETRY_REFUSED_S = 0.5"
QUICK_ECHO = "import lorafix.broker.echoes as e\ne.ECHO_S = 1"


@contextlib.contextmanager
def only_mqtt_3(broker, refusal):
    """A port in front of the broker that answers an MQTT 5 CONNECT with `refusal`, and hangs up."""

    def pump(source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def serve():
        with contextlib.suppress(OSError):
            while client := server.accept()[0]:
                connect = client.recv(65536)
                if b"MQTT\x05" in connect:
                    with client:
                        client.sendall(refusal)
                    continue
                upstream = socket.create_connection(("127.0.0.1", broker.port))
                upstream.sendall(connect)
                for ends in ((client, upstream), (upstream, client)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b""], ids=["says so", "hangs up"])
def test_a_broker_that_speaks_only_3_1_1_works(broker, port, chatter, start, refusal):
    listener = broker.listen()
    listener.publish(f"{ROOT}/request/solve", "{}", retain=True)
    with only_mqtt_3(broker, refusal) as old_port:
        daemon = start(config(old_port, port.path))
        daemon.until(lambda: placed(listener, THINGS) and listener.json(HEALTH)["verdict"]["state"] == "ok")
        assert listener.json(HEALTH)["broker"] == {
            "connected": True,
            "problem": None,
            "reconnects": 0,
            "version": "3.1.1",
        }
        assert not daemon.logged('"warning"')
        listener.publish(f"{ROOT}/request/solve", "", retain=True)
        listener.publish(f"{ROOT}/request/solve", '{"transaction": 1}')
        daemon.until(lambda: listener.json(f"{ROOT}/response/solve").get("transaction"))
    assert [json.loads(answer)["status"] for answer in listener.on(f"{ROOT}/response/solve")] == [
        "error",
        "ok",
    ]


def test_neither_a_retained_request_nor_its_removal_runs(broker, port, start):
    listener, topic = broker.listen(), f"{ROOT}/request/reset_calibration"
    daemon = start(config(broker.port, port.path))
    daemon.until(lambda: listener.latest.get(f"{ROOT}/status") == "online")
    for payload in ("{}", "", ""):
        listener.publish(topic, payload, retain=True)
    listener.publish(f"{ROOT}/request/solve", "")
    daemon.until(lambda: listener.on(f"{ROOT}/response/solve"))
    [answer] = listener.on(f"{ROOT}/response/reset_calibration")
    assert "publish it without retain" in answer


def test_an_acl_that_drops_positions_fails_health_until_it_is_mended(
    stopped_broker, port, chatter, start, tmp_path
):
    acl, web_port = tmp_path / "acl", free_port()
    acl.write_text(f"topic readwrite #\ntopic deny {ROOT}/nodes/#\n")
    broker = stopped_broker.start("allow_anonymous true", f"acl_file {acl}")
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, web=f"port = {web_port}"), prelude=QUICK_RETRY)
    daemon.until(lambda: listener.json(HEALTH).get("healthy") is False and healthz(web_port)[0] == 503)
    assert listener.json(HEALTH)["verdict"]["code"] == "publish_refused"
    assert warned(listener, f"let clients without a login write to {ROOT}/#")
    acl.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    daemon.until(
        lambda: placed(listener, THINGS) and healthz(web_port)[0] == 200 and daemon.logged("working again")
    )
    assert daemon.logged("the broker refuses") == 1


def test_an_acl_that_lets_us_read_nothing_is_a_warning(stopped_broker, port, start, tmp_path):
    (tmp_path / "acl").write_text(f"topic write #\ntopic read {HEALTH}\n")
    broker = stopped_broker.start("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    listener = broker.listen()
    daemon = start(config(broker.port, port.path), prelude=QUICK_ECHO)
    daemon.until(lambda: warned(listener, "positions back, so requests may not arrive"))
    assert listener.json(HEALTH)["healthy"]


def test_positions_that_3_1_1_begins_to_drop_in_silence_fail_health_and_are_sent_again(
    stopped_broker, port, chatter, start, tmp_path
):
    def rule(text):
        acl.write_text(f"topic readwrite #\n{text}\n")
        broker.process.send_signal(signal.SIGHUP)

    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\n")
    broker = stopped_broker.start("allow_anonymous true", f"acl_file {acl}")
    listener = broker.listen()
    with only_mqtt_3(broker, b"") as old_port:
        daemon = start(config(old_port, port.path), prelude=f"{QUICK_ECHO}\n{QUICK_RETRY}")
        daemon.until(lambda: placed(listener, THINGS))
        rule(f"topic deny {ROOT}/nodes/#")
        chatter.places["5"] = (17.0, 11.0)
        daemon.until(lambda: listener.json(HEALTH)["verdict"]["code"] == "no_echo")
        assert not listener.json(HEALTH)["healthy"]
        rule("")
        daemon.until(lambda: placed(listener, chatter.places, 2.5) and listener.json(HEALTH)["healthy"])


def test_check_gives_the_verdict_of_a_daemon_that_the_broker_shuts_out(
    stopped_broker, port, chatter, start, tmp_path
):
    def check():
        return CliRunner().invoke(lorafix, ["check", "--listen", "0", "--config", daemon.config]).output

    (tmp_path / "acl").write_text("topic read #\n")
    broker = stopped_broker.start("allow_anonymous true", f"acl_file {tmp_path / 'acl'}")
    daemon = start(config(broker.port, port.path, web=f"port = {free_port()}"))
    daemon.until(lambda: b'"failing"' in read_note(state_directory(), "test"))
    [fault] = [line for line in check().splitlines() if line.startswith("FIX")]
    assert f"let clients without a login write to {ROOT}/#" in fault
    daemon.kill()
    assert "ACL" not in check()


def test_two_gateways_with_one_site_id_are_named_in_health(broker, start, tmp_path):
    listener, text = broker.listen(), config(broker.port, "absent")
    daemon = start(text)
    daemon.until(lambda: daemon.logged("started"))
    start(text, environment={"STATE_DIRECTORY": str(tmp_path / "other")})
    daemon.until(lambda: any("no other gateway runs with this" in said for said in listener.on(HEALTH)))


def test_a_refused_subscription_is_named(stopped_broker, port, start, tmp_path):
    rules = tmp_path / "rules.json"
    allowed = {"publishClientSend": True, "publishClientReceive": True, "subscribe": True}
    deny = {"acltype": "subscribePattern", "topic": f"{ROOT}/request/#", "allow": False}
    groups = [{"groupname": "all", "roles": [{"rolename": "deaf"}]}]
    roles = [{"rolename": "deaf", "acls": [deny]}]
    rules.write_text(
        json.dumps({"defaultACLAccess": allowed, "groups": groups, "roles": roles, "anonymousGroup": "all"})
    )
    files = subprocess.run(["dpkg", "-L", "mosquitto"], capture_output=True, text=True, check=True).stdout
    [plugin] = [name for name in files.split() if name.endswith("dynamic_security.so")]
    broker = stopped_broker.start(
        "allow_anonymous true", f"plugin {plugin}", f"plugin_opt_config_file {rules}"
    )
    listener = broker.listen(HEALTH)
    daemon = start(config(broker.port, port.path))
    daemon.until(lambda: warned(listener, f"refuses the subscription to {ROOT}/request/#"))


def test_a_broker_that_is_down_is_the_verdict_and_is_no_reconnection(broker, port, chatter, start):
    web_port, listener = free_port(), broker.listen()
    daemon = start(config(broker.port, port.path, web=f"port = {web_port}"))
    daemon.until(lambda: placed(listener, THINGS) and healthz(web_port)[0] == 200)
    broker.kill()
    daemon.until(lambda: healthz(web_port)[0] == 503)
    with urllib.request.urlopen(f"http://127.0.0.1:{web_port}/metrics") as answer:
        metrics = answer.read().decode()
    assert "lorafix_broker_reconnects_total 0.0" in metrics
    assert "lorafix_warnings 1.0" in metrics
    listener = broker.start().listen()
    daemon.until(lambda: listener.json(HEALTH).get("broker", {}).get("reconnects") == 1)


def test_saved_positions_reach_an_empty_broker_at_once_in_todays_terms(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, site="latitude = 45\nlongitude = 7"))
    daemon.until(lambda: placed(listener, THINGS))
    chatter.places = {}
    daemon.stop()
    wait_for(lambda: listener.latest[f"{ROOT}/status"] == "offline")  # its last message
    before = listener.positions()["5"]
    assert before["latitude"] == pytest.approx(45, abs=0.001)
    broker.kill()
    listener = broker.start().listen()
    daemon = start(config(broker.port, "absent"))
    daemon.until(lambda: placed(listener, THINGS), timeout=20)
    after = listener.positions()["5"]
    assert (after["x"], after["time"], "latitude" in after) == (before["x"], before["time"], False)
    assert f"{ROOT}/nodes/5/availability" not in listener.latest


def test_a_position_from_an_origin_that_the_site_lacks_is_removed(broker, start):
    listener, topic = broker.listen(), f"{ROOT}/nodes/van/position"
    fix = {"x": 900, "y": 40, "radius95": 300, "status": "located", "latitude": 45, "longitude": 7}
    listener.publish(topic, json.dumps(fix | {"time": "2027-01-02T12:00:00Z"}), retain=True)
    start(config(broker.port, "absent")).until(lambda: listener.latest.get(topic) == "")


def test_what_another_site_left_on_the_broker_is_removed(broker, port, chatter, start, tmp_path):
    listener, discovery = broker.listen(), "[home_assistant]\nenabled = true"
    daemon = start(config(broker.port, port.path, discovery))
    daemon.until(lambda: placed(listener, THINGS))
    daemon.stop()
    anchors = {"a": (1, 1), "b": (9, 1), "c": (5, 7)}
    text = config(broker.port, "absent", discovery, anchors=anchors)
    daemon = start(text, environment={"STATE_DIRECTORY": str(tmp_path / "other")})
    daemon.until(lambda: listener.positions().keys() == anchors.keys())
    daemon.until(lambda: not listener.latest["homeassistant/device/lorafix_test/node_5/config"])
