"""From a network server's events, through Mosquitto and a real daemon, to positions."""

import json
import shutil
import subprocess

import pytest

from lorafix.config.radios import LorawanRadio
from lorafix.config.services import Mqtt
from tests.daemon.conftest import start  # noqa: F401
from tests.support.broker import Mosquitto
from tests.support.daemon import ROOT, warned
from tests.support.lorawan import GATEWAYS, SERVERS, check_against_schema, degrees, error_m, eui, uplink_at
from tests.support.uplinks import encode

PLACES = {n: (250 + 370 * (n % 5), 300 + 430 * (n // 5)) for n in range(20)}
SECRET = "c2VjcmV0LXBheWxvYWQ="


def config(broker, server, more=""):
    return (
        f'[site]\nid = "test"\n[mqtt]\nport = {broker.port}\n[web]\nenabled = false\n[log]\nlevel = "debug"\n'
        f'[solver]\ninterval_s = 0.3\n[[radios]]\nkind = "{server}"\n{more}\n'
    )


def publish(publisher, server, uplink):
    topic, message = encode(server, uplink)
    event = json.loads(message)
    if server == "chirpstack":
        check_against_schema(json.dumps(event := event | {"data": SECRET}))
    else:
        event["uplink_message"] |= {"frm_payload": SECRET, "app_s_key": {"key": SECRET}}
    publisher.publish(topic, json.dumps(event))
    return topic


def near(listener, numbers, within_m=300):
    rows = listener.positions()
    return all(
        rows.get(eui(n), {}).get("latitude") and error_m(rows[eui(n)], PLACES[n]) < within_m for n in numbers
    )


def connected(daemon):
    daemon.until(lambda: daemon.logged("radio connected"))
    return daemon


@pytest.mark.parametrize("server", SERVERS)
def test_one_table_of_config_places_each_device_from_its_first_uplink(server, broker, start, tmp_path):  # noqa: F811
    listener = broker.listen(f"{ROOT}/#")
    daemon = connected(start(config(broker, server), "--record", tmp_path / "record.csv"))
    for number, xy in PLACES.items():
        topic = publish(listener, server, uplink_at(number, xy, power_dbm=14 - 2 * (number % 8)))
    listener.publish(topic, f'{{"data": "{SECRET}"')
    daemon.until(lambda: near(listener, PLACES))
    daemon.until(lambda: listener.json(f"{ROOT}/health")["frames"] == {"accepted": 20, "not_json": 1})
    rows = listener.positions()
    assert (rows[eui(3)]["name"], rows[eui(3)]["status"]) == ("sensor-3", "located")
    assert all(rows[gateway]["status"] == "anchor" for gateway in GATEWAYS)
    assert all(error_m(rows[gateway], xy) < 1 for gateway, xy in GATEWAYS.items())
    assert daemon.stop() == 0
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in text for text in [*written, str(listener.messages).encode()])

    # After a restart the gateways are known, although the server no longer says where they are.
    daemon = connected(start(config(broker, server)))
    uplink = uplink_at(99, PLACES[7])
    unplaced = tuple(reception._replace(location=None) for reception in uplink.receptions)
    publish(listener, server, uplink._replace(receptions=unplaced))
    row = daemon.until(lambda: (row := listener.positions().get(eui(99))) and row["x"] is not None and row)
    assert error_m(row, PLACES[7]) < 300
    assert listener.positions()[eui(3)]["name"] == "sensor-3"


def test_the_config_corrects_a_gateway_and_a_tracker_leaves_a_reference(broker, start):  # noqa: F811
    (gateway, xy), listener = next(iter(GATEWAYS.items())), broker.listen(f"{ROOT}/#")
    latitude, longitude = degrees(xy)
    given = f'[[nodes]]\nid = "{gateway.upper()}"\nlatitude = {latitude}\nlongitude = {longitude}'
    daemon = connected(start(config(broker, "chirpstack", given)))
    for number, place in PLACES.items():
        uplink = uplink_at(number, place, fix=degrees(place) if number == 0 else None)
        wrong = uplink.receptions[0]._replace(location=degrees((47_000, 0)))
        publish(listener, "chirpstack", uplink._replace(receptions=(wrong, *uplink.receptions[1:])))
    daemon.until(lambda: near(listener, PLACES))
    assert error_m(listener.positions()[gateway], xy) < 1
    listener.publish(f"{ROOT}/request/references", "{}")
    [reference] = daemon.until(lambda: listener.json(f"{ROOT}/response/references"))["data"]["references"]
    assert (reference["node"], reference["source"]) == (eui(0), "gps")


def test_a_server_with_its_own_broker_login_and_certificate(broker, start, tmp_path):  # noqa: F811
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    (folder := tmp_path / "server").mkdir()
    cert, key, passwords = folder / "cert.pem", folder / "key.pem", folder / "passwords"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "app@ttn", "NNSXS.RIGHT"], check=True)
    theirs, listener = Mosquitto(folder), broker.listen(f"{ROOT}/#")
    table = (
        f'host = "127.0.0.1"\nport = {theirs.port}\ntls = true\nca_file = "{cert}"\nusername = "app@ttn"\n'
    )
    try:
        theirs.start(f"certfile {cert}", f"keyfile {key}", f"password_file {passwords}")
        publisher = theirs.listen(login=("app@ttn", "NNSXS.RIGHT"), ca_file=cert)
        refused = start(config(broker, "things-stack", table + 'password = "NNSXS.WRONG"'))
        refused.until(lambda: warned(listener, "refused the login") and warned(listener, "[[radios]]"))
        refused.stop()
        misnamed = start(config(broker, "things-stack", table.replace("127.0.0.1", "localhost")))
        misnamed.until(lambda: warned(listener, "certificate that is not trusted (Hostname mismatch"))
        misnamed.stop()
        daemon = connected(start(config(broker, "things-stack", table + 'password = "NNSXS.RIGHT"')))
        for number, xy in PLACES.items():
            publish(publisher, "things-stack", uplink_at(number, xy))
        daemon.until(lambda: near(listener, PLACES))
    finally:
        theirs.close()
    assert all(topic.startswith("v3/") for topic, _, _ in publisher.messages)
    assert "NNSXS" not in refused.log + daemon.log + str(listener.messages)


def test_our_login_goes_only_to_our_broker():
    ours = Mqtt(host="pi", username="us", password="ours", tls=True)
    assert LorawanRadio(kind="chirpstack").broker(ours) == ours
    assert LorawanRadio(kind="chirpstack", host="theirs").broker(ours) == Mqtt(host="theirs")
    other_login = LorawanRadio(kind="chirpstack", username="lns").broker(ours)
    assert (other_login.host, other_login.username, other_login.password) == ("pi", "lns", None)


@pytest.mark.parametrize(
    ("keys", "topic"),
    [
        ({"kind": "chirpstack"}, "application/+/device/+/event/up"),
        ({"kind": "things-stack", "application": "farm@ttn"}, "v3/farm@ttn/devices/+/up"),
        ({"kind": "chirpstack", "topic": "lns/+/up/#"}, "lns/+/up/#"),
    ],
)
def test_the_topic(keys, topic):
    assert LorawanRadio(**keys).topic_filter == topic


@pytest.mark.parametrize("keys", [{"topic": "a/#/b"}, {"topic": "a+"}, {"application": "a/#"}])
def test_a_topic_that_no_broker_takes_is_refused(keys):
    with pytest.raises(ValueError, match=r"topic|application"):
        LorawanRadio(kind="chirpstack", **keys)
