"""The requests that add, list and remove references."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from lorafix.daemon.references.collection import ReferenceStore
from lorafix.daemon.references.file import SavedReference, Spot
from lorafix.errors import InputError
from lorafix.limits import MAX_COORDINATE_M, MAX_ORIGIN_DISTANCE_M, MAX_STORED_REFERENCES
from lorafix.outputs.stamps import stamp
from lorafix.site.ids import normal_id
from lorafix.site.model import Site
from lorafix.track.pipeline import Pipeline


class ReferenceActions:
    """`commit` teaches and saves a change. With a `refusal`, no reference is added."""

    def __init__(
        self,
        collection: ReferenceStore,
        pipeline: Pipeline,
        commit: Callable[[], Awaitable[None]],
        refusal: str | None,
    ) -> None:
        self._collection, self._pipeline, self._commit, self._refusal = collection, pipeline, commit, refusal
        self.by_name = {"reference": self._add, "references": self._list, "remove_reference": self._remove}

    async def _add(self, request: Mapping[str, Any]) -> dict[str, Any]:
        collection, site = self._collection, self._collection.site
        if type(request.get("node")) not in (str, int):
            raise InputError('name the node and its place, as in {"node": "7", "x": 4.5, "y": 12}')
        if (node := self._pipeline.roster.find(normal_id(str(request["node"])))) is None:
            raise InputError("no node has that id")
        if node.id in site.anchors:
            raise InputError("that node is an anchor; to say where it is, change its position in the site")
        x, y = _place(request, site)
        floor = _floor(request, site, site.nodes[node.id].floor if node.id in site.nodes else None)
        if self._refusal:
            raise InputError(self._refusal)
        if not collection.make_room():
            raise InputError(
                f"{MAX_STORED_REFERENCES:,} references are stored, which is the limit; remove some"
            )
        spot, readings = Spot(x=x, y=y, floor=floor), self._pipeline.recent(node.id)
        if not node.online or not (added := collection.add(node.id, spot, "request", readings)):
            raise InputError("that node has not been heard lately; wait for its next packet, and try again")
        await self._commit()
        return _rows([added], site)[0]

    async def _list(self, request: Mapping[str, Any]) -> dict[str, Any]:
        return {"references": _rows(self._collection.saved.references, self._collection.site)}

    async def _remove(self, request: Mapping[str, Any]) -> dict[str, Any]:
        given = {"id", "node", "all"} & request.keys()
        if len(given) != 1 or request.get("all", True) is not True:
            raise InputError('say which, with one of {"id": 12}, {"node": "7"} and {"all": true}')
        key = given.pop()
        wanted = normal_id(str(request[key]))
        if key == "node" and (node := self._pipeline.roster.find(wanted)):
            wanted = node.id
        removed = self._collection.remove(lambda each: key == "all" or str(getattr(each, key)) == wanted)
        if not removed and key != "all":
            raise InputError(f"no reference has that {key}")
        await self._commit()
        return {"removed": removed}


def _rows(references: Sequence[SavedReference], site: Site) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        {"id": each.id, "time": stamp(each.time_s), "node": each.node}
        | {"x": round(each.x, 2), "y": round(each.y, 2), "floor": each.floor, "source": each.source}
        | {"links": len(each.heard_by) + len(each.hears)}
        for each in references
    ]
    if rows and site.origin:
        degrees = site.origin.to_degrees([(each.x, each.y) for each in references]).round(7).tolist()
        for row, (latitude, longitude) in zip(rows, degrees, strict=True):
            row |= {"latitude": latitude, "longitude": longitude}
    return rows


def _place(request: Mapping[str, Any], site: Site) -> tuple[float, float]:
    in_degrees = any(request.get(key) is not None for key in ("latitude", "longitude"))
    given: list[Any] = [request.get(key) for key in (("latitude", "longitude") if in_degrees else "xy")]
    if any(type(value) not in (int, float) or abs(value) > MAX_COORDINATE_M for value in given):
        raise InputError('give the place as numbers: "x" and "y" in metres, or "latitude" and "longitude"')
    first, second = map(float, given)
    if not in_degrees:
        return first, second
    if site.origin is None:
        raise InputError('the site has no latitude and longitude; give "x" and "y" in metres')
    if abs(first) > 90 or abs(second) > 180 or site.origin.distance_m(first, second) > MAX_ORIGIN_DISTANCE_M:
        raise InputError("that place is far from the site; check that latitude and longitude are not swapped")
    x, y = site.origin.to_metres(first, second).tolist()
    return x, y


def _floor(request: Mapping[str, Any], site: Site, pinned: int | None) -> str | None:
    ids = [floor.id for floor in site.floors]
    if request.get("floor") is None and (len(ids) == 1 or pinned is not None):
        return ids[pinned or 0]
    if (floor := normal_id(str(request.get("floor")))) not in ids:
        known = f"one of {', '.join(map(str, ids))}" if site.has_floors else "left out, as the site has none"
        raise InputError(f'"floor" must be {known}')
    return floor
