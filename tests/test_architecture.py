"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A part may import only from the layers above its own.
LAYERS = [
    "VERSION arrays errors limits",
    "site system",
    "config",
    "readings",
    "locate",
    "broker files simulation",
    "sources track",
    "presence",
    "outputs",
    "api daemon",
    "cli",
    "__init__ __main__",
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer.split()}
STOPWATCH = "time.perf_counter"  # for solve_ms
IMPURE = {
    "asyncio",
    "datetime",
    "io",
    "logging",
    "os",
    "pathlib",
    "socket",
    "subprocess",
    "sys",
    "threading",
    "time",
}


@cache
def imports(path):
    """Dotted names, with what is imported from a module as their last part."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: relative import"
            names += (f"{node.module}.{alias.name}" for alias in node.names)
    return names


def test_data_flows_one_way():
    backwards = []
    for path in (ROOT / "gateway/lorafix").rglob("*.py"):
        part = path.relative_to(ROOT).parts[2].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("lorafix.")} - {part}
        backwards += [(path.name, other) for other in used if RANK[other] >= RANK[part]]
    assert backwards == []


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("firmware_protocol", {"firmware_protocol", "cobs"}),
        ("gateway/lorafix/locate", {"lorafix", "numpy", "shapely"}),
        ("gateway/lorafix/presence", {"lorafix", "numpy"}),
    ],
)
def test_the_protocol_and_the_cores_know_no_io_and_no_clock(package, allowed):
    pure = sys.stdlib_module_names - IMPURE | allowed
    used = {(path.name, name) for path in (ROOT / package).rglob("*.py") for name in imports(path)}
    assert {
        (file, name) for file, name in used if name != STOPWATCH and name.split(".")[0] not in pure
    } == set()


@pytest.mark.parametrize(
    ("library", "home"),
    [("scipy", None), ("matplotlib", "plots"), ("amqtt", "demonstration"), ("paho", "broker")],
)
def test_heavy_and_optional_libraries_stay_in_their_place(library, home):
    paths = (ROOT / "gateway/lorafix").rglob("*.py")
    users = {path.parent.name for path in paths if any(n.split(".")[0] == library for n in imports(path))}
    assert users == ({home} if home else set())


def test_the_daemon_starts_without_the_libraries_that_few_runs_need():
    program = "import sys, lorafix.daemon.service, lorafix.outputs.web.server; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    rare = {"PIL", "dateutil", "matplotlib", "prometheus_client", "pymap3d", "rich", "tomlkit"}
    assert rare & set(loaded.split()) == set()
