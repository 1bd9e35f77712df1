"""The daemon against its budgets, as a real process with a real Mosquitto. Linux only.

    python -m benchmarks.daemon start            seconds from launch to `online`
    python -m benchmarks.daemon ingest           beacons a second through a pseudo-terminal, while solving
    python -m benchmarks.daemon week [--days N]  memory, CPU and disk writes, on a clock that skips the waits
    python -m benchmarks.daemon pages            each page and request
    python -m benchmarks.daemon zones            the event loop's longest stall, with the most zones allowed

`--nodes` sets the size of the site.
"""

import cmath
import contextlib
import json
import math
import random
import statistics
import struct
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import click

from firmware_protocol import AirProfile, Beacon, Heard, NodeConfig, encode_beacon, encode_frame
from lorafix.limits import MAX_ZONES
from lorafix.simulation.network import Simulation
from tests.support.broker import Mosquitto, free_port
from tests.support.daemon import ROOT, Daemon, anchor_tables, write
from tests.support.terminal import Terminal

KEY = bytes(range(16))
AREA_PER_NODE_M2 = 30
NEIGHBOURS = 20
ZONE_CORNERS = 120
ENDLESS_S = 86_400
PAGES = ("/", "/api/events", "/api/links?node=1", "/api/fit", "/metrics", "/healthz")

# Waiting costs no time: when nothing is ready and no worker runs, the clock jumps to the next timer.
SKIPPING_CLOCK = """
import selectors, threading, time
skipped, real_clock, real_select = 0.0, time.monotonic, selectors.DefaultSelector.select
real_time, real_gettime = time.time, time.clock_gettime
time.monotonic, time.time = lambda: real_clock() + skipped, lambda: real_time() + skipped
time.clock_gettime = lambda clock: real_gettime(clock) + skipped
def select(self, timeout=None):
    global skipped
    workers = [thread for thread in threading.enumerate() if thread.daemon]
    for worker in workers:
        worker.join()
    ready = real_select(self, 0)
    if not ready and not workers:
        skipped += timeout or 0
    return ready
selectors.DefaultSelector.select = select
"""

# The port is replaced by a file of timed frames, since a pseudo-terminal cannot follow that clock.
TAPED_RADIO = """
import lorafix.system.footprint; lorafix.system.footprint.economise()
import asyncio, struct
from firmware_protocol import FrameDecoder
from lorafix.sources import base, serial_radios
class Tape:
    status = base.RadioStatus("framed", "tape", connected=True)
    async def run(self, sink):
        decoder, began_s, tape = FrameDecoder(), time.monotonic(), open({path!r}, "rb")
        while head := tape.read(10):
            due_s, size = struct.unpack("<dH", head)
            await asyncio.sleep(began_s + due_s - time.monotonic())
            for heard in decoder.feed(tape.read(size)):
                sink.packet(base.Packet(heard.payload, "gateway", heard.signal_dbm, heard.snr_db))
serial_radios.create = lambda *_: Tape()
"""

nodes_option = click.option("--nodes", default=50, show_default=True)


def side_m(nodes: int) -> float:
    return math.sqrt(nodes * AREA_PER_NODE_M2)


