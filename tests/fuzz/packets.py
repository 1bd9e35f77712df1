"""Targets for what comes over the air or from the broker. Signing a fuzzed body takes it past the tag."""

import asyncio
import contextlib
import json
import math
import time
from types import SimpleNamespace

import numpy as np

from firmware_protocol import (
    MAX_COUNTER,
    Beacon,
    Envelope,
    Node,
    NodeConfig,
    ProtocolError,
    ReplayGuard,
    decode_beacon,
    decode_envelope,
    encode_beacon,
    encode_envelope,
)
from firmware_protocol.fields import signed
from lorafix.broker.topics import Topics
from lorafix.config.services import RecordSettings
from lorafix.daemon import requests
from lorafix.daemon.state import SavedState
from lorafix.errors import InputError
from lorafix.files import read_links
from lorafix.outputs.messages import Messages, SavedPosition
from lorafix.outputs.recorder import Recorder
from lorafix.readings.ingest import Ingest
from lorafix.readings.lorawan.events import SKIPPED, parse_event
from lorafix.readings.reading import Packet
from lorafix.readings.roster import Roster
from lorafix.site.ids import is_id, is_visible
from lorafix.site.model import Site
from lorafix.sources.forwarded import Forwarded
from lorafix.sources.lorawan.saved import read_events
from lorafix.system.problems import Problems
from tests.fuzz.target import CUT, KEY, check_packet, saved, target
from tests.support.lorawan import SERVERS, degrees, uplink_at
from tests.support.terminal import Collector, background
from tests.support.uplinks import encode

BEACON_TAG_BYTES, ENVELOPE_TAG_BYTES = 6, 16
BODIES = [
    encode_beacon(sample, KEY)[:-BEACON_TAG_BYTES]
    for sample in (
        Beacon(1, 5, 14, 30.0, 80, (2, 3), (-70, -90), (7.5, None), (4, 9)),
        Beacon(2, 6, 14, 30.0, None, (1, 700), (-71, -120), (7.5, -9), (5, 0), timebase=1),
        Beacon(1, 6, 10, 30.0, 79, (2,), (-72,), (7.0,), (6,), first=2, last=2, overflowed=True),
        Beacon(3, MAX_COUNTER, 14, 0.5, listens=False),
    )
]
ENVELOPE = encode_envelope(Envelope(signed(BODIES[0], KEY, BEACON_TAG_BYTES), "Küche", -80.25, 6.5), KEY)
TRAFFIC = CUT.join(b"\x21" + body for body in BODIES)
UPLINKS = [
    encode(server, uplink_at(1, (300, 400), unix_s=1.8e9, fix=degrees((9, 9))))[1] for server in SERVERS
]


def _raw_and_signed(decode, data, tag_bytes):
    for message in data, signed(data, KEY, tag_bytes):
        with contextlib.suppress(ProtocolError):
            return decode(message, KEY)
    return None


def _arrivals(data):
    """Times, receivers and signed packets. The first byte of each part gives the pause and the receiver."""
    now_s = 0.0
    for part in filter(None, data.split(CUT)):
        now_s += (part[0] >> 2) ** 3 / 100
        yield now_s, ("1", "2", "gateway", "shed")[part[0] & 3], signed(part[1:], KEY, BEACON_TAG_BYTES)


@target(*BODIES)
def beacon(data):
    """A ProtocolError, or a beacon that survives being encoded again."""
    if decoded := _raw_and_signed(decode_beacon, data, BEACON_TAG_BYTES):
        assert decode_beacon(encode_beacon(decoded, KEY), KEY) == decoded
    return bool(decoded)


@target(ENVELOPE[:-ENVELOPE_TAG_BYTES])
def envelope(data):
    """A ProtocolError, or an envelope that survives being encoded again."""
    if decoded := _raw_and_signed(decode_envelope, data, ENVELOPE_TAG_BYTES):
        assert decode_envelope(encode_envelope(decoded, KEY), KEY) == decoded
    return bool(decoded)


@target(ENVELOPE[:-ENVELOPE_TAG_BYTES])
def forwarded(data):
    """The `mqtt` radio counts a signed message as rejected, or hands on a packet within the limits."""
    handlers, sink = [], Collector()
    status = SimpleNamespace(connected=True, problem=None, reconnects=0)
    broker = SimpleNamespace(subscribe=lambda _, handler: handlers.append(handler), status=status)

    async def receive():
        async with background(Forwarded(broker, Topics("home"), KEY).run(sink)):
            await asyncio.sleep(0)
            handlers[0](SimpleNamespace(payload=signed(data, KEY, ENVELOPE_TAG_BYTES), retained=False))

    asyncio.run(receive())
    assert len(sink.packets) + sink.rejections.total() == 1
    for packet in sink.packets:
        check_packet(packet)
    return bool(sink.packets)


