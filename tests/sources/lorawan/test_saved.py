"""The file commands on saved events."""

import gzip
import json

import pytest

import lorafix
from lorafix.errors import InputError
from lorafix.limits import MAX_NODES
from lorafix.sources.lorawan.event_file import holds_events
from lorafix.sources.lorawan.saved import read_events
from tests.support.lorawan import GATEWAYS, SERVERS, degrees, error_m, eui, uplink_at
from tests.support.uplinks import encode

PLACES = {n: (250 + 370 * (n % 5), 300 + 430 * (n // 5)) for n in range(20)}
FORWARD = "as.up.data.forward"


def events(server="chirpstack", **more):
    uplinks = (uplink_at(n, xy, 14 - 2 * (n % 8), unix_s=1.8e9 + n, **more) for n, xy in PLACES.items())
    return [encode(server, uplink) for uplink in uplinks]


def exported(items):
    return json.dumps(list(items), indent=2).encode()


@pytest.fixture
def saved(tmp_path):
    def save(lines, name="events.ndjson"):
        (tmp_path / name).write_bytes(b"\n".join(lines) if isinstance(lines, list) else lines)
        return tmp_path / name

    return save


@pytest.mark.parametrize("server", SERVERS)
def test_events_alone_give_latitudes_and_longitudes(server, saved):
    result = lorafix.locate(saved([message for _, message in events(server)]))
    rows = {row.node: {"latitude": row.latitude, "longitude": row.longitude} for row in result.positions}
    assert all(error_m(rows[eui(n)], xy) < 300 for n, xy in PLACES.items())


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("windows.json", lambda pairs: b"\xef\xbb\xbf\r\n" + b"\r\n\r\n".join(m for _, m in pairs)),
        ("mosquitto_sub-v.log", lambda pairs: [f"{topic} ".encode() + m for topic, m in pairs]),
        ("storage.json", lambda pairs: [b'{"result": %b}' % m for _, m in pairs]),
        ("powershell.json", lambda pairs: b"\r\n".join(m for _, m in pairs).decode().encode("utf-16")),
        ("mac.json", lambda pairs: b"\r".join(m for _, m in pairs)),
        ("list.json", lambda pairs: b"[%b]" % (b"," + b" " * 90_000).join(m for _, m in pairs)),
        ("jq.json", lambda pairs: [json.dumps(json.loads(m), indent=2).encode() for _, m in pairs]),
        ("console.json", lambda pairs: exported({"name": FORWARD, "data": json.loads(m)} for _, m in pairs)),
        ("packed.ndjson.gz", lambda pairs: gzip.compress(b"\n".join(m for _, m in pairs))),
    ],
)
def test_each_way_of_saving_gives_the_same(name, form, saved):
    plain = read_events(saved([message for _, message in events("things-stack")]))
    path = saved(form(events("things-stack")), name)
    assert holds_events(path)
    other = read_events(path)
    assert (other.site, other.warnings) == (plain.site, [])
    assert other.readings.level_dbm.tolist() == plain.readings.level_dbm.tolist()


def test_bad_lines_are_counted_and_never_quoted(saved):
    lines = [message for _, message in events()]
    found = read_events(saved([*lines[:3], b'{"data": "secret"}', *lines[3:], b'{"data": "secret']))
    assert len(found.readings) == 100
    assert found.warnings == [
        "1 event was skipped, from line 4: not an uplink event.",
        "1 event was skipped, from line 22: not JSON.",
    ]


def test_gps_fixes_become_references(saved):
    found = read_events(saved([message for _, message in events(fix=degrees((500, 600)))]))
    first = found.references[0]
    assert (len(found.references), first.node, first.time) == (20, eui(0), 1.8e9)
    assert found.site.origin.to_degrees((first.x, first.y)) == pytest.approx(degrees((500, 600)), abs=1e-6)


def test_gateways_without_a_location_need_one_from_the_user(saved):
    lines = [json.loads(message) for _, message in events()]
    for entry in (entry for event in lines for entry in event["rxInfo"][2:]):
        entry["location"] = {}
    path = saved([json.dumps(event).encode() for event in lines])
    with pytest.raises(InputError, match="2 gateways have a location"):
        lorafix.locate(path)
    gateway, xy = list(GATEWAYS.items())[2]
    anchors = saved(
        "node,latitude,longitude\n{},{},{}".format(gateway.upper(), *degrees(xy)).encode(), "a.csv"
    )
    assert sum(row.status == "anchor" for row in lorafix.locate(path, anchors=anchors).positions) == 3


def test_a_list_that_is_cut_short_names_the_line(saved):
    text = exported(json.loads(message) for _, message in events())[:-50]
    line = text[: text.rindex(b"\n  {")].count(b"\n") + 2
    with pytest.raises(InputError, match=f"line {line}: the event that starts here is cut short"):
        lorafix.locate(saved(text))


def test_more_devices_than_the_limit_are_refused(saved):
    message = events()[0][1]
    lines = [message.replace(eui(0).encode(), eui(n).encode()) for n in range(MAX_NODES)]
    with pytest.raises(
        InputError, match=f"line {MAX_NODES - len(GATEWAYS) + 1}: more than the limit of 6,000"
    ):
        read_events(saved(lines))


def test_events_without_a_time_are_left_out_among_timed_ones(saved):
    lines = [json.loads(message) for _, message in events()]
    del lines[3]["time"]
    found = read_events(saved([json.dumps(event).encode() for event in lines]))
    assert (len(found.readings), found.readings.dated) == (95, True)
    assert found.warnings == ["5 readings were left out, since their events have no time."]
