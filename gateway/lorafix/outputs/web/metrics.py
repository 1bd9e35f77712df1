"""The daemon's state in Prometheus's text format, read at each scrape. No position is among it.

prometheus_client is not used, as it loads an HTTP server and client, and takes over a megabyte.
"""

import os
import resource
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lorafix.track.state import NodeState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})  # in a label's value
BOOTED_S = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)

Samples = Iterable[tuple[dict[str, str], float | None]]  # labels and value


def render(health: Mapping[str, Any], nodes: Sequence[NodeState], web_clients: int) -> str:
    clients = _single("web_clients", "Live maps open", web_clients)
    return "".join([*_of_health(health), *_of_nodes(nodes), clients, *_of_process()])


def _of_health(health: Mapping[str, Any]) -> Iterator[str]:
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


def _of_nodes(nodes: Sequence[NodeState]) -> Iterator[str]:
    online = {node.id: node.online for node in nodes}
    silence_s = {node.id: round(time.time() - node.last_seen_s, 1) for node in nodes if node.last_seen_s}
    battery = {node.id: node.battery_percent for node in nodes}
    radius_m = {node.id: node.position.radius95 for node in nodes}
    yield _by("node_online", "1 while the node is heard, 0 once it has gone quiet", "node", online)
    yield _by("node_last_seen_seconds", "Time since the node was heard", "node", silence_s)
    yield _by("node_battery_percent", "Battery charge, as the node reports it", "node", battery)
    yield _by("node_radius95_meters", "Radius of the node's 95 % error circle", "node", radius_m)


def _of_process() -> Iterator[str]:
    """The standard metrics. See proc_pid_stat(5)."""
    started, virtual, resident = map(
        int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19:22]
    )
    for name, meaning, value in (
        ("cpu_seconds_total", "User and system CPU time", time.process_time()),
        ("virtual_memory_bytes", "Virtual memory size", virtual),
        ("resident_memory_bytes", "Resident memory size", resident * resource.getpagesize()),
        ("start_time_seconds", "Unix time of the start", BOOTED_S + started / os.sysconf("SC_CLK_TCK")),
        ("open_fds", "Open file descriptors", len(list(Path("/proc/self/fd").iterdir()))),
        ("max_fds", "Limit on open file descriptors", resource.getrlimit(resource.RLIMIT_NOFILE)[0]),
    ):
        yield _family(name, meaning, [({}, value)], prefix="process")


def _family(name: str, meaning: str, samples: Samples, prefix: str = "lorafix") -> str:
    """A counter if the name ends in _total, else a gauge. An unknown value has no sample."""
    name, kind = f"{prefix}_{name}", "counter" if name.endswith("_total") else "gauge"
    text = f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"
    for labels, value in samples:
        if value is not None:
            pairs = ",".join(f'{key}="{each.translate(ESCAPES)}"' for key, each in sorted(labels.items()))
            text += f"{name}{pairs and f'{{{pairs}}}'} {float(value)}\n"
    return text


def _single(name: str, meaning: str, value: float | None) -> str:
    return _family(name, meaning, [({}, value)])


def _by(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> str:
    return _family(name, meaning, [({label: key}, value) for key, value in values.items()])
