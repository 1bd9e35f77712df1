"""The `[air]`, `[beacon]` and `[[radios]]` tables."""

from typing import Annotated, Literal

from pydantic import Field

from gateway.settings.table import ConfigPath, Id, Table


class Air(Table):
    frequency_mhz: float = 868.1
    spreading_factor: int = 7
    bandwidth_khz: Literal[125, 250, 500] = 125
    tx_power_dbm: int = 14


class Beacon(Table):
    interval_s: float = 30.0


class TextRadio(Table):
    kind: Literal["text"]
    port: str
    baud: int = 115_200


class PacketRadio(Table):
    kind: Literal["framed", "rak3172", "rnode", "wio-e5", "rn2483"]
    port: str
    node: Id = "gateway"
    beacon: bool = False
    forward: bool = False


class SimulatedRadio(Table):
    kind: Literal["simulated"]
    node: Id = "gateway"
    seed: int = 0
    nodes: int = Field(12, ge=0, le=1000)
    moving: int = Field(1, ge=0)
    walker: bool = False


class ReplayRadio(Table):
    kind: Literal["replay"]
    file: ConfigPath
    speed: float = Field(1.0, gt=0)
    repeat: bool = False


class MqttRadio(Table):
    kind: Literal["mqtt"]


AnyRadio = Annotated[
    TextRadio | PacketRadio | SimulatedRadio | ReplayRadio | MqttRadio, Field(discriminator="kind")
]
