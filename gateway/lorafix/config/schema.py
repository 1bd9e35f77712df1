"""The whole config, and the rules that span its tables. config.example.toml explains every key."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from lorafix.config.radios import (
    Air,
    AnyRadio,
    Beaconing,
    LorawanRadio,
    MqttRadio,
    PacketRadio,
    SimulatedRadio,
    TextRadio,
)
from lorafix.config.services import (
    HistorySettings,
    HomeAssistant,
    Log,
    Mqtt,
    NetworkKey,
    PresenceSettings,
    RecordSettings,
    Solver,
    Web,
)
from lorafix.config.site import FloorSettings, NodeSettings, SiteSettings, ZoneSettings
from lorafix.config.table import Table
from lorafix.errors import InputError
from lorafix.limits import MAX_FLOORS, MAX_NODES, MAX_RADIOS, MAX_ZONES
from lorafix.site.ids import as_eui

if TYPE_CHECKING:
    from lorafix.site.model import Site


class Settings(Table):
    site: SiteSettings = SiteSettings()
    mqtt: Mqtt = Mqtt()
    network: NetworkKey = NetworkKey()
    air: Air = Air()
    beacon: Beaconing = Beaconing()
    solver: Solver = Solver()
    presence: PresenceSettings = PresenceSettings()
    history: HistorySettings = HistorySettings()
    record: RecordSettings = RecordSettings()
    web: Web = Web()
    home_assistant: HomeAssistant = HomeAssistant()
    log: Log = Log()
    radios: tuple[AnyRadio, ...] = Field((), max_length=MAX_RADIOS)
    floors: tuple[FloorSettings, ...] = Field((), max_length=MAX_FLOORS)
    nodes: tuple[NodeSettings, ...] = Field((), max_length=MAX_NODES)
    zones: tuple[ZoneSettings, ...] = Field((), max_length=MAX_ZONES)

    @property
    def packet_radios(self) -> list[PacketRadio]:
        return [radio for radio in self.radios if isinstance(radio, PacketRadio)]

    def to_site(self) -> "Site":
        """The validated site, in metres. Equal tables give the same object. Raises SiteError."""
        from lorafix.config.conversion import build_site  # it loads NumPy, which `lorafix node` must not

        nodes = self.nodes
        if any(isinstance(radio, LorawanRadio) for radio in self.radios):
            nodes = tuple(node.model_copy(update={"id": as_eui(node.id)}) for node in nodes)
        return build_site(self.site, self.floors, nodes, self.zones)

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        for key, kinds in ("port", TextRadio | PacketRadio), ("node", PacketRadio | SimulatedRadio):
            for value, count in Counter(getattr(r, key) for r in self.radios if isinstance(r, kinds)).items():
                if count > 1:
                    raise ValueError(f"{count} [[radios]] tables have the {key} {value!r}; give each its own")
        for radio in self.radios:
            if isinstance(radio, PacketRadio | MqttRadio) and self.network.key is None:
                raise ValueError(f"a {radio.kind} radio needs [network] key; `lorafix init` makes one")
        return self


def require_for_daemon(settings: Settings, path: Path) -> None:
    """What the daemon needs of a config, beyond its being valid."""
    if not settings.radios:
        raise InputError(f"{path}: no radio; add a [[radios]] table with its kind and port")
    for number, radio in enumerate(settings.radios, 1):
        forwards = isinstance(radio, PacketRadio) and radio.forward
        if not settings.solver.enabled and not forwards:
            raise InputError(
                f"{path}: [[radios]] number {number}: with the solver off a gateway only forwards, "
                "so it needs a modem or framed radio with forward = true"
            )
        if forwards and "node" not in radio.model_fields_set:
            raise InputError(
                f"{path}: [[radios]] number {number}: a radio that forwards needs an id that is unique "
                "on the site; set its node"
            )
