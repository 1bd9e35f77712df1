"""The tables for the broker, the solver, the map and the other services."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from lorafix.config.table import ConfigPath, Table, matching

SHORTEST_TOKEN = 16
MEGABYTE = 1_000_000

_HOST = matching(
    r"[\w.\-]+|[0-9A-Fa-f:.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f.]*",
    "give only the broker's name or address; port, tls and login have their own keys",
)
_KEY = matching("[0-9A-Fa-f]{32}", "must be 32 hex digits; `lorafix init` makes one")
_TRIMMED = AfterValidator(lambda token: SecretStr(token.get_secret_value().strip()))
_TILES = matching(
    r"(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})https?://[\w.\-]+(:\d+)?/\S*",
    'write it like "https://tiles.example.org/{z}/{x}/{y}.png"',
)


class Mqtt(Table):
    host: Annotated[str, _HOST] = "127.0.0.1"
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = Field(None, max_length=1024)
    password: SecretStr | None = Field(None, max_length=4096)
    tls: bool = False
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    keepalive_s: int = Field(15, ge=1, le=3600)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @model_validator(mode="after")
    def _parts_belong_together(self) -> Self:
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates are used only with tls = true")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class NetworkKey(Table):
    key: Annotated[SecretStr, _KEY] | None = None

    @property
    def key_bytes(self) -> bytes | None:
        return None if self.key is None else bytes.fromhex(self.key.get_secret_value())


class Solver(Table):
    enabled: bool = True
    interval_s: float = Field(5.0, ge=0.05, le=3600)
    method: Literal["auto", "paper", "trilateration"] = "auto"
    optimizer: Literal["adam", "gd", "nag", "adagrad", "rmsprop", "adadelta"] = "adam"
    rssi_at_1m: float | None = Field(None, ge=-150, le=30)
    exponent: float | None = Field(None, ge=1, le=8)


class PresenceSettings(Table):
    enabled: bool = False
    method: Literal["auto", "tikhonov"] = "auto"


class Web(Table):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = Field(8868, ge=0, le=65535)
    token: Annotated[SecretStr, _TRIMMED] | None = None
    allowed_hosts: tuple[str, ...] = ()
    tiles: Annotated[str, Field(max_length=1024), _TILES] | None = None
    tiles_attribution: str | None = Field(None, max_length=256)

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.token is not None and len(self.token.get_secret_value()) < SHORTEST_TOKEN:
            raise ValueError(f"token must have at least {SHORTEST_TOKEN} characters")
        if self.enabled and self.token is None and not self.loopback:
            raise ValueError("the map shows where people are, so set a token, or keep host at 127.0.0.1")
        return self


class HomeAssistant(Table):
    enabled: bool = False
    prefix: str = Field("homeassistant", pattern=r"^[\w-]+(/[\w-]+)*$", max_length=128)


class Log(Table):
    level: Literal["debug", "info", "warning", "error"] = "info"


class HistorySettings(Table):
    enabled: bool = True
    keep_days: float = Field(90, gt=0, le=36_500)
    max_mb: float = Field(1000, ge=1, le=1e6)
    people: bool = False


class RecordSettings(Table):
    max_mb: float = Field(4000, ge=1, le=1e7)
