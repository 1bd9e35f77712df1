"""Targets for what comes from a file."""

import gzip
import json
import math
from dataclasses import astuple
from unittest import mock

import numpy as np

from lorafix import config as settings
from lorafix.daemon.node.state import BeaconState, StateError
from lorafix.daemon.references import file as reference_file
from lorafix.daemon.state import StateFile
from lorafix.errors import InputError
from lorafix.files import read_anchors, read_links, read_site
from lorafix.files.places import read_known_places
from lorafix.limits import MAX_COORDINATE_M
from lorafix.readings.reading import Reading
from lorafix.site.geodesy import Origin
from lorafix.site.geometry import area
from lorafix.site.ids import is_id
from lorafix.site.model import Floor, Site
from tests.fuzz.target import check_reading, saved, target

LONGEST_MESSAGE = 2_000
CONFIG = b"""
[site]
id = "home"
outline = [[0, 0], [30.5, 0], [30, 20]]
latitude = 47.1
longitude = 8.2
[mqtt]
host = "127.0.0.1"
username = "lorafix"
password = "secret"
[network]
key = "000102030405060708090a0b0c0d0e0f"
[air]
frequency_mhz = 868.1
spreading_factor = 7
antenna_gain_dbi = 2.0
[beacon]
interval_s = 60
slots = 20
[web]
allowed_hosts = ["pi.local"]
[[radios]]
kind = "rnode"
port = "/dev/ttyUSB0"
node = 1
beacon = true
[[radios]]
kind = "replay"
file = "links.csv"
[[nodes]]
id = 1
position = [0.5, 1e1]
[[zones]]
id = "hall"
polygon = [[0, 0], [3, 0], [3, 2]]
"""
SITE_IN_DEGREES = b"""
floors = [{id = 0}, {id = "first", elevation = 3.5, outline = [[52.1, 4.3], [52.101, 4.3], [52.1, 4.301]]}]
nodes = [{id = "a", latitude = 52.1, longitude = 4.3, floor = 0}, {id = "tag", floor = "first"}]
[[zones]]
id = "yard"
floor = 0
polygon = [{latitude = 52.1, longitude = 4.3}, [52.101, 4.3], [52.1, 4.301]]
"""
HOUSE = Site(floors=(Floor("ground"), Floor("first", elevation=3)), origin=Origin(52.1, 4.3))
READINGS = read_links({"time": [1.7e9], "tx": ["tag"], "rx": ["a"], "rssi": [-60]})
FIX = {"x": 1, "y": 2, "radius95": 1.5, "status": "located", "zone": "hall", "time": "2027-01-02T12:00:00Z"}
STATE = {
    "version": 1,
    "key_id": "ab",
    "counters": {"1": 5},
    "model": {"rssi_at_1m": -40.0, "exponent": 2.5, "sigma": 4.0},
    "nodes": {"1": {"timeout_s": 150, "idle_s": 3, "gain_db": 1.5, "last": FIX}},
}


def _or_refusal(read, path):
    """None for an InputError, whose message must name the file and be fit for a terminal."""
    try:
        return read(path)
    except InputError as error:
        message = str(error)
    assert message.startswith(str(path))
    assert message.replace("\n", "").isprintable()
    assert len(message) < LONGEST_MESSAGE
    return None


def _table(read, data):
    """The outcome, which must not depend on where the blocks of rows end, or on the fast way of splitting."""
    path = saved(data)
    outcome = _or_refusal(read, path)
    for name, value in ("BLOCK_ROWS", 1), ("_CsvReader._split", lambda *_: None):
        with mock.patch(f"lorafix.files.table.{name}", value):
            assert repr(_or_refusal(read, path)) == repr(outcome)
    return outcome


@target(
    b"time,tx,rx,rssi,snr,channel,tx_power\n0.5,a,b,-60.5,7,1,14\n1.5,b,'=c,-61,,2,\n",
    '\ufeffSurvey\r\nTime;TX;RX;RSSI (dBm)\r\n14.03.2026 15:30:05,5;1.0;2;"\u221260,5"\r\n;;;\r\n'.encode(),
    b"time\ttx\trx\trssi\n3/4/26 3:30 PM\ta\tb\t-60\n3/14/26 3:30 PM\tb\ta\t-60\n",
    b"time\ttx\trx\trssi\n0,250\ta\tb\t-60\n1,5\tb\ta\t-60\n",
    b"time tx rx rssi\ns - - dBm\n2026-03-14T10:00:01+01:00 a b -60\n20260314T090002Z b a -60\n",
)
def links(data):
    """An InputError that names the file, or readings within the limits."""
    if (readings := _table(read_links, data)) is None:
        return False
    for tx, rx, rssi_dbm in zip(readings.tx, readings.rx, readings.rssi_dbm, strict=True):
        check_reading(Reading(readings.nodes[tx], readings.nodes[rx], rssi_dbm))
    assert np.isfinite(readings.time_s).all()
    for column in readings.time_s, readings.snr_db, readings.channel, readings.tx_power_dbm:
        assert len(column) == len(readings)
        assert not np.isinf(column).any()
    return True


