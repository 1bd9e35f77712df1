"""lorafix: positions from LoRa signal strength. docs/architecture.md maps the packages."""
