"""The radio for a `[[radios]]` table that names a serial port. Only the driver in use is imported."""

from pkgutil import resolve_name
from typing import overload

from gateway.radios.transceiver import Transceiver
from gateway.radios.wired import WiredRadio
from gateway.settings.radios import Air, PacketRadio, TextRadio

DRIVERS = {
    "text": "gateway.radios.text:TextLines",
    "framed": "gateway.radios.framed:FramedBridge",
    "rak3172": "gateway.radios.modems.rak3172:Rak3172",
    "rnode": "gateway.radios.modems.rnode:RNode",
    "wio-e5": "gateway.radios.modems.wio_e5:WioE5",
    "rn2483": "gateway.radios.modems.rn2483:Rn2483",
}


@overload
def create(config: PacketRadio, air: Air, key: bytes | None = None) -> Transceiver: ...
@overload
def create(config: TextRadio, air: Air, key: bytes | None = None) -> WiredRadio: ...


def create(config: TextRadio | PacketRadio, air: Air, key: bytes | None = None) -> WiredRadio:
    """Give the site's `key`: without it, beacons between an RNode and any other kind are one byte off."""
    driver = resolve_name(DRIVERS[config.kind])
    radio: WiredRadio = driver(config) if isinstance(config, TextRadio) else driver(config, air, key)
    return radio
