"""Settings: a TOML file, overridden by LORAFIX_* environment variables."""

from gateway.settings.loading import load
from gateway.settings.schema import Settings

__all__ = ["Settings", "load"]