@target(
    b"node,x,y,z\na,0,1.5,2\nb,3,4\ntag,,,0.8\n",
    b"Node;X [m];Y [m]\n1.0;5.400.123,5;2\n2.0;1,234;0\n",
    b"node,lat,lon,floor\na,52.1,4.3,B1\nb,52.101,4.3,ground\nc,52.1,4.301,2nd\ntag,,,-1\n",
)
def anchors(data):
    """An InputError that names the file, or ids and coordinates within the limits."""
    if (site := _table(read_anchors, data)) is None:
        return False
    assert all(map(is_id, [*site.anchors, *site.heights]))
    assert (np.abs(np.hstack([0, *site.anchors.values(), *site.heights.values()])) <= MAX_COORDINATE_M).all()
    assert np.isfinite([floor.elevation for floor in site.floors]).all()
    return True


@target(b"x,y\n0,0\n4,0\n4,3\n0,3.5\n0,0\n", b"x_m;y_m\n0;0\n1,5;0\n1e3;2\n")
def outline(data):
    """An InputError that names the file, or a polygon with an area."""
    if (site := _table(lambda path: read_site({"a": (0, 0)}, path), data)) is None:
        return False
    assert 0 < area(np.array(site.outline)) < math.inf
    return True


@target(
    b"time,node,x,y,floor\n2026-03-14T10:00:00Z,tag,4,5.5,ground\n,lamp,1,2,First\n",
    b"node;lat;lon;floor;time\ntag;52,1;4,3;first;14.03.2026 15:30\n",
)
def references(data):
    """An InputError that names the file, or finite places on the site's floors."""
    if (places := _table(lambda path: read_known_places(path, "references", HOUSE, READINGS), data)) is None:
        return False
    assert all(is_id(each.node) and each.floor in (0, 1) for each in places)
    assert np.isfinite([(each.time or 0, each.x, each.y) for each in places]).all()
    return True


@target(gzip.compress(b"tx,rx,rssi\na,b,-60\n", mtime=0))
def packed_links(data):
    """An InputError that names the file, or readings."""
    return _or_refusal(read_links, saved(data, "input.csv.gz")) is not None


@target(SITE_IN_DEGREES, CONFIG)
def config(data):
    """An InputError that names the file, or settings."""
    return _or_refusal(settings.load, saved(data)) is not None


@target(json.dumps(STATE).encode())
def daemon_state(data):
    """A fresh start with a reason, an InputError for a newer format, or a state that can be saved again."""
    file = StateFile(saved(data))
    state, problem = _or_refusal(lambda _: file.load(), file.path) or (None, "newer")
    if problem:
        return False
    if calibration := state.calibration():
        assert np.isfinite([*astuple(calibration.model), *calibration.gains_db.values()]).all()
    saved(state.model_dump_json().encode())
    assert file.load() == (state, None)
    return True


@target(b'{"version":1,"counter":128,"silence_s":17.5}')
def node_state(data):
    """A StateError, or a counter and a silence that a node can use."""
    try:
        state = BeaconState.load(saved(data))
    except StateError:
        return False
    assert 0 <= state.counter < 1 << 32
    assert 0 <= state.silence_s < math.inf
    return True


@target(
    b'{"version": 1, "origin": {"latitude": 52.1, "longitude": 4.3}, "next_id": 2, '
    b'"peers": {"a": {"x": 0, "y": 0, "since_s": 5, "before": {"x": 1, "y": 1}}}, "references": [{"x": 1.5, '
    b'"y": 2, "id": 1, "time_s": 9, "node": "7", "source": "gps", "heard_by": {"a": -70}, "hears": {}}]}'
)
def stored_references(data):
    """A ValueError, an InputError for a newer format, or references that can be saved and read again."""
    try:
        stored = reference_file.load(saved(data))
    except (ValueError, InputError):
        return False
    assert reference_file.load(saved(stored.model_dump_json(exclude_none=True).encode())) == stored
    return True
