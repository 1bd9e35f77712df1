"""The `[air]`, `[beacon]` and `[[radios]]` tables."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from firmware_protocol import KEY_BYTES, MAX_NODE_ID, AirProfile, NodeConfig, sub_bands
from lorafix.config.services import Mqtt
from lorafix.config.table import ConfigPath, Id, Table, matching

DIPOLE_DBI = 2.15  # power limits are stated as ERP, which is relative to a dipole
FREQUENCY_RANGE_MHZ = (137, 1020)  # of any LoRa transceiver in these modems
RNODE_HEADER_SYMBOLS = 5  # the most that its header byte adds
RNODE_DEAF_PROFILES = ((11, 125), (12, 250))  # it leaves low data rate optimisation off; others turn it on
UPLINK_TOPICS = {
    "chirpstack": "application/{application}/device/{device}/event/up",
    "things-stack": "v3/{application}/devices/{device}/up",
}

Baud = Annotated[int, Field(ge=300, le=4_000_000)]
PortPath = Annotated[str, Field(min_length=1, max_length=4096)]
_FILTER = matching(
    r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)",
    "+ stands for one whole level of a topic, and # only for the last",
)
TopicFilter = Annotated[str, Field(min_length=1, max_length=1024), _FILTER]


class Device(NamedTuple):
    """What must be known of a kind of radio before its driver runs."""

    baud: int
    lowest_dbm: int
    highest_dbm: int
    rssi_includes_noise: bool


DEVICES = {
    "framed": Device(115_200, -9, 30, rssi_includes_noise=False),  # each frame says
    "rak3172": Device(115_200, 5, 22, rssi_includes_noise=True),
    "rnode": Device(115_200, 0, 22, rssi_includes_noise=True),  # unless it turns out to have an SX127x
    "wio-e5": Device(9_600, 0, 22, rssi_includes_noise=True),
    "rn2483": Device(57_600, -3, 15, rssi_includes_noise=False),
}


def beacon_id(node: str) -> int | None:
    """The number that a beacon carries for this id, if it can carry one."""
    return int(node) if re.fullmatch("0|[1-9][0-9]*", node) and int(node) <= MAX_NODE_ID else None


def shared_slots(ids: Iterable[int], slots: int) -> dict[int, list[int]]:
    """The time slots that several of these ids would share, and who they are."""
    owners: dict[int, list[int]] = {}
    for node in ids if slots else ():
        owners.setdefault(node % slots, []).append(node)
    return {slot: nodes for slot, nodes in owners.items() if len(nodes) > 1}


def _whole(value: object) -> object:
    """An environment variable is text, which pydantic does not convert for a Literal."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class Air(Table):
    frequency_mhz: float = 868.1
    spreading_factor: int = Field(7, ge=7, le=12)
    bandwidth_khz: Annotated[Literal[125, 250, 500], BeforeValidator(_whole)] = 125
    tx_power_dbm: int = Field(14, ge=-9, le=30)
    antenna_gain_dbi: float = Field(DIPOLE_DBI, ge=-10, le=30)

    def profile(self) -> AirProfile:
        frequency_hz, bandwidth_hz = round(self.frequency_mhz * 1e6), self.bandwidth_khz * 1000
        return AirProfile(frequency_hz, self.spreading_factor, bandwidth_hz, self.tx_power_dbm)

    def radiated_dbm(self, tx_power_dbm: int) -> int:
        """ERP, rounded up."""
        return math.ceil(round(tx_power_dbm + self.antenna_gain_dbi - DIPOLE_DBI, 6))

    @field_validator("frequency_mhz")
    @classmethod
    def _in_megahertz(cls, frequency_mhz: float) -> float:
        low, high = FREQUENCY_RANGE_MHZ
        if not low <= frequency_mhz <= high:
            raise ValueError(f"give it in MHz, from {low} to {high}, such as 868.1")
        return frequency_mhz


class Beaconing(Table):
    interval_s: float = Field(30.0, ge=0.05, le=86_400)
    slots: int = Field(0, ge=0, le=MAX_NODE_ID)  # 0 is jittered


class TextRadio(Table):
    kind: Literal["text"]
    port: PortPath
    baud: Baud = 115_200


