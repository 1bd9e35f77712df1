"""Writing the difference between two drafts into the text of a config."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from lorafix.config.editing.document import Document, put
from lorafix.config.editing.draft import DIGITS, Draft, DraftFloor, DraftNode, DraftZone
from lorafix.config.schema import Settings
from lorafix.config.site import Degrees, Drawn
from lorafix.config.table import Point
from lorafix.site.geodesy import Origin

DEGREE_DIGITS = 8  # about a millimetre
CORNERS_ON_A_LINE = 5
_KEYS = {"outline": ["outline"], "plan": ["floor_plan", "floor_plan_corners"]}


class Rewriter:
    """Of a `text` that holds `settings`. `origin` is that of the drafts' metres."""

    def __init__(self, text: str, settings: Settings, origin: Origin | None) -> None:
        self.document, self._settings, self._origin = Document(text), settings, origin
        # Beside an origin that the user did not choose, metres would shift whenever another is chosen.
        self._all_in_degrees = bool(origin) and (settings.site.latitude is None or _only_degrees(settings))

    def rewrite(self, old: Draft, new: Draft) -> str:
        """`old` is what the text reads as now."""
        if self._origin and self._settings.site.latitude is None and new.has_places and not old.has_places:
            # The origin was chosen for LoRaWAN gateways, and a first place in the file would move it.
            put(self.document.table("site"), "latitude", self._origin.latitude)
            put(self.document.table("site"), "longitude", self._origin.longitude)
        self._floors(old.floors, new.floors)
        self._nodes(old.nodes, new.nodes, len(new.floors) > 1)
        self._zones(old.zones, new.zones, len(new.floors) > 1)
        return self.document.text()

    def _floors(self, old: Sequence[DraftFloor], new: Sequence[DraftFloor]) -> None:
        """A floor has the outline and plan of `[site]` unless it has its own."""
        listed = [floor for floor in new if floor.id is not None]
        own: dict[str | None, Drawn] = {floor.id: floor for floor in self._settings.floors}
        before = self._match("floors", [floor for floor in old if floor.id is not None], listed)
        for index, (was, floor) in enumerate(zip(before, listed, strict=True)):
            self._set("floors", index, was, floor, "id", "name", "elevation")
        for part, keys in _KEYS.items():
            owners = {name for name, floor in own.items() if getattr(floor, keys[0])}
            shared = next((getattr(floor, part) for floor in old if floor.id not in owners), None)
            if not listed:
                if getattr(new[0], part) != shared:
                    self._draw(self.document.table("site"), part, shared, getattr(new[0], part))
                continue
            if getattr(self._settings.site, keys[0]) and not all(getattr(floor, part) for floor in new):
                self._draw(self.document.table("site"), part, shared, None)
                shared = None
            for index, (was, floor) in enumerate(zip(before, listed, strict=True)):
                had, wanted = getattr(was, part) if floor.id in owners else None, getattr(floor, part)
                if wanted != (had or shared):
                    self._draw(self.document.entry("floors", index), part, had, wanted)

    def _nodes(self, old: Sequence[DraftNode], new: Sequence[DraftNode], needs_floors: bool) -> None:
        old = _floors_as_written(old, self._settings.nodes) if needs_floors else old
        for index, (was, node) in enumerate(zip(self._match("nodes", old, new), new, strict=True)):
            self._set("nodes", index, was, node, "id", "name")
            if node.position != (was and was.position):
                entry = self.document.entry("nodes", index)
                in_degrees = self._all_in_degrees or "latitude" in entry
                degrees = self._degrees(node.position).unwrap() if node.position and in_degrees else {}
                put(entry, "position", _pair(node.position) if node.position and not degrees else None)
                for key in "latitude", "longitude":
                    put(entry, key, degrees.get(key))
            self._set("nodes", index, was, node, "floor", "height")

    def _zones(self, old: Sequence[DraftZone], new: Sequence[DraftZone], needs_floors: bool) -> None:
        old = _floors_as_written(old, self._settings.zones) if needs_floors else old
        for index, (was, zone) in enumerate(zip(self._match("zones", old, new), new, strict=True)):
            self._set("zones", index, was, zone, "id", "name", "floor")
            if not was or zone.polygon != was.polygon:
                entry = self.document.entry("zones", index)
                self._corners(entry, "polygon", was and was.polygon, zone.polygon)

    def _match(self, name: str, old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
        """Make the entries those of `new`, in its order. Returns what each was, or None if it is new.

        Entries stay in the order that they have in the file, which `new` must agree with.
        """
        wanted, before = {entry.id for entry in new}, {entry.id: entry for entry in old}
        for index in reversed(range(len(old))):
            if old[index].id not in wanted:
                self.document.remove_entry(name, index)
        found = [before.pop(entry.id, None) for entry in new]
        for index, was in enumerate(found):
            if was is None:
                self.document.add_entry(name, index)
        return found

    def _set(self, name: str, index: int, was: object, entry: object, *keys: str) -> None:
        for key in keys:
            if (value := getattr(entry, key)) != getattr(was, key, None):
                put(self.document.entry(name, index), key, _number(value) if type(value) is float else value)

    def _draw(self, table: Any, part: str, had: Any, wanted: Any) -> None:
        if wanted is None:
            for key in _KEYS[part]:
                put(table, key, None)
        elif part == "outline":
            self._corners(table, "outline", had, wanted)
        else:
            if not had or had.file != wanted.file:
                put(table, "floor_plan", wanted.file)
            self._corners(table, "floor_plan_corners", had and had.corners, wanted.corners)

    def _corners(self, table: Any, key: str, old: Sequence[Point] | None, new: Sequence[Point]) -> None:
        """Corners that have not moved keep their spelling, and all keep the comments beside them."""
        written = table.get(key)
        in_degrees = self._all_in_degrees or any(isinstance(corner, dict) for corner in written or ())
        spelled: Callable[[Point], Any] = self._degrees if in_degrees else _pair
        if not old or not isinstance(written, Array):
            corners = tomlkit.array().multiline(in_degrees or len(new) > CORNERS_ON_A_LINE)
            corners.extend(map(spelled, new))
            put(table, key, corners)
            return
        for kind, start, stop, first, last in reversed(SequenceMatcher(None, old, new, False).get_opcodes()):
            if kind == "equal":
                continue
            for index in reversed(range(start + last - first, stop)):
                del written[index]
            for index, corner in enumerate(map(spelled, new[first:last]), start):
                if index < stop:
                    written[index] = corner
                else:
                    written.insert(index, corner)

    def _degrees(self, point: Point) -> InlineTable:
        assert self._origin is not None
        corner = tomlkit.inline_table()
        corner["latitude"], corner["longitude"] = self._origin.to_degrees(point).round(DEGREE_DIGITS).tolist()
        return corner


def _only_degrees(settings: Settings) -> bool:
    """Whether the file has places, and gives them all as latitude and longitude."""
    drawn: list[Drawn] = [settings.site, *settings.floors]
    shapes = [zone.polygon for zone in settings.zones]
    shapes += [shape for table in drawn for shape in (table.outline, table.floor_plan_corners) if shape]
    places = [node.degrees or node.position for node in settings.nodes if node.degrees or node.position]
    places += [corner for shape in shapes for corner in shape]
    return bool(places) and all(isinstance(place, Degrees) for place in places)


def _floors_as_written(entries: Sequence[Any], tables: Sequence[Any]) -> list[Any]:
    """A site of one floor may leave that floor unsaid, and must say it once there are two."""
    return [e.model_copy(update={"floor": table.floor}) for e, table in zip(entries, tables, strict=True)]


def _number(value: float) -> float | int:
    value = round(value, DIGITS)
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _pair(point: Point) -> list[float | int]:
    return [_number(value) for value in point]
