"""LoRaWAN against its budgets. `load` and `measured` run a real daemon and Mosquitto, on Linux.

python -m benchmarks.lorawan parse            events a second, beside ChirpStack's own protobuf classes
python -m benchmarks.lorawan file             `lorafix.locate` on saved events
python -m benchmarks.lorawan load             5,000 devices, 100 gateways, 500 uplinks a second
python -m benchmarks.lorawan moves            the error of hourly devices that stand, are moved, or travel
python -m benchmarks.lorawan measured FOLDER  the error on measured uplinks, in each server's format
"""

import contextlib
import csv
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import lorafix
from lorafix.readings.lorawan.events import parse_event
from lorafix.readings.reading import Coordinates, Reception, Uplink
from lorafix.site.geodesy import Origin
from tests.support.broker import Listener, Mosquitto
from tests.support.daemon import ROOT, Daemon
from tests.support.lorawan import NOISE_DBM, SERVERS, check_against_schema, degrees, eui
from tests.support.town import Town
from tests.support.uplinks import encode

SIDE_M = 20_000
WEAKEST_SNR_DB = -12
PATIENCE_S = 60
SETTLING_S = 20  # for the corrections that follow as the site is learned


def city(devices: int, gateways: int, rounds: int) -> tuple[list[Uplink], dict[str, Coordinates]]:
    """The uplinks and the true places, with 6 dB of shadowing, 3 dB of fading and a new power each time."""
    rng = np.random.default_rng(0)
    masts, places = rng.uniform(0, SIDE_M, (gateways, 2)), rng.uniform(0, SIDE_M, (devices, 2))
    distance_m = np.linalg.norm(places[:, None] - masts, axis=2).clip(30)
    mean_dbm = -10 - 34 * np.log10(distance_m) + rng.normal(0, 6, distance_m.shape)
    located, uplinks = [degrees(xy) for xy in masts], []
    for _ in range(rounds):
        levels_dbm = mean_dbm + rng.normal(0, 3, mean_dbm.shape) - 2 * rng.integers(0, 4, (devices, 1))
        for number, row in enumerate(levels_dbm.round(1).tolist()):
            receptions = tuple(
                Reception(f"aa555a{k:010x}", level, round(min(level - NOISE_DBM, 10), 1), None, located[k])
                for k, level in enumerate(row)
                if level - NOISE_DBM > WEAKEST_SNR_DB or level == max(row)
            )
            uplinks.append(Uplink(eui(number), receptions, unix_s=1.8e9 + len(uplinks)))
    return uplinks, {eui(number): degrees(xy) for number, xy in enumerate(places)}


@contextlib.contextmanager
def running(server: str) -> Iterator[tuple[Daemon, Listener]]:
    """A daemon with one table of config, and every default of its own and of Mosquitto's."""
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Mosquitto(Path(name))) as broker:
        broker.start()
        text = f'[site]\nid = "test"\n[mqtt]\nport = {broker.port}\n[web]\nport = 0\n'
        text += f'[[radios]]\nkind = "{server}"\n'
        listener = broker.listen(f"{ROOT}/#")
        daemon = Daemon(Path(name), text, environment={"STATE_DIRECTORY": name})
        try:
            daemon.until(lambda: daemon.logged("radio connected"))
            yield daemon, listener
        finally:
            daemon.kill()


def send(listener: Listener, messages: list[tuple[str, bytes]], rate: float) -> list[float]:
    """Returns when each was sent."""
    began_s, sent_s = time.monotonic(), []
    for number, (topic, message) in enumerate(messages):
        time.sleep(max(began_s + number / rate - time.monotonic(), 0))
        listener.client.publish(topic, message)
        sent_s.append(time.monotonic())
    return sent_s


class Positions:
    """Each node's latest position, and when it first had a latitude."""

    def __init__(self, listener: Listener) -> None:
        self.rows: dict[str, Any] = {}
        self.placed_s: dict[str, float] = {}
        self.first: dict[str, Any] = {}
        listener.client.message_callback_add(f"{ROOT}/nodes/+/position", self._note)

    def _note(self, client: object, userdata: object, message: Any) -> None:
        node = message.topic.split("/")[-2]
        row = self.rows[node] = json.loads(message.payload or "{}")
        if row.get("latitude") is not None:
            self.placed_s.setdefault(node, time.monotonic())
            self.first.setdefault(node, row)

    def delays(self, sent_s: dict[str, float]) -> str:
        delays_s = [self.placed_s[node] - at_s for node, at_s in sent_s.items() if node in self.placed_s]
        return (
            f"{len(delays_s):,} of {len(sent_s):,} placed, after a median of {np.median(delays_s):.1f} s and "
            f"at most {max(delays_s, default=np.nan):.1f} s"
        )


def accuracy(rows: dict[str, Any], truth: dict[str, Coordinates]) -> str:
    placed = [rows[node] for node in truth if rows.get(node, {}).get("latitude") is not None]
    errors_m = np.array([Origin(*truth[r["node"]]).distance_m(r["latitude"], r["longitude"]) for r in placed])
    radii_m = [row["radius95"] for row in placed]
    return (
        f"{len(placed):,} with a mean error of {errors_m.mean():.0f} m, median {np.median(errors_m):.0f} m; "
        f"{100 * np.mean(errors_m <= radii_m):.0f} % inside; median radius {np.median(radii_m):.0f} m"
    )


