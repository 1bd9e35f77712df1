"""The daemon's state as Prometheus metrics, read at each scrape. No position is among them."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from lorafix.track.state import NodeState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Samples = Iterable[tuple[dict[str, str], float | None]]  # labels and value


class Scrape(NamedTuple):
    """A snapshot, so that it can be rendered off the event loop."""

    health: Mapping[str, Any]
    nodes: Sequence[NodeState]
    web_clients: int

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from _of_health(self.health)
        yield from _of_nodes(self.nodes)
        yield _single("web_clients", "Live maps open", self.web_clients)
        yield from ProcessCollector(registry=None).collect()


def _of_health(health: Mapping[str, Any]) -> Iterator[Metric]:
    yield _by("build_info", "The running version", "version", {health["version"]: 1})
    yield _single("healthy", "1 when /healthz answers 200", health["healthy"])
    yield _single("uptime_seconds", "Time since the daemon started", health["uptime_s"])
    yield _single("warnings", "Warnings now in force", len(health["warnings"]))
    yield _by("frames_total", "Frames received", "outcome", health["frames"])
    yield _single("readings_total", "RSSI readings taken in", health["readings"])

    radios = [
        ({"radio": str(number), "kind": radio["kind"], "source": str(radio["source"])}, radio)
        for number, radio in enumerate(health["radios"], start=1)
    ]
    for part, states in ("broker", [({}, health["broker"])]), ("radio", radios):
        for suffix, meaning, key in (
            ("connected", f"1 while the {part} is connected", "connected"),
            ("reconnects_total", f"Times that the {part} was connected again", "reconnects"),
        ):
            yield _family(f"{part}_{suffix}", meaning, [(labels, state[key]) for labels, state in states])

    model, solve_ms = health["model"] or {}, health["solve_ms"]
    yield _by("nodes", "Nodes that are known, online or located", "state", health["nodes"])
    yield _single("links", "Directed links in the window", health["links"])
    yield _single("solves_total", "Solves finished", health["solves"])
    yield _single("last_solve_seconds", "Duration of the latest solve", solve_ms and solve_ms / 1000)
    yield _single("model_rssi_at_1m_dbm", "Fitted RSSI at one metre", model.get("rssi_at_1m"))
    yield _single("model_exponent", "Fitted path-loss exponent", model.get("exponent"))
    yield _single("model_sigma_db", "Scatter of the links about the model", model.get("sigma"))
    capability = {health["presence"]["capability"]: 1} if health["presence"] else {}
    yield _by("presence_capability", "What the links can tell of people", "capability", capability)


def _of_nodes(nodes: Sequence[NodeState]) -> Iterator[Metric]:
    online = {node.id: node.online for node in nodes}
    silence_s = {node.id: round(time.time() - node.last_seen_s, 1) for node in nodes if node.last_seen_s}
    battery = {node.id: node.battery_percent for node in nodes}
    radius_m = {node.id: node.position.radius95 for node in nodes}
    yield _by("node_online", "1 while the node is heard, 0 once it has gone quiet", "node", online)
    yield _by("node_last_seen_seconds", "Time since the node was heard", "node", silence_s)
    yield _by("node_battery_percent", "Battery charge, as the node reports it", "node", battery)
    yield _by("node_radius95_meters", "Radius of the node's 95 % error circle", "node", radius_m)


def _family(name: str, meaning: str, samples: Samples) -> Metric:
    """A counter if the name ends in _total, else a gauge. An unknown value has no sample."""
    name = f"lorafix_{name}"
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, meaning)
    for labels, value in samples:
        if value is not None:
            family.add_sample(name, labels, value)
    return family


def _single(name: str, meaning: str, value: float | None) -> Metric:
    return _family(name, meaning, [({}, value)])


def _by(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    return _family(name, meaning, [({label: key}, value) for key, value in values.items()])
