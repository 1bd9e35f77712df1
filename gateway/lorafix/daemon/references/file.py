"""The file of stored references. docs/references.md gives the format."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from lorafix.limits import MAX_COORDINATE_M
from lorafix.site.geodesy import Origin
from lorafix.system.storage import read_versioned, site_path, write_atomically

VERSION = 1

ReferenceSource = Literal["request", "gps"]
Metres = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Dbm = Annotated[float, Field(gt=-1000, lt=1000)]
UnixTime = Annotated[float, Field(ge=0, lt=1e11)]


class Spot(BaseModel, allow_inf_nan=False):
    x: Metres
    y: Metres
    floor: str | None = None


class SavedReference(Spot):
    id: int
    time_s: UnixTime
    node: str
    source: ReferenceSource
    heard_by: dict[str, Dbm]  # the level, in dBm, by the node at the link's other end
    hears: dict[str, Dbm]


class Peer(Spot):
    """Where a node at the other end of references' links has stood since `since_s`."""

    since_s: UnixTime = 0.0
    radius95: float = 0.0  # of a node that is no anchor
    carried: bool = False  # an anchor that was found to have left this place, at `since_s`
    before: "Peer | None" = None  # so that an edit of the site can be undone


class SavedReferences(BaseModel):
    version: Literal[1] = 1
    origin: Origin | None = None
    next_id: int = 1
    peers: dict[str, Peer] = Field(default_factory=dict)
    references: list[SavedReference] = Field(default_factory=list)  # the oldest first


def references_path(state_folder: Path, site_id: str) -> Path:
    return site_path(state_folder, "references-{}.json", site_id)


def load(path: Path) -> SavedReferences:
    """Raises OSError, ValueError if it is damaged, and InputError if a later release wrote it."""
    data = read_versioned(path, VERSION)
    return SavedReferences() if data is None else SavedReferences.model_validate_json(data)


def save(path: Path, saved: SavedReferences) -> None:
    """Blocks, and raises OSError."""
    write_atomically(path, saved.model_dump_json(exclude_none=True).encode())
