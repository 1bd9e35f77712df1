import ast
import random
import sys
from pathlib import Path

import pytest

import firmware_protocol
from firmware_protocol import Beacon, ProtocolError, beacon_bytes, decode_beacon, encode_beacon
from tests.firmware_protocol.samples import KEY, beacon_from, damaged, named, random_beacon, signed

PLAIN = Beacon(7, 1, 14, 30.0)


def hearing(*ids):
    return PLAIN._replace(
        neighbours=ids, rssi_dbm=(-70,) * len(ids), snr_db=(5.0,) * len(ids), heard_counters=(0,) * len(ids)
    )


@pytest.mark.parametrize(**named("beacons"))
def test_vectors(vector):
    beacon = beacon_from(vector["fields"])
    assert encode_beacon(beacon, KEY).hex() == vector["hex"]
    assert decode_beacon(bytes.fromhex(vector["hex"]), KEY) == beacon


@pytest.mark.parametrize(**named("bad_beacons"))
def test_bad_vectors(vector):
    with pytest.raises(ProtocolError) as refusal:
        decode_beacon(bytes.fromhex(vector["hex"]), KEY)
    assert refusal.value.reason == vector["reason"]


def test_layout_is_as_specified():
    beacon = Beacon(0x0102, 0x03040506, -1, 30.0, 50, (5, 8), (-61, -120), (2.5, None), (9, 10), 3, 9)
    body = bytes.fromhex("20 0201 06050403 ff 32 b84b 0300 0900  0500 03  3d 78  0a 80  09 0a")
    assert encode_beacon(beacon, KEY) == signed(body)


def test_random_beacons_round_trip_with_bit_0_clear():
    rng = random.Random(0)
    for _ in range(1000):
        packet = encode_beacon(beacon := random_beacon(rng), KEY)
        assert decode_beacon(packet, KEY) == beacon
        assert not packet[0] & 1


def test_twenty_neighbours_take_102_bytes_or_121_with_ids_far_apart():
    assert len(encode_beacon(hearing(*range(1000, 6100, 255)), KEY)) == beacon_bytes(20) == 102
    assert len(encode_beacon(hearing(*range(1000, 6100, 256)), KEY)) == beacon_bytes(20, wide=True) == 121


def test_no_bit_can_be_flipped():
    packet = encode_beacon(hearing(1, 2), KEY)
    for bit in range(8 * len(packet)):
        with pytest.raises(ProtocolError, match=r"bad_tag|bad_version"):
            decode_beacon((int.from_bytes(packet) ^ 1 << bit).to_bytes(len(packet)), KEY)


def test_faulty_firmware_gives_a_sound_beacon_or_a_protocol_error():
    rng = random.Random(1)
    reasons = set()
    for _ in range(3000):
        packet = signed(damaged(rng, encode_beacon(random_beacon(rng), KEY)[:-6]))
        try:
            beacon = decode_beacon(packet, KEY)
        except ProtocolError as error:
            reasons.add(error.reason)
        else:
            assert decode_beacon(encode_beacon(beacon, KEY), KEY) == beacon
    assert reasons == {"bad_length", "bad_version", "malformed"}


def test_measurements_are_rounded_and_the_interval_rounded_up():
    beacon = hearing(1, 2, 3)._replace(rssi_dbm=(-70.5, 4, -300), snr_db=(1.1, 99, -99), interval_s=200.1)
    decoded = decode_beacon(encode_beacon(beacon, KEY), KEY)
    assert (decoded.rssi_dbm, decoded.snr_db, decoded.interval_s) == ((-70, 0, -255), (1, 31.75, -31.75), 201)


@pytest.mark.parametrize(
    ("beacon", "message"),
    [
        (hearing(2, 1), "ascending"),
        (hearing(7), "other nodes"),
        (hearing(65_535, 65_536), "16-bit"),
        (hearing(*range(10, 69)), "do not fit"),
        (hearing(1)._replace(snr_db=()), "each neighbour"),
        (PLAIN._replace(node=65_536), "out of range"),
        (PLAIN._replace(counter=0xFFFF_FFFF), "counter"),
        (PLAIN._replace(battery_percent=101), "percent"),
        (PLAIN._replace(interval_s=0), "interval"),
        (PLAIN._replace(interval_s=float("nan")), "interval"),
    ],
)
def test_what_cannot_be_sent_is_a_value_error(beacon, message):
    with pytest.raises(ValueError, match=message):
        encode_beacon(beacon, KEY)


def test_not_heard_differs_from_not_reported():
    def covered(**fields):
        return [node for node in (0, 3, 4, 7, 9, 10, 65_535) if PLAIN._replace(**fields).covers(node)]

    assert covered() == [0, 3, 4, 9, 10, 65_535]
    assert covered(first=4, last=9) == [4, 9]
    assert covered(first=10, last=3) == [0, 3, 10, 65_535]
    assert covered(listens=False) == covered(overflowed=True) == []


def test_the_package_imports_only_cobs_and_a_standard_library_without_io():
    imported = set()
    for path in Path(firmware_protocol.__file__).parent.glob("*.py"):
        for statement in ast.walk(ast.parse(path.read_text())):
            if isinstance(statement, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom):
                imported.add(statement.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"cobs", "firmware_protocol"}
    assert not imported & {"asyncio", "datetime", "io", "os", "pathlib", "random", "socket", "sys", "time"}