class PacketRadio(Table):
    kind: Literal["framed", "rak3172", "rnode", "wio-e5", "rn2483"]
    port: PortPath
    baud: Baud | None = None  # the kind's own by default
    node: Id = "gateway"
    beacon: bool = False
    forward: bool = False
    rssi_includes_noise: bool | None = None  # overrides what the driver knows

    @property
    def device(self) -> Device:
        return DEVICES[self.kind]

    def profile(self, air: Air) -> AirProfile:
        """What this radio transmits with: the nearest power that it has, and its own overhead."""
        power_dbm = min(max(air.tx_power_dbm, self.device.lowest_dbm), self.device.highest_dbm)
        profile = replace(air.profile(), tx_power_dbm=power_dbm)
        if self.kind != "rnode":
            return profile
        return replace(profile, preamble_symbols=profile.longest_preamble_symbols + RNODE_HEADER_SYMBOLS)

    def node_config(self, air: Air, beacon: Beaconing, key: bytes) -> NodeConfig:
        """How this radio beacons. A ValueError says which setting forbids it, and what to change."""
        if (node := beacon_id(self.node)) is None:
            raise ValueError(f"a radio that beacons needs a number for its id: set node = 0 to {MAX_NODE_ID}")
        profile = self.profile(air)
        if profile.tx_power_dbm > air.tx_power_dbm:
            raise ValueError(f"a {self.kind} needs [air] tx_power_dbm = {profile.tx_power_dbm} or more")
        radiated = replace(profile, tx_power_dbm=air.radiated_dbm(profile.tx_power_dbm))
        try:
            return NodeConfig(node, key, radiated, beacon.interval_s, beacon.slots)
        except ValueError as error:
            raise ValueError(f"it cannot beacon as set: {error}{_power_advice(air, radiated)}") from None


def _power_advice(air: Air, radiated: AirProfile) -> str:
    """The highest setting that this channel's stricter power limits allow, for each that is exceeded."""
    return "".join(
        f"; with this antenna, [air] tx_power_dbm = {band.max_power_dbm - air.radiated_dbm(0)} keeps to "
        f"{band.max_power_dbm} dBm ERP, which may be on air {band.duty_cycle * 100:g} % of the time"
        for band in sub_bands(radiated.frequency_hz, radiated.bandwidth_hz)
        if radiated.tx_power_dbm > band.max_power_dbm
    )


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


class LorawanRadio(Mqtt):
    """A LoRaWAN network server. It has every key of `[mqtt]`, for a broker of its own."""

    kind: Literal["chirpstack", "things-stack"]
    application: str | None = Field(None, pattern=r"^[\w.@-]+$", max_length=128)  # by default, all
    topic: TopicFilter | None = None  # if the server's is not the usual one
    gps_references: bool = True

    @property
    def topic_filter(self) -> str:
        return self.topic or UPLINK_TOPICS[self.kind].format(application=self.application or "+", device="+")

    def broker(self, ours: Mqtt) -> Mqtt:
        """With a `host`, nothing comes from `[mqtt]`, so that our login is never sent to another broker."""
        own = {key: getattr(self, key) for key in self.model_fields_set & set(Mqtt.model_fields)}
        if "username" in own:
            own["password"] = self.password
        return (Mqtt() if "host" in own else ours).model_copy(update=own)

    @model_validator(mode="after")
    def _one_choice_of_topic(self) -> Self:
        if self.topic and self.application:
            raise ValueError("give application or topic, not both")
        return self


def _suits_the_air(radio: Table, info: ValidationInfo) -> Table:
    """Hold a radio against `[air]` and `[beacon]`, which Settings validates first."""
    air, beacon = (info.data or {}).get("air"), (info.data or {}).get("beacon")
    if isinstance(radio, PacketRadio) and air and beacon:
        if radio.kind == "rnode" and (air.spreading_factor, air.bandwidth_khz) in RNODE_DEAF_PROFILES:
            raise ValueError(
                f"an RNode and other radios cannot hear each other at SF{air.spreading_factor} and "
                f"{air.bandwidth_khz} kHz; change [air] spreading_factor"
            )
        if radio.beacon:
            radio.node_config(air, beacon, key=bytes(KEY_BYTES))  # the key has no bearing on the rules
    return radio


AnyRadio = Annotated[
    TextRadio | PacketRadio | SimulatedRadio | ReplayRadio | MqttRadio | LorawanRadio,
    Field(discriminator="kind"),
    AfterValidator(_suits_the_air),
]
