"""Uplink events as the servers really write them."""

import json
import math

import pytest

from lorafix.limits import MAX_UPLINK_BYTES
from lorafix.readings.lorawan.events import SKIPPED, parse_event
from lorafix.readings.lorawan.gps import FreshFixes, find_fix
from lorafix.readings.reading import Reception, Uplink
from tests.support.lorawan import SERVERS, check_against_schema, degrees, uplink_at
from tests.support.uplinks import encode

A, B = "ac1f09fffe000001", "ac1f09fffe000002"
PLACE = {"latitude": 50.8, "longitude": 12.9}


def chirpstack(*receptions, **more):
    event = {"deviceInfo": {"devEui": "a8610a3400000001"}, "data": "c2VjcmV0", "rxInfo": receptions, **more}
    check_against_schema(message := json.dumps(event))
    return parse_event(message.encode(), "chirpstack")


def things_stack(*receptions, ids=None, **more):
    ids = ids or {"device_id": "dev1", "dev_eui": "0004A30B001C0530"}
    event = {"end_device_ids": ids, "uplink_message": {"rx_metadata": receptions}, **more}
    return parse_event(json.dumps(event).encode(), "things-stack")


@pytest.mark.parametrize("server", SERVERS)
def test_an_uplink_survives_each_servers_format(server):
    sent = uplink_at(7, (300, 400), unix_s=1.7e9 + 0.25, channel=867_300, fix=degrees((310, 390)))
    message = encode(server, sent)[1]
    if server == "chirpstack":
        assert len(check_against_schema(message).rx_info) == 5
    parsed = parse_event(message, server)
    assert parsed._replace(receptions=()) == sent._replace(receptions=())
    for ours, theirs in zip(sent.receptions, parsed.receptions, strict=True):
        assert theirs == ours._replace(rssi_dbm=pytest.approx(ours.rssi_dbm, abs=0.51))
    assert parse_event(message, SERVERS[server == SERVERS[0]]) == "not_an_uplink"


@pytest.mark.parametrize(
    ("entry", "more", "level_dbm"),
    [
        ({"rssi": -115, "snr": -15}, {}, -130.14),
        ({"rssi": -60, "snr": 12}, {}, -60.27),
        ({"rssi": -115}, {}, -118.01),  # a zero is left out
        ({"rssi": -115, "snr": "NaN"}, {}, -115),
        ({"rssi": -115, "snr": None}, {}, -115),
        ({"rssi": -90}, {"txInfo": {"modulation": {"fsk": {"datarate": 50_000}}}}, -90),
    ],
)
def test_the_signal_is_recovered_from_under_the_noise(entry, more, level_dbm):
    assert chirpstack({"gatewayId": A, **entry}, **more).receptions[0].rssi_dbm == level_dbm


def test_a_repeated_gateway_counts_once_and_an_empty_location_is_none():
    uplink = chirpstack(
        {"gatewayId": A, "rssi": -90, "snr": 20, "location": PLACE},
        {"gatewayId": B, "rssi": -70, "snr": 20, "location": {}},
        {"gatewayId": A, "rssi": -80, "snr": 20, "antenna": 1},
        {"gatewayId": "ac1f09fffe000003", "location": PLACE},  # with no RSSI
    )
    assert uplink.receptions == (Reception(A, -80.04, 20, None, (50.8, 12.9)), Reception(B, -70.04, 20))


def test_what_a_relay_measured_is_not_credited_to_others():
    meshed = {"gatewayId": A, "rssi": -90, "location": PLACE, "metadata": {"relay_id": "0102abcd"}}
    assert chirpstack(meshed).receptions == (Reception("0102abcd", -93.01, 0),)
    assert chirpstack({"gatewayId": A, "rssi": -90}, relayRxInfo={"devEui": B, "rssi": -70}) == "relayed"


