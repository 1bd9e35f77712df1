"""The whole config, and the rules that span its tables. config.example.toml explains every key."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from lorafix.config.history import HistorySettings, RecordSettings
from lorafix.config.radios import Air, AnyRadio, Beacon, LorawanRadio, MqttRadio, PacketRadio, TextRadio
from lorafix.config.services import HomeAssistant, Log, Mqtt, Network, PresenceSettings, Solver, Web
from lorafix.config.site import FloorSettings, NodeSettings, SiteSettings, ZoneSettings
from lorafix.config.table import Table
from lorafix.limits import MAX_FLOORS, MAX_NODES, MAX_RADIOS, MAX_ZONES
from lorafix.site.ids import as_eui

if TYPE_CHECKING:
    from lorafix.site.model import Site


def _refuse_repeats(what: str, values: Iterable[str]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"{count} {what} {value!r}; give each its own")


class Settings(Table):
    site: SiteSettings = SiteSettings()
    mqtt: Mqtt = Mqtt()
    network: Network = Network()
    air: Air = Air()
    beacon: Beacon = Beacon()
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
        ports = [radio.port for radio in self.radios if isinstance(radio, TextRadio | PacketRadio)]
        _refuse_repeats("[[radios]] tables have the port", ports)
        _refuse_repeats(
            "[[radios]] tables have the node", (r.node for r in self.radios if hasattr(r, "node"))
        )
        for radio in self.radios:
            if isinstance(radio, PacketRadio | MqttRadio) and self.network.key is None:
                raise ValueError(f"a {radio.kind} radio needs [network] key; `lorafix init` makes one")
        return self
