"""References in a real daemon, through a real broker."""

import json
import math

import numpy as np
import pytest

from tests.support import lorawan
from tests.support.daemon import ROOT, THINGS, config, placed, warned
from tests.support.uplinks import encode


def ask(daemon, listener, action, **request):
    topic = f"{ROOT}/response/{action}"
    before = len(listener.on(topic))
    listener.publish(f"{ROOT}/request/{action}", json.dumps(request))
    daemon.until(lambda: len(listener.on(topic)) > before)
    answer = listener.json(topic)
    return answer["data"] if answer["status"] == "ok" else answer["error"]


def listed(daemon, listener):
    return ask(daemon, listener, "references")["references"]


def test_a_reference_moves_its_node_survives_a_kill_and_is_removed(broker, port, chatter, start, tmp_path):
    listener, text = broker.listen(), config(broker.port, port.path)
    daemon = start(text)
    daemon.until(lambda: placed(listener, THINGS, within_m=4))
    for request, error in (
        ({"x": 1, "y": 2}, "name the node"),
        ({"node": "nobody", "x": 1, "y": 2}, "no node has that id"),
        ({"node": "1", "x": 1, "y": 2}, "is an anchor"),
        ({"node": "5", "x": "1", "y": 2}, "as numbers"),
        ({"node": "5", "x": True, "y": 2}, "as numbers"),
        ({"node": "5", "latitude": 51, "longitude": 4}, "no latitude and longitude"),
        ({"node": "5", "x": 1, "y": 2, "floor": "attic"}, '"floor" must be left out'),
    ):
        assert error in ask(daemon, listener, "reference", **request)

    added = [ask(daemon, listener, "reference", node=int(node), x=x, y=y) for node, (x, y) in THINGS.items()]
    assert [(row["id"], row["node"], row["source"]) for row in added[:2]] == [
        (1, "5", "request"),
        (2, "6", "request"),
    ]
    daemon.until(lambda: placed(listener, THINGS, within_m=0.01))
    daemon.kill()

    path = tmp_path / "state" / "references-test.json"
    assert json.loads(path.read_text())["version"] == 1
    daemon = start(text)
    daemon.until(lambda: listener.on(f"{ROOT}/status").count("online") > 1)  # it has subscribed by then
    assert listed(daemon, listener) == added
    assert "say which" in ask(daemon, listener, "remove_reference")
    assert "no reference has that id" in ask(daemon, listener, "remove_reference", id=9)
    assert ask(daemon, listener, "remove_reference", id=1) == {"removed": 1}
    assert ask(daemon, listener, "remove_reference", node="006") == {"removed": 1}
    ask(daemon, listener, "forget", node="7")
    assert listed(daemon, listener) == added[3:]
    assert ask(daemon, listener, "remove_reference", all=True) == {"removed": 1}
    assert json.loads(path.read_text())["references"] == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_that_cannot_be_used_is_never_lost(broker, port, start, tmp_path, version):
    path, stored = tmp_path / "state" / "references-test.json", f'{{"version": {version}, "references": 7}}'
    path.parent.mkdir()
    path.write_text(stored)
    listener, daemon = broker.listen(), start(config(broker.port, port.path))
    if version == 1:
        daemon.until(lambda: warned(listener, "are damaged"))
        path = path.with_suffix(".damaged")
    else:
        assert daemon.process.wait(60) != 0
        assert daemon.logged("from a newer lorafix")
    assert path.read_text() == stored


def test_a_gps_tracker_improves_the_positions_of_sensors_without_gps(broker, start):
    random, listener = np.random.default_rng(0), broker.listen(f"{ROOT}/#")
    sensors = dict(enumerate(random.uniform(200, 1800, (12, 2)).tolist()))

    def send(number, xy, **more):
        """A hill costs each gateway up to 16 dB on one side of the town."""
        uplink = lorawan.uplink_at(number, xy, **more)
        losses_db = 8 + 8 * np.sin(np.arange(5) * 2.5 + xy[0] / 900 + xy[1] / 1300)
        heard = [
            each._replace(rssi_dbm=each.rssi_dbm - loss, snr_db=None)
            for each, loss in zip(uplink.receptions, losses_db, strict=True)
        ]
        listener.publish(*encode("chirpstack", uplink._replace(receptions=tuple(heard))))

    def error_m():
        rows = [listener.positions().get(lorawan.eui(number), {}) for number in sensors]
        if not all(row.get("latitude") for row in rows):
            return math.inf
        return np.mean(list(map(lorawan.error_m, rows, sensors.values())))

    daemon = start(
        f'[site]\nid = "test"\n[mqtt]\nport = {broker.port}\n[web]\nenabled = false\n'
        '[solver]\ninterval_s = 0.3\n[[radios]]\nkind = "chirpstack"\n'
    )
    daemon.until(
        lambda: any(radio["connected"] for radio in listener.json(f"{ROOT}/health").get("radios", []))
    )
    for number, xy in sensors.items():
        send(number, xy)
    daemon.until(lambda: error_m() < math.inf)
    before_m = error_m()
    for xy in random.uniform(100, 1900, (80, 2)).tolist():
        send(99, xy, fix=lorawan.degrees(xy))
    daemon.until(lambda: error_m() < before_m / 2)
    daemon.until(lambda: lorawan.error_m(listed(daemon, listener)[-1], xy) < 1)
    rows = listed(daemon, listener)
    assert {(row["node"], row["source"], row["links"]) for row in rows} == {(lorawan.eui(99), "gps", 5)}
