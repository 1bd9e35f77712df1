"""Uplink events of ChirpStack v4 and The Things Stack v3, from their JSON.

Both servers write protocol buffers as JSON, which leaves out a field whose value is zero or empty.
"""

import json
import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from firmware_protocol import signal_dbm
from lorafix.limits import MAX_UPLINK_BYTES
from lorafix.readings.lorawan.gps import find_fix
from lorafix.readings.reading import Coordinates, Reception, Uplink, is_measurement, measurable
from lorafix.site.ids import is_id, is_visible, normal_id

ServerKind = Literal["chirpstack", "things-stack"]
Json = dict[str, Any]

MAX_NAME_CHARS = 128
HIGHEST_FREQUENCY_HZ = 3e9
SKIPPED = {  # every reason that a message gives no uplink
    "not_json": "not JSON",
    "not_an_uplink": "not an uplink event",
    "message_too_long": "too long",
    "bad_id": "the device has no usable id",
    "no_reception": "no gateway with an id and an RSSI",
    "relayed": "sent through a relay",
    "simulated": "simulated in the server's console",
}


def parse_event(message: bytes, server: ServerKind | None = None) -> Uplink | str:
    """The uplink, or the reason why the message gives none. Without `server`, it may be from either."""
    if len(message) > MAX_UPLINK_BYTES:
        return "message_too_long"
    try:
        event = json.loads(message)
    except (ValueError, RecursionError):
        return "not_json"
    return uplink_of(event, server)


def uplink_of(event: object, server: ServerKind | None = None) -> Uplink | str:
    """As `parse_event`, of JSON that has been decoded."""
    if not isinstance(event, dict):
        return "not_an_uplink"
    event = _table(event, "result") or event  # as The Things Stack's storage integration wraps it
    if event.get("name") == "as.up.data.forward":  # and its console, where other events repeat the uplink
        event = _table(event, "data")
    if "deviceInfo" in event and "rxInfo" in event and server != "things-stack":
        if event.get("relayRxInfo"):  # the gateways measured the relay, not the device
            return "relayed"
        uplink = _from_chirpstack(event)
    elif "uplink_message" in event and server != "chirpstack":
        if event.get("simulated"):
            return "simulated"
        uplink = _from_things_stack(event)
    else:
        return "not_an_uplink"
    if not uplink.device or any(each.gateway == uplink.device for each in uplink.receptions):
        return "bad_id"
    return uplink if uplink.receptions else "no_reception"


def _from_chirpstack(event: Json) -> Uplink:
    device, sent = _table(event, "deviceInfo"), _table(event, "txInfo")
    return Uplink(
        _eui(device.get("devEui")),
        _receptions(event["rxInfo"], _chirpstack_reception, _has_snr(_table(sent, "modulation"))),
        _name(device.get("deviceName")),
        _unix_time(event.get("time")),
        _channel(sent.get("frequency")),
        find_fix(event.get("object")),
    )


def _chirpstack_reception(entry: Json, has_snr: bool) -> Reception:
    notes = _table(entry, "metadata")
    if relay := _id(notes.get("relay_id")):  # Gateway Mesh: the level is the relay gateway's, the rest is not
        return _reception(relay.lower(), entry.get("rssi"), entry, has_snr)._replace(location=None)
    gateway = _eui(entry.get("gatewayId"))
    return _reception(gateway, entry.get("rssi"), entry, has_snr, notes.get("gateway_name"))


def _from_things_stack(event: Json) -> Uplink:
    device, uplink = _table(event, "end_device_ids"), _table(event, "uplink_message")
    sent = _table(uplink, "settings")
    return Uplink(
        _eui(device.get("dev_eui")) or _id(device.get("device_id")),  # ABP needs no DevEUI
        _receptions(uplink.get("rx_metadata"), _things_stack_reception, _has_snr(_table(sent, "data_rate"))),
        _name(device.get("device_id")),
        _unix_time(uplink.get("received_at")) or _unix_time(event.get("received_at")),
        _channel(sent.get("frequency")),
        find_fix(uplink.get("decoded_payload")),
    )


def _things_stack_reception(entry: Json, has_snr: bool) -> Reception:
    ids, forwarder = _table(entry, "gateway_ids"), _table(entry, "packet_broker")
    eui, name = ids.get("eui"), ids.get("gateway_id")
    if forwarder or name == "packetbroker":  # the id that all gateways of other networks share
        eui, name = forwarder.get("forwarder_gateway_eui"), forwarder.get("forwarder_gateway_id")
    gateway = "" if "relay" in entry else _eui(eui) or _id(name)
    reception = _reception(gateway, entry.get("rssi", entry.get("channel_rssi")), entry, has_snr, name)
    alone_dbm = _number(entry.get("signal_rssi"))
    return reception._replace(rssi_dbm=alone_dbm) if alone_dbm < 0 else reception


def _reception(gateway: str, rssi: object, entry: Json, has_snr: bool, name: object = None) -> Reception:
    """A gateway's RSSI includes the noise, which is most of it for a weak LoRa signal."""
    rssi_dbm, stated_db = _number(rssi), _number(entry.get("snr", 0))
    snr_db = stated_db if has_snr and math.isfinite(stated_db) else None
    if not (is_measurement(rssi_dbm) and measurable(rssi_dbm, snr_db)):
        rssi_dbm = math.nan
    elif snr_db is not None:
        rssi_dbm = round(signal_dbm(rssi_dbm, snr_db), 2)
    return Reception(gateway, rssi_dbm, snr_db, _name(name), _location(_table(entry, "location")))


def _receptions(
    entries: object, parse: Callable[[Json, bool], Reception], has_snr: bool
) -> tuple[Reception, ...]:
    """A gateway is listed once for each antenna and demodulator that heard the packet; its best counts."""
    best: dict[str, Reception] = {}
    for entry in entries if isinstance(entries, list) else ():
        reception = parse(entry, has_snr) if isinstance(entry, dict) else None
        if reception and reception.gateway and measurable(reception.rssi_dbm, reception.snr_db):
            known = best.setdefault(reception.gateway, reception)
            if known is not reception:
                stronger = max(known, reception, key=lambda each: each.rssi_dbm)
                best[reception.gateway] = stronger._replace(location=known.location or reception.location)
    return tuple(best.values())


def _has_snr(modulation: Json) -> bool:
    """With FSK and LR-FHSS, a missing SNR was not measured. With LoRa it is 0 dB."""
    return not modulation or "lora" in modulation


def _table(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float:
    """NaN for anything else. The servers write 64-bit numbers as text."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _id(value: object) -> str:
    """Empty if it is none."""
    return text if isinstance(value, str) and is_id(text := normal_id(value)) else ""


def _eui(value: object) -> str:
    text = _id(value)
    return text.lower() if text.strip("0") else ""  # all zeros stand for none


def _name(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    name = " ".join(value[:MAX_NAME_CHARS].split())
    return name if name and is_visible(name) else None


def _location(location: Json) -> Coordinates | None:
    """One that was never set is empty, or 0, 0."""
    latitude, longitude = _number(location.get("latitude", 0)), _number(location.get("longitude", 0))
    known = abs(latitude) < 90 and abs(longitude) <= 180 and (latitude or longitude)
    return Coordinates(latitude, longitude) if known else None


def _channel(frequency: object) -> int:
    frequency_hz = _number(frequency)
    return round(frequency_hz / 1000) if 0 < frequency_hz < HIGHEST_FREQUENCY_HZ else 0


def _unix_time(value: Any) -> float | None:
    try:
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (TypeError, ValueError):
        return None
