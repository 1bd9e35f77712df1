"""The radio for a `[[radios]]` table that names a serial port. Only the driver in use is imported."""

from gateway.radios.base import Radio
from gateway.settings.radios import Air, PacketRadio, TextRadio


def create(config: TextRadio | PacketRadio, air: Air) -> Radio:
    from gateway.radios.text import TextLines

    assert isinstance(config, TextRadio)
    return TextLines(config)
