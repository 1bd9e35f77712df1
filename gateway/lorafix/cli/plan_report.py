"""A plan's figures, as JSON and as text."""

from dataclasses import asdict
from typing import Any

from lorafix.outputs.payloads import rounded
from lorafix.simulation.planning.battery import Lives
from lorafix.simulation.planning.layout import Accuracy, Design
from lorafix.simulation.planning.traffic import Traffic
from lorafix.site.geometry import area


def as_json(design: Design, traffic: Traffic, accuracy: Accuracy | None, days: Lives) -> dict[str, Any]:
    site = design.site

    def at(place: Any) -> dict[str, Any]:
        floor = {"floor": site.floors[int(place[2])].id} if site.has_floors else {}
        return {"x": rounded(place[0], 2), "y": rounded(place[1], 2), **floor}

    return {
        "nodes": design.nodes,
        "tags": design.tags,
        "anchors": [
            {"node": node, **at(place)} for node, place in zip(site.anchors, design.anchors, strict=True)
        ],
        "range_m": rounded(design.range_m, 1),
        **{name: round(value, 4) for name, value in asdict(traffic).items()},
        "battery_days": {
            board: {role: round(life, 1) for role, life in lives.items()} for board, lives in days.items()
        },
        "mean_error_m": accuracy and rounded(accuracy.mean_error_m, 2),
        "next_anchor": accuracy
        and at(accuracy.next_anchor) | {"mean_error_m": rounded(accuracy.mean_error_with_next_m, 2)},
        "error_map": accuracy
        and [
            at(place) | {"mean_error_m": rounded(error_m, 2)}
            for place, error_m in zip(accuracy.places, accuracy.error_m, strict=True)
        ],
    }


def _duration(days: float) -> str:
    if days < 2:
        return f"{24 * days:.1f} hours"
    return f"{days / 365:.1f} years" if days > 730 else f"{days:.0f} days"


def _metres(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f} m"


def as_text(
    design: Design, traffic: Traffic, accuracy: Accuracy | None, capacity_mah: float, days: Lives
) -> str:
    def at(place: Any) -> str:
        floor = f", {design.site.floors[int(place[2])].id}" * design.site.has_floors
        return f"({place[0]:z.1f}, {place[1]:z.1f}{floor})"

    def lives(role: str) -> str:
        each = ", ".join(f"{board} {_duration(life[role])}" for board, life in days.items())
        return f"{each}, on {capacity_mah:,.0f} mAh"

    profile, anchors = design.profile, design.anchors
    rows = {
        "Site": f"{design.nodes} nodes on {sum(map(area, design.outlines)):,.0f} m²"
        + f" over {len(design.outlines)} floors" * (len(design.outlines) > 1)
        + f", {len(anchors)} of them anchors"
        + f" and {design.tags} tags" * bool(design.tags),
        "Anchors": " ".join(map(at, anchors[:8])) + " ..." * (len(anchors) > 8),
        "Radio": f"{profile.frequency_hz / 1e6:g} MHz, SF{profile.spreading_factor}, "
        f"{profile.bandwidth_hz // 1000} kHz, {profile.tx_power_dbm} dBm",
        "Range": f"{design.range_m:,.0f} m; "
        f"a {'listener' if design.tags else 'node'} hears {traffic.neighbours:.0f} others",
        "Airtime": f"{1000 * traffic.airtime_s:,.0f} ms for a beacon of {traffic.beacon_bytes} bytes",
        "Lawful interval": f"{traffic.shortest_interval_s:g} s or more, "
        f"at a duty cycle of {100 * traffic.duty_cycle:g} %",
        "Collision loss": f"{100 * traffic.collision_loss:.1f} % with a beacon every "
        f"{traffic.interval_s:g} s"
        + f"; none with time slots and {traffic.slotted_interval_s:g} s or more"
        * (not design.tags and traffic.collision_loss > 0),
        "Tag battery": lives("tag"),
        "Listener battery": lives("listener"),
    }
    if accuracy:
        worst = accuracy.error_m.argmax()
        rows["Mean error"] = (
            f"{_metres(accuracy.mean_error_m)}; from {_metres(accuracy.error_m.min())} at best "
            f"to {_metres(accuracy.error_m[worst])} near {at(accuracy.places[worst])}"
        )
        rows["Next anchor"] = (
            f"{at(accuracy.next_anchor)}, for a mean error of {_metres(accuracy.mean_error_with_next_m)}"
        )
    return "\n".join(f"{name:18}{text}" for name, text in rows.items())