def anchors_for(nodes: int) -> dict[str, tuple[float, float]]:
    side = side_m(nodes)
    return {str(n + 1): (side * (n % 3) / 2, side * (n // 3)) for n in range(6)}


def settings(broker: Mosquitto, web_port: int, nodes: int, radio: str, zones: str | None) -> str:
    """The map, history, presence, an outline, zones and Home Assistant are all on."""
    side = side_m(nodes)
    zones = zones or "".join(
        f'[[zones]]\nid = "room{n}"\npolygon = {[[left, 0], [right, 0], [right, side], [left, side]]}\n'
        for n, (left, right) in enumerate(pairwise(side * quarter / 4 for quarter in range(5)))
    )
    return (
        f'[site]\nid = "test"\noutline = {[[0, 0], [side, 0], [side, side], [0, side]]}\n'
        f"[mqtt]\nport = {broker.port}\nkeepalive_s = 3600\n[web]\nport = {web_port}\n"
        f'[network]\nkey = "{KEY.hex()}"\n[presence]\nenabled = true\n[home_assistant]\nenabled = true\n'
        f"{anchor_tables(anchors_for(nodes))}{zones}[[radios]]\n{radio}\n"
    )


@contextlib.contextmanager
def running(
    nodes: int, prelude: str = "", solve_every_s: float = 5, zones: str | None = None, record: bool = False
) -> Iterator[tuple]:
    """Yields the daemon once it is online, a subscriber, its serial port, its web address and the wait."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))  # on a real disk
        broker = stack.enter_context(contextlib.closing(Mosquitto(folder))).start()
        port, web_port, listener = stack.enter_context(Terminal(folder / "tty")), free_port(), broker.listen()
        radio = f'kind = "framed"\nport = "{port.path}"'
        began_s = time.perf_counter()
        text, environment = settings(broker, web_port, nodes, radio, zones), {"STATE_DIRECTORY": str(folder)}
        text += f"[solver]\ninterval_s = {solve_every_s}\n"
        daemon = Daemon(
            folder,
            text,
            *("--record", folder / "readings.csv") * record,
            prelude=prelude,
            environment=environment,
        )
        stack.callback(daemon.kill)
        daemon.until(lambda: listener.latest.get(f"{ROOT}/status") == "online", pause_s=0.005)
        yield daemon, listener, port, f"http://127.0.0.1:{web_port}", time.perf_counter() - began_s


def usage(daemon: Daemon, memory: str = "VmRSS") -> tuple[float, float, float]:
    """Resident MB, CPU seconds, and MB sent to the disk."""
    process = Path("/proc", str(daemon.process.pid))
    lines = (process / "status").read_text().splitlines() + (process / "io").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    resident_kib, written = int(fields[memory].split()[0]), int(fields["write_bytes"])
    return resident_kib * 1024 / 1e6, sum(map(int, ticks)) / 100, written / 1e6


def layout(nodes: int) -> dict[int, tuple[float, float]]:
    rng, side = random.Random(0), side_m(nodes)
    places = {n: (rng.uniform(0, side), rng.uniform(0, side)) for n in range(1, nodes + 1)}
    return places | {int(n): at for n, at in anchors_for(nodes).items()}


def beacon_rounds(nodes: int, rounds: int) -> list[bytes]:
    """Framed beacons, each reporting its sender's nearest neighbours."""
    rng, side, places = random.Random(1), side_m(nodes), layout(nodes)
    nearest = {
        n: sorted(sorted(places, key=lambda m, at=at: math.dist(at, places[m]))[1 : NEIGHBOURS + 1])
        for n, at in places.items()
    }

    def rssi(here: tuple[float, float], there: tuple[float, float]) -> int:
        return round(-35 - 28 * math.log10(math.dist(here, there) + 0.5) + rng.gauss(0, 2))

    def frame(node: int, counter: int) -> bytes:
        ids = tuple(nearest[node])
        levels = tuple(rssi(places[node], places[other]) for other in ids)
        counters = tuple((counter - (other > node)) & 0xFF for other in ids)
        beacon = Beacon(node, counter, 14, 30, 90, ids, levels, (5.0,) * len(ids), counters, overflowed=True)
        return encode_frame(Heard(encode_beacon(beacon, KEY), rssi(places[node], (side / 2, side / 2)), 5))

    return [b"".join(frame(node, counter) for node in sorted(places)) for counter in range(1, rounds + 1)]


def record_site(tape, nodes: int, hours: int) -> None:
    places, rng = layout(nodes), random.Random(2)
    site = Simulation(NodeConfig(0, KEY, AirProfile(), 30), places, {"gateway": (side_m(nodes) / 2,) * 2})
    with click.progressbar(range(1, hours + 1), label="simulating", file=sys.stderr) as bar:
        for hour in bar:
            for packet in site.run(3600 * hour):
                frame = encode_frame(Heard(packet.payload, packet.rssi_dbm, packet.snr_db))
                tape.write(struct.pack("<dH", site.now_s, len(frame)) + frame)
            site.carry(
                str(rng.randint(7, nodes)), (rng.uniform(0, side_m(nodes)), rng.uniform(0, side_m(nodes)))
            )
    tape.flush()


def ask(daemon: Daemon, listener, action: str) -> dict:
    answers = len(listener.on(f"{ROOT}/response/{action}"))
    listener.publish(f"{ROOT}/request/{action}", "")
    return json.loads(daemon.until(lambda: listener.on(f"{ROOT}/response/{action}")[answers:], 300, 0.001)[0])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@nodes_option
def start(nodes: int) -> None:
    waits_s, cpu_s = [], []
    for _ in range(7):
        with running(nodes) as (daemon, *_, wait_s):
            waits_s.append(wait_s)
            cpu_s.append(usage(daemon)[1])
            click.echo(f"{wait_s:.2f} s", err=True)
    click.echo(f"start to online: median {statistics.median(waits_s):.2f} s, worst {max(waits_s):.2f} s")
    click.echo(f"CPU by then: median {statistics.median(cpu_s):.2f} s")


@main.command()
@nodes_option
@click.option("--beacons", default=100_000, show_default=True)
def ingest(nodes: int, beacons: int) -> None:
    click.echo("making beacons", err=True)
    rounds = beacon_rounds(nodes, beacons // nodes)
    with running(nodes) as (daemon, listener, port, *_):
        daemon.until(lambda: daemon.logged("radio connected"))
        began_s, (_, cpu_before_s, _) = time.perf_counter(), usage(daemon)
        with click.progressbar(rounds, label="writing") as bar:
            for data in bar:
                write(port, data)
        ask(daemon, listener, "solve")
        took_s, (resident_mb, cpu_s, _) = time.perf_counter() - began_s, usage(daemon)
        seen = len(listener.on(f"{ROOT}/health"))
        health = json.loads(daemon.until(lambda: listener.on(f"{ROOT}/health")[seen + 1 :])[0])
    sent = len(rounds) * nodes
    click.echo(
        f"{sent / took_s:,.0f} beacons a second ({sent / (cpu_s - cpu_before_s):,.0f} per CPU second) "
        f"through {health['solves']} solves; {sent - health['frames']['accepted']} of {sent:,} lost; "
        f"{health['readings']:,} readings; {resident_mb:.0f} MB"
    )


@main.command()
@nodes_option
@click.option("--days", default=7.0, show_default=True)
@click.option("--solve-every", default=5.0, show_default=True, help="Seconds; more is quicker to run.")
@click.option("--record", is_flag=True, help="Record every reading as well.")
def week(nodes: int, days: float, solve_every: float, record: bool) -> None:
    """Nodes beacon every 30 s on a simulated channel, and one is carried elsewhere every hour."""
    with contextlib.ExitStack() as stack:
        tape = stack.enter_context(tempfile.NamedTemporaryFile())
        record_site(tape, nodes, math.ceil(24 * days) + 1)
        prelude = SKIPPING_CLOCK + TAPED_RADIO.format(path=tape.name)
        daemon, listener, _, web, _ = stack.enter_context(running(nodes, prelude, solve_every, record=record))

        samples_mb = []

        def health() -> dict:
            listener.messages.clear()
            samples_mb.append(usage(daemon)[0])
            return listener.json(f"{ROOT}/health")

        click.echo("  day    median MB  CPU % of a core  disk MB so far  online  solve ms")
        last_s = last_cpu_s = 0.0
        for step in range(1, 15):
            daemon.until(
                lambda step=step: health().get("uptime_s", 0) >= days * 86_400 * step / 14, ENDLESS_S
            )
            urllib.request.urlopen(f"{web}/metrics").read()
            now, (_, cpu_s, disk_mb) = health(), usage(daemon)
            resident_mb = statistics.median_low(samples_mb)
            samples_mb.clear()
            passed_s, day = now["uptime_s"] - last_s, now["uptime_s"] / 86_400
            click.echo(
                f"{day:5.2f} {resident_mb:12.1f} {100 * (cpu_s - last_cpu_s) / passed_s:16.2f} "
                f"{disk_mb:15.2f} {now['nodes']['online']:7} {now['solve_ms']:9}"
            )
            last_s, last_cpu_s = now["uptime_s"], cpu_s
        click.echo(f"peak resident memory: {usage(daemon, 'VmHWM')[0]:.1f} MB")
        click.echo(f"{len(daemon.log.splitlines())} log lines; warnings now: {now['warnings']}")


@main.command()
@nodes_option
def pages(nodes: int) -> None:
    with running(nodes) as (daemon, listener, port, web, _):
        daemon.until(lambda: daemon.logged("radio connected"))
        write(port, b"".join(beacon_rounds(nodes, 32)))
        ask(daemon, listener, "solve")
        time.sleep(2)

        def fetch(path: str) -> None:
            with urllib.request.urlopen(web + path) as page:
                _ = (
                    next(line for line in page if line.startswith(b"data:"))
                    if "events" in path
                    else page.read()
                )

        jobs = {path: lambda path=path: fetch(path) for path in PAGES}
        jobs |= {
            f"request/{a}": lambda a=a: ask(daemon, listener, a)
            for a in ("solve", "reset_calibration", "empty")
        }
        for name, job in jobs.items():
            took_ms = []
            for _ in range(5):
                time.sleep(0.6)  # the map's feed reads the daemon twice a second at most
                began_s = time.perf_counter()
                job()
                took_ms.append(1000 * (time.perf_counter() - began_s))
            click.echo(f"{name:28} median {statistics.median(took_ms):7.1f} ms, worst {max(took_ms):7.1f} ms")
        click.echo(f"resident: {usage(daemon)[0]:.0f} MB")


@main.command()
@nodes_option
def zones(nodes: int) -> None:
    """Round zones on a grid. /healthz is asked all along, through solves and a reload."""
    across, text = math.isqrt(MAX_ZONES - 1) + 1, ""
    step = side_m(nodes) / across
    for n in range(MAX_ZONES):
        centre = complex(n % across + 0.5, n // across + 0.5) * step
        ring = [centre + cmath.rect(step / 2, k * math.tau / ZONE_CORNERS) for k in range(ZONE_CORNERS)]
        text += f'[[zones]]\nid = "z{n}"\npolygon = {[[round(p.real, 2), round(p.imag, 2)] for p in ring]}\n'
    with running(nodes, zones=text) as (daemon, listener, port, web, wait_s):
        daemon.until(lambda: daemon.logged("radio connected"))
        time.sleep(2)
        rounds, waits_s, (_, cpu_before_s, _) = beacon_rounds(nodes, 40), [], usage(daemon)
        began_s = time.perf_counter()
        for number, data in enumerate(rounds):
            write(port, data)
            if number == len(rounds) // 2:
                daemon.reload(daemon.config.read_text().replace('id = "z0"', 'id = "renamed"'))
            for _ in range(20):
                asked_s = time.perf_counter()
                with contextlib.suppress(urllib.error.HTTPError):
                    urllib.request.urlopen(f"{web}/healthz").read()
                waits_s.append(time.perf_counter() - asked_s)
                time.sleep(0.05)
        resident_mb, cpu_s, _ = usage(daemon)
        health = listener.json(f"{ROOT}/health")
        click.echo(
            f"online after {wait_s:.1f} s; longest wait {max(waits_s):.2f} s, median "
            f"{1000 * statistics.median(waits_s):.0f} ms; {cpu_s - cpu_before_s:.1f} s of CPU in "
            f"{time.perf_counter() - began_s:.0f} s; {resident_mb:.0f} MB; "
            f"{health['nodes']['located']} located; {health['broker']['reconnects']} reconnections; "
            f"{daemon.logged('config reloaded')} reload"
        )


if __name__ == "__main__":
    main()