def test_packet_broker_gateways_are_told_apart_and_anonymous_ones_skipped():
    def forwarded(**ids):
        return {"gateway_ids": {"gateway_id": "packetbroker"}, "packet_broker": ids, "rssi": -100}

    uplink = things_stack(
        forwarded(forwarder_gateway_eui=A.upper(), forwarder_gateway_id="roof"),
        forwarded(forwarder_gateway_id="tower"),
        forwarded(forwarder_net_id="000013"),
        forwarded(),
        {"gateway_ids": {"gateway_id": "own", "eui": B.upper()}, "channel_rssi": -110, "signal_rssi": -121.5},
    )
    assert (uplink.device, uplink.name) == ("0004a30b001c0530", "dev1")
    found = [(each.gateway, each.name, each.rssi_dbm) for each in uplink.receptions]
    assert found == [(A, "roof", -103.01), ("tower", "tower", -103.01), (B, "own", -121.5)]


def test_a_device_without_an_eui_and_a_simulated_uplink():
    heard = {"gateway_ids": {"gateway_id": "own"}, "rssi": -80}
    assert things_stack(heard, ids={"device_id": "abp"}).device == "abp"
    assert things_stack(heard, simulated=True) == "simulated"


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "not_json"),
        (b"\x0a\x24\xff", "not_json"),
        (b"[" * 100_000, "not_json"),
        (b" " * (MAX_UPLINK_BYTES + 1), "message_too_long"),
        (b"[1]", "not_an_uplink"),
        (b'{"deviceInfo": {"devEui": "01"}, "devAddr": "00"}', "not_an_uplink"),
        (b'{"deviceInfo": 5, "rxInfo": []}', "bad_id"),
        (b'{"deviceInfo": {"devEui": "\\ud800"}, "rxInfo": []}', "bad_id"),
        (b'{"deviceInfo": {"devEui": "01"}, "rxInfo": [{"gatewayId": "01", "rssi": -80}]}', "bad_id"),
        (
            b'{"deviceInfo": {"devEui": "01"}, "rxInfo": [1, {"gatewayId": "02", "rssi": NaN}]}',
            "no_reception",
        ),
        (b'{"uplink_message": null, "end_device_ids": {"device_id": "a"}}', "no_reception"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_malformed_message_has_a_reason(message, reason):
    assert parse_event(message) == reason
    assert reason in SKIPPED


@pytest.mark.parametrize(
    "decoded",
    [
        {"latitude": 50.8, "longitude": 12.9, "hdop": 1.2, "sats": 7},
        {"Latitude": "50.8", "Longitude": "12.9°"},
        {"lat": 50.8, "lng": 12.9, "gnss_fix": True},
        {"gps_lat": 50.8, "gps_long": 12.9},
        {"latitudeDeg": 50.8, "longitudeDeg": 12.9, "fixFailed": False},
        {"gps_1": {**PLACE, "altitude": 300}, "temperature_2": 20},
        {"gpsLocation": {"1": PLACE}},
        {
            "messages": [
                [
                    {"type": "Longitude", "measurementValue": 12.9},
                    {"type": "Latitude", "measurementValue": 50.8},
                ]
            ]
        },
    ],
)
def test_a_trackers_position_is_found_however_it_is_spelled(decoded):
    assert find_fix(decoded) == (50.8, 12.9)


@pytest.mark.parametrize(
    "decoded",
    [
        None,
        {"temperature": 21, "latency": 5, "longest": 9},
        {"latitude": 50.8},
        {"latitude": 0, "longitude": 0},
        {"latitude": -0.000001, "longitude": -0.000001},
        {"latitude": -90, "longitude": -180},
        {"latitude": 508_000_000, "longitude": 129_000_000},
        {"latitude": math.nan, "longitude": 12.9},
        {"latitude": True, "longitude": True},
        {**PLACE, "fixFailed": True},
        {**PLACE, "gps_valid": 0},
        {"fix": "no fix", "position": PLACE},
        {**PLACE, "sats": 0},
        {**PLACE, "hdop": 25.5},
        {**PLACE, "accuracy": 512},
        {"log": [PLACE, {"latitude": 50.9, "longitude": 12.9}]},
    ],
)
def test_no_fix_is_no_position(decoded):
    assert find_fix(decoded) is None


def test_a_repeated_fix_is_stale():
    fresh, places = FreshFixes(), [(50.8, 12.9), (50.8, 12.9), None, (50.8, 12.9), (50.9, 12.9)]
    kept = [fresh.of(Uplink("a", (), fix=place)) for place in places]
    assert kept == [(50.8, 12.9), None, None, None, (50.9, 12.9)]
