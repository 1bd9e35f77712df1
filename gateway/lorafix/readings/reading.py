"""What a source delivers. A node's process loads this, so it must not need NumPy."""

import re
from typing import Any, NamedTuple

from lorafix.limits import RSSI_RANGE_DBM

MAX_SNR_DB = 100.0  # either way
MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d[.:]\d{3} -?> ", re.MULTILINE)  # of Arduino's serial monitor


def measurable(rssi_dbm: float, snr_db: float | None) -> bool:
    """Whether a radio could have measured this; if not, it is rejected as `out_of_range`."""
    return RSSI_RANGE_DBM[0] <= rssi_dbm <= RSSI_RANGE_DBM[1] and abs(snr_db or 0.0) <= MAX_SNR_DB


def is_measurement(rssi_dbm: Any) -> Any:
    """Of a number or an array. Firmware and spreadsheets write 0 or -200 where nothing was measured."""
    return (rssi_dbm != 0) & (rssi_dbm > RSSI_RANGE_DBM[0])


class Packet(NamedTuple):
    """Bytes from the air, not yet authenticated."""

    payload: bytes
    receiver: str  # the node id of the radio that heard it
    rssi_dbm: float  # the signal alone, without noise, whatever the device reports
    snr_db: float | None


class Reading(NamedTuple):
    """One measurement of one link."""

    tx: str
    rx: str
    rssi_dbm: float  # the signal alone, without noise, where the source can tell them apart
    snr_db: float | None = None
    tx_power_dbm: float | None = None
    channel: int = 0
    time_s: float | None = None  # when it was measured, on the pipeline's clock; None for now
    adaptive_power: bool = False  # its sender changes power from packet to packet without saying so (ADR)


class Coordinates(NamedTuple):
    latitude: float
    longitude: float


class Reception(NamedTuple):
    """One gateway's measurement of an uplink."""

    gateway: str
    rssi_dbm: float  # the signal alone, without noise
    snr_db: float | None = None
    name: str | None = None
    location: Coordinates | None = None  # as the server states it, which may be wrong


class Uplink(NamedTuple):
    """One LoRaWAN packet that a network server has authenticated. It holds no payload and no key."""

    device: str
    receptions: tuple[Reception, ...]  # one for each gateway
    name: str | None = None
    unix_s: float | None = None  # when it was received, by the server's account
    channel: int = 0  # the frequency in kHz
    fix: Coordinates | None = None  # where the device's own GPS says that it is
