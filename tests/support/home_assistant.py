"""Home Assistant's core with its MQTT integration, as a program for Home Assistant's own Python.

    python home_assistant.py FOLDER BROKER_PORT

It answers each line of input with one line of JSON: the states, devices and logged warnings. It opens no
socket but that to the broker, and stops when its input ends.
"""

import asyncio
import json
import logging
import re
import sys
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import device_registry, issue_registry
from homeassistant.setup import async_setup_component

WEB_COMPONENTS = ("http", "file_upload", "websocket_api")  # MQTT needs them only for its dialogs
SLOW = re.compile(r"is taking (over|longer)|took [\d.]+ seconds")  # says only that the machine is busy


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        if not SLOW.search(record.getMessage()):
            self.lines.append(f"{record.name}: {self.format(record)}")


async def start(folder, broker_port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    for name in WEB_COMPONENTS:
        hass.config.components.add(name)
    await async_process_ha_core_config(hass, {"latitude": 45, "longitude": 7, "country": "IT"})
    assert await async_setup_component(hass, "mqtt", {})
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        source="user",
        version=2,
        minor_version=1,
        data={"broker": "127.0.0.1", "port": broker_port, "protocol": "5"},
        options={},
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    await hass.async_start()
    return hass, entry


async def main(folder, broker_port):
    warnings = Warnings()
    logging.getLogger().addHandler(warnings)
    hass, entry = await start(folder, int(broker_port))
    while await asyncio.to_thread(sys.stdin.readline):
        devices = device_registry.async_entries_for_config_entry(
            device_registry.async_get(hass), entry.entry_id
        )
        snapshot = {
            "states": {state.entity_id: state.state for state in hass.states.async_all()},
            "attributes": {state.entity_id: state.attributes for state in hass.states.async_all()},
            "devices": [device.name for device in devices],
            "warnings": warnings.lines + [" ".join(key) for key in issue_registry.async_get(hass).issues],
        }
        print(json.dumps(snapshot, default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    Path(sys.argv[1], "configuration.yaml").touch()
    asyncio.run(main(*sys.argv[1:]))