@target(TRAFFIC)
def ingest(data):
    """Authentic packets never raise, date a reading in the future, or spoil the state or a recording."""
    guard, recorder, now_s, count = (
        ReplayGuard({2: 3}),
        Recorder(saved(b"", "recording.csv"), RecordSettings(), Problems(time.monotonic)),
        0.0,
        0,
    )

    own = 0

    def record(time_s, reading):
        assert -math.inf < time_s <= now_s
        recorder.add(reading._replace(time_s=1.8e9 + time_s))

    sink = Ingest(Roster(), KEY, guard, lambda: now_s, record)
    for now_s, receiver, packet in _arrivals(data):  # noqa: B007 - the clock reads now_s
        sink.packet(Packet(packet, receiver, -80.0, 5.0))
        count += 1
        own += receiver.isdecimal()  # it may be the receiver's own beacon, which is not counted
    batch = sink.take()
    assert sink.frames.total() + own >= count
    assert np.isfinite(batch.level_dbm).all()
    assert (batch.tx != batch.rx).all()
    SavedState(counters=guard.export())
    recorder.flush()
    return recorder.path.read_bytes().count(b"\n") > 1 and len(read_links(recorder.path).tx) > 0


@target(TRAFFIC)
def node(data):
    """Hearing raises only ProtocolError, and the node goes on making valid beacons at a lawful pace."""
    heard = False
    for slots in 0, 20:
        config, sent_s = NodeConfig(9, KEY, slots=slots, table_size=3), -math.inf
        listener = Node(config, counter=0, reserve=lambda _: None, now_s=0.0)
        for now_s, _, packet in _arrivals(data):
            with contextlib.suppress(ProtocolError):
                listener.hear(packet, -80.0, 5.0, now_s)
                heard = True
            if own := listener.beacon(now_s):
                assert decode_beacon(own, KEY).node == config.node
                assert len(own) <= config.largest_bytes
                assert now_s >= sent_s - 0.001
                sent_s = now_s + config.profile.airtime_s(len(own)) / config.profile.sub_band().duty_cycle
            assert listener.due_s < now_s + 3 * config.interval_s
    return heard


@target(b"", b'{"node": "7", "transaction": 12}')
def request(data):
    """An InputError, or plain values that an answer can carry."""
    try:
        parsed = requests.parse(data)
    except InputError:
        return False
    assert {type(value) for value in parsed.values()} <= {str, int, float, bool, type(None)}
    return json.loads(json.dumps(parsed, allow_nan=False)).keys() == parsed.keys()


@target(
    b'{"x": 1, "y": 2.5, "radius95": 1.5, "status": "located", "floor": "b", "zone": "hall", '
    b'"zone_probability": 0.9, "battery_percent": 80, "time": "2027-01-02T12:00:00.000Z"}'
)
def retained_position(data):
    """A ValueError, or a position that can be published and saved again."""
    try:
        node = SavedPosition.model_validate_json(data).state("7")
    except ValueError:
        return False
    json.dumps(Messages(Site()).position(node), allow_nan=False)
    return bool(SavedPosition.of(node).model_dump_json())


@target(*UPLINKS)
def uplink(data):
    """A known reason, or an uplink whose readings, names and anchors are fit to publish."""
    if isinstance(parsed := parse_event(data), str):
        assert parsed in SKIPPED
        return False
    roster = Roster()
    sink = Ingest(roster, KEY, ReplayGuard(), lambda: 0.0)
    sink.uplink(parsed)
    readings = sink.take()
    assert np.isfinite(readings.level_dbm).all()
    assert (readings.tx != readings.rx).all()
    assert all(is_id(node.id) and is_visible(node.name or "") for node in roster)
    assert np.isfinite(list(sink.gateways.added_to(Site()).anchors.values())).all()
    return True


@target(b"\n".join(UPLINKS))
def saved_events(data):
    """An InputError, or finite readings and references."""
    try:
        events = read_events(saved(data, "events.ndjson"))
    except InputError:
        return False
    assert np.isfinite([events.readings.level_dbm, events.readings.time_s]).all()
    assert np.isfinite([(each.x, each.y) for each in events.references]).all()
    return True
