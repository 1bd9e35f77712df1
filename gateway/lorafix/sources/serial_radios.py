"""The radio for a `[[radios]]` table that names a serial port. Only the driver in use is imported."""

from pkgutil import resolve_name
from typing import Any, overload

from lorafix.config.radios import Air, PacketRadio, TextRadio
from lorafix.sources.modems.modem import Modem
from lorafix.sources.wired import WiredRadio

DRIVERS = {
    "text": "lorafix.sources.text:TextLines",
    "framed": "lorafix.sources.framed:FramedBridge",
    "rak3172": "lorafix.sources.modems.rak3172:Rak3172",
    "rnode": "lorafix.sources.modems.rnode:RNode",
    "wio-e5": "lorafix.sources.modems.wio_e5:WioE5",
    "rn2483": "lorafix.sources.modems.rn2483:Rn2483",
}


@overload
def create(config: PacketRadio, air: Air, key: bytes | None = None) -> Modem[Any]: ...
@overload
def create(config: TextRadio, air: Air, key: bytes | None = None) -> WiredRadio: ...


def create(config: TextRadio | PacketRadio, air: Air, key: bytes | None = None) -> WiredRadio:
    """Give the site's `key`: without it, beacons between an RNode and any other kind are one byte off."""
    driver = resolve_name(DRIVERS[config.kind])
    radio: WiredRadio = driver(config) if isinstance(config, TextRadio) else driver(config, air, key)
    return radio
