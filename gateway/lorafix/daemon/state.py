"""The state file: what a restart should remember. docs/daemon.md gives the format."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from firmware_protocol import MAX_COUNTER, MAX_NODE_ID
from lorafix.config.table import Id, Table
from lorafix.limits import FEWEST_ANCHORS
from lorafix.locate.types import Calibration, Model
from lorafix.outputs.messages import SavedPosition
from lorafix.outputs.payloads import rounded
from lorafix.site.model import Site
from lorafix.system.storage import read_versioned, write_atomically
from lorafix.track.pipeline import Pipeline

VERSION = 1
FIRST_WAIT_S = 2.0  # news is saved after this long, and the wait doubles with each save
ROUTINE_S = 3600.0
BYTES_A_DAY = 600_000  # leaves room for the file system's own writes within 1 MB
BLOCK_BYTES = 4096
OVERHEAD_BLOCKS = 3  # the inode, the folder and the journal

NodeNumber = Annotated[int, Field(ge=0, le=MAX_NODE_ID)]
FrameCounter = Annotated[int, Field(ge=0, le=MAX_COUNTER)]
Degrees = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]


def are_of_another(site: Site, fixes: Mapping[str, SavedPosition]) -> bool:
    """Whether they have enough anchors to locate by, and the site has none of those ids or places."""
    anchors = {name: (fix.x, fix.y) for name, fix in fixes.items() if fix.status == "anchor"}
    shared = anchors.keys() & site.nodes.keys() or set(anchors.values()) & set(site.anchors.values())
    return len(anchors) >= FEWEST_ANCHORS and not shared


class SavedNode(Table):
    timeout_s: float | None = Field(None, gt=0)
    idle_s: float = Field(0, ge=0)
    gain_db: float | None = None
    last: SavedPosition | None = None
    name: str | None = None  # as its LoRaWAN server calls it


class GatewayPlaces(Table):
    """Of LoRaWAN gateways, as their server gave them."""

    origin: Degrees | None = None
    places: dict[Id, Degrees] = {}  # noqa: RUF012


class SavedState(Table):
    version: Literal[1] = 1
    key_id: str = ""  # counters belong to the key under which they were heard
    counters: dict[NodeNumber, FrameCounter] = {}  # noqa: RUF012
    model: Model | None = None
    nodes: dict[Id, SavedNode] = {}  # noqa: RUF012 - pydantic copies defaults
    gateways: GatewayPlaces | None = None

    @classmethod
    def of(
        cls, pipeline: Pipeline, key_id: str = "", counters: Mapping[int, int] | None = None
    ) -> "SavedState":
        known, now_s = pipeline.calibration(), pipeline.clock()
        origin, places = pipeline.ingest.gateways.export()
        gains_db = {**known.gains_db, **pipeline.records.gains_away()} if known else {}
        nodes = {
            node.id: SavedNode.model_construct(
                timeout_s=node.pace_timeout_s and round(node.pace_timeout_s),
                idle_s=round(node.idle_s(now_s)),
                gain_db=rounded(gains_db.get(node.id, math.nan), 2),
                last=None if state.time_s is None else SavedPosition.of(state),
                name=node.name,
            )
            for node, state in zip(pipeline.roster, pipeline.nodes(), strict=True)
        }
        return cls.model_construct(
            key_id=key_id,
            counters=dict(counters or {}),
            model=known.model if known else None,
            nodes=nodes,
            gateways=GatewayPlaces(origin=origin, places=places) if origin or places else None,
        )

    def restore(self, pipeline: Pipeline) -> None:
        """Into a pipeline that has only just been made."""
        if self.gateways:
            pipeline.ingest.gateways.restore(self.gateways.origin, self.gateways.places)
            pipeline.configure(pipeline.site)
        pipeline.previous, now_s = self.calibration(), pipeline.clock()
        for node_id, saved in self.nodes.items():
            node = pipeline.roster.add(node_id, now_s)
            node.pace_timeout_s, node.idle_before_s, node.name = saved.timeout_s, saved.idle_s, saved.name
            if saved.last:
                pipeline.reports.restore(node, saved.last.state(node_id))
                away = saved.last.on_site is False and node_id not in pipeline.site.anchors
                if away and saved.gain_db is not None:
                    pipeline.records.restore_away(node.index, saved.gain_db, now_s)

    def is_of_another(self, site: Site) -> bool:
        gateways = self.gateways.places if self.gateways else {}  # no config needs to name those
        fixes = {name: node.last for name, node in self.nodes.items() if node.last and name not in gateways}
        return are_of_another(site, fixes)

    def calibration(self) -> Calibration | None:
        if self.model is None:
            return None
        gains_db = {name: node.gain_db for name, node in self.nodes.items() if node.gain_db is not None}
        fixes = {name: node.last for name, node in self.nodes.items() if node.last}
        positions = {
            name: (fix.x, fix.y) for name, fix in fixes.items() if fix.x is not None and fix.y is not None
        }
        return Calibration(self.model, gains_db, positions)


class StateFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._wait_s, self._routine_s, self._saved_s = FIRST_WAIT_S, ROUTINE_S, math.nan

    def load(self) -> tuple[SavedState, str | None]:
        """The state, and the problem if it had to start afresh. A damaged file is kept aside.

        Raises OSError if the file cannot be read, which says nothing against what it holds.
        """
        try:
            data = read_versioned(self.path, VERSION)
            return SavedState() if data is None else SavedState.model_validate_json(data), None
        except ValueError:
            return SavedState(), self.set_aside("is damaged", ".damaged")

    def set_aside(self, cause: str, suffix: str) -> str:
        """Returns what to tell the user."""
        try:
            cause += f" and is kept as {self.path.replace(self.path.with_suffix(suffix)).name}"
        except OSError as error:
            cause += f" and cannot be moved aside ({error.strerror})"
        return f"the state file {self.path} {cause}; calibration and known nodes are learned again"

    def due(self, now_s: float, news: bool) -> bool:
        """Whether to save now. If so, it counts as done, so that a failing disk is tried as rarely."""
        if math.isnan(self._saved_s):
            self._saved_s = now_s
        waited_s = now_s - self._saved_s
        if waited_s < (self._wait_s if news else self._routine_s):
            return False
        self._saved_s, self._wait_s = now_s, min(2 * self._wait_s, self._routine_s)
        return True

    def save(self, state: SavedState) -> None:
        """Blocks, and raises OSError."""
        data = state.model_dump_json(exclude_none=True).encode()
        cost = (math.ceil(len(data) / BLOCK_BYTES) + OVERHEAD_BLOCKS) * BLOCK_BYTES
        self._routine_s = max(ROUTINE_S, 86_400 * cost / BYTES_A_DAY)
        write_atomically(self.path, data)