def run(server: str, uplinks: list[Uplink], rate: float, truth: dict[str, Coordinates]) -> None:
    """Publish the uplinks to a new daemon, and say what comes out."""
    messages = [encode(server, uplink) for uplink in uplinks]
    with running(server) as (daemon, listener):
        positions, (before_s, _) = Positions(listener), usage(daemon)
        sent_s = send(listener, messages, rate)
        first_s = {up.device: at_s for up, at_s in reversed(list(zip(uplinks, sent_s, strict=True)))}
        wait(lambda: first_s.keys() <= positions.placed_s.keys())
        time.sleep(SETTLING_S)
        (busy_s, peak_mb), took_s = usage(daemon), time.monotonic() - sent_s[0]
        wait(lambda: listener.json(f"{ROOT}/health")["frames"]["accepted"] == len(messages))
        health = listener.json(f"{ROOT}/health")
    click.echo(f"{server}: {len(messages):,} uplinks in {sent_s[-1] - sent_s[0]:.1f} s; {health['frames']}")
    click.echo(f"  from a device's first uplink: {positions.delays(first_s)}")
    click.echo(f"  first positions: {accuracy(positions.first, truth)}")
    click.echo(f"  last positions: {accuracy(positions.rows, truth)}")
    click.echo(f"  {busy_s - before_s:.1f} s of CPU in {took_s:.0f} s, peak {peak_mb:.0f} MB")
    click.echo(f"  last solve {health['solve_ms']} ms, of {health['solves']}; warnings {health['warnings']}")


def wait(condition: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.5)


def usage(daemon: Daemon) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MB."""
    folder = Path(f"/proc/{daemon.process.pid}")
    ticks = sum(map(int, (folder / "stat").read_text().split()[13:15]))
    peak_kb = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    return ticks / os.sysconf("SC_CLK_TCK"), peak_kb / 1024


def cpu_s(work: Callable[[], object]) -> float:
    began_s = time.process_time()
    work()
    return time.process_time() - began_s


@click.group()
def main() -> None:
    pass


@main.command()
def parse() -> None:
    uplinks, _ = city(2_000, 100, 1)
    click.echo(f"{np.mean([len(uplink.receptions) for uplink in uplinks]):.1f} gateways an uplink")
    check_against_schema("{}")
    for name, server, read in (
        *((server, server, parse_event) for server in SERVERS),
        ("chirpstack-api", "chirpstack", check_against_schema),
    ):
        messages = [encode(server, uplink)[1] for uplink in uplinks]
        took_s = cpu_s(lambda: list(map(read, messages)))  # noqa: B023 - called at once
        click.echo(f"{name:<15} {len(messages) / took_s:,.0f} events a second")


@main.command()
@click.option("--devices", default=5_000)
@click.option("--rounds", default=4)
def file(devices: int, rounds: int) -> None:
    uplinks, _ = city(devices, 100, rounds)
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "events.ndjson"
        path.write_bytes(b"\n".join(encode("chirpstack", uplink)[1] for uplink in uplinks))
        took_s = cpu_s(lambda: lorafix.locate(path))
        click.echo(f"{len(uplinks):,} events, {path.stat().st_size / 1e6:.1f} MB: {took_s:.1f} s of CPU")


@main.command()
@click.option("--devices", default=5_000)
@click.option("--gateways", default=100)
@click.option("--rate", default=500.0, help="Uplinks a second.")
@click.option("--rounds", default=4, help="Uplinks of each device.")
def load(devices: int, gateways: int, rate: float, rounds: int) -> None:
    uplinks, truth = city(devices, gateways, rounds)
    run("chirpstack", uplinks, rate, truth)


@main.command()
@click.option("--seeds", default=3)
def moves(seeds: int) -> None:
    """Of 60 devices, ten are moved once, after six hours, and five every hour."""
    found = defaultdict(list)
    for seed in range(seeds):
        town = Town(seed)
        places = town.scattered(60)
        once, hourly = list(places)[:10], list(places)[10:15]
        for hour in range(12):
            elsewhere = town.scattered(60)
            places |= {device: elsewhere[device] for device in hourly + once * (hour == 6)}
            town.hours(places, 1)
            for device, xy in places.items():
                kind = "travelling" if device in hourly else "standing"
                if device in once and hour >= 6:
                    kind = "just moved" if hour == 6 else "moved earlier"
                if (at := town.position(device)).x is not None:
                    off_m = town.error_m(device, xy)
                    found[kind if hour else "first uplink"].append((off_m, off_m <= at.radius95, at.moving))
    for kind, rows in found.items():
        off_m, inside, moving = np.mean(rows, axis=0)
        click.echo(f"{kind:<14} mean {off_m:,.0f} m, {inside:.0%} inside the radius, {moving:.1%} moving")


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--rate", default=100.0, help="Uplinks a second; inf for as fast as the broker takes them.")
@click.option("--server", "servers", type=click.Choice(SERVERS), multiple=True, default=SERVERS)
def measured(folder: Path, rate: float, servers: tuple[str, ...]) -> None:
    """FOLDER has links.csv (tx, rx, rssi), and nodes.csv (node, latitude, longitude) for both ends."""
    nodes = list(csv.DictReader((folder / "nodes.csv").read_text().splitlines()))
    euis = {row["node"]: eui(number) for number, row in enumerate(nodes)}
    truth = {euis[row["node"]]: Coordinates(float(row["latitude"]), float(row["longitude"])) for row in nodes}
    heard = defaultdict(list)
    for row in csv.DictReader((folder / "links.csv").read_text().splitlines()):
        gateway = euis[row["rx"]]
        heard[euis[row["tx"]]].append(Reception(gateway, float(row["rssi"]), None, row["rx"], truth[gateway]))
    uplinks = [Uplink(node, tuple(each)) for node, each in heard.items()]
    for server in servers:
        run(server, uplinks, rate, {node: truth[node] for node in heard})


if __name__ == "__main__":
    main()
