"""Checks of a radio or LoRaWAN server: whether it is reached, and what it hears. Nothing is transmitted."""

import asyncio
import grp
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from firmware_protocol import JITTER, ProtocolError, decode_beacon
from lorafix.cli.setup import Finding, counted
from lorafix.cli.setup.ports import serial_ports
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio, PacketRadio, TextRadio
from lorafix.daemon.reception import refusal_problem
from lorafix.errors import listed
from lorafix.readings.ingest import Ingest
from lorafix.readings.reading import Packet, Reading, Uplink, is_measurement
from lorafix.sources import serial_radios
from lorafix.sources.base import Radio, RadioStatus
from lorafix.sources.lorawan.source import NetworkServer

SET_UP_S = 15.0  # for a modem that reboots into another mode
SECOND_CHANCE_S = 3.0  # after its first fault, since opening the port may have rebooted it
POLL_S = 0.05
MOST_NODES_KEPT = 1_000

Checkable = PacketRadio | TextRadio | LorawanRadio


class RadioCheck:
    """Runs one radio, notes who was heard and what was not understood, and passes it all to `ingest`."""

    def __init__(self, radio: Checkable, settings: Settings, ingest: Ingest, listen_s: float) -> None:
        self.levels_dbm: dict[str, float] = {}
        self.accepted = 0
        self._radio, self._settings, self._ingest, self._listen_s = radio, settings, ingest, listen_s
        self._gateways: dict[str, bool] = {}  # whether each has a location
        self._foreign: Counter[str] = Counter()  # packets that are no beacon of this site, by reason
        self._garbled: Counter[str] = Counter()  # input that is no packet or reading

    async def check(self, *, as_node: bool) -> list[Finding]:
        radio, settings = self._radio, self._settings
        if isinstance(radio, LorawanRadio):
            driver: Radio = NetworkServer(radio, settings.mqtt)
            host, port = radio.broker(settings.mqtt).address
            works = f"subscribed to {radio.topic_filter} at {host}:{port}"
        elif obstacle := _obstacle(Path(radio.port)):
            return [obstacle]
        else:
            driver = serial_radios.create(radio, settings.air, settings.network.key_bytes)
            works = f"{radio.port} has a {radio.kind} that listens as [air] says"
            works = f"{radio.port} is open" if radio.kind in ("text", "framed") else works
        async with asyncio.TaskGroup() as group:
            running = group.create_task(driver.run(self), name="radio")
            problem = await _watch(driver.status, self._listen_s)
            running.cancel()
        if not problem:
            return [Finding("ok", "radio", works), *self._judge()]
        if as_node and " is in use" in problem:  # a node has no broker through which to say that it runs
            text = "is in use, as by a running `lorafix node`; stop that to test the radio"
            return [Finding("note", "radio", f"{driver.status.source} {text}")]
        return [Finding("FIX", "radio", problem)]

    def packet(self, packet: Packet) -> None:
        try:
            beacon = decode_beacon(packet.payload, self._settings.network.key_bytes or b"")
            self._note(str(beacon.node), packet.rssi_dbm)
        except ProtocolError as error:
            self._foreign[error.reason] += 1
        self._ingest.packet(packet)

    def reading(self, reading: Reading) -> None:
        if is_measurement(reading.rssi_dbm):
            self._note(reading.tx, reading.rssi_dbm)
        else:
            self._garbled["no_measurement"] += 1
        self._ingest.reading(reading)

    def uplink(self, uplink: Uplink) -> None:
        self._note(uplink.name or uplink.device, max(each.rssi_dbm for each in uplink.receptions))
        for each in uplink.receptions:
            self._gateways[each.gateway] = self._gateways.get(each.gateway, False) or bool(each.location)
        self._ingest.uplink(uplink)

    def rejected(self, reason: str) -> None:
        if reason not in ("air_crc", "cut_line"):  # neither is this radio's fault
            self._garbled[reason] += 1
        self._ingest.rejected(reason)

    def _note(self, node: str, rssi_dbm: float) -> None:
        self.accepted += 1
        if len(self.levels_dbm) < MOST_NODES_KEPT:
            self.levels_dbm[node] = rssi_dbm

    def _judge(self) -> Iterable[Finding]:
        lorawan = isinstance(self._radio, LorawanRadio)
        fault = refusal_problem(self._garbled, lorawan, overdue=True)
        if fault and not self.accepted and not self._foreign["bad_tag"]:
            return [Finding("FIX", "heard", f"{fault.cause} ({listed(self._garbled)}); {fault.fix}")]
        return self._judge_uplinks() if lorawan else self._judge_levels()

    def _judge_uplinks(self) -> Iterator[Finding]:
        if self.accepted:
            gateways, given = counted(len(self._gateways), "gateway"), self._settings.to_site().anchors
            text = f"{counted(self.accepted, 'uplink')} from {listed(self.levels_dbm)}, through {gateways}"
            yield Finding("ok", "heard", text)
            if unplaced := [eui for eui, placed in self._gateways.items() if not placed and eui not in given]:
                fix = "set it on the server (and make it public, on The Things Stack), or in [[nodes]]"
                yield Finding("note", "heard", f"no location comes with gateway {listed(unplaced)}; {fix}")
        else:
            skipped = f" ({listed(self._garbled)} skipped)" * bool(self._garbled)
            text = f"no uplink in {self._listen_s:g} s{skipped}; make a device send, or raise --listen"
            yield Finding("note", "heard", text)

    def _judge_levels(self) -> Iterator[Finding]:
        levels = listed(f"{node} ({dbm:.0f} dBm)" for node, dbm in self.levels_dbm.items())
        if self.accepted and self._radio.kind == "text":
            yield Finding("ok", "heard", f"{counted(self.accepted, 'reading')} from {levels}")
        elif self.accepted:
            text = f"{counted(self.accepted, 'beacon')} that the key fits, from {levels}"
            yield Finding("ok", "heard", text)
        if (own := getattr(self._radio, "node", None)) in self.levels_dbm:
            text = f"another radio beacons as {own}, which is this one's id; change node on one of them"
            yield Finding("FIX", "heard", text)
        if foreign := self._foreign["bad_tag"]:
            fix = "unless they are a neighbour's, copy the gateway's [network] key to every node"
            text = f"{counted(foreign, 'beacon')} that the key does not fit; {fix}"
            yield Finding("note" if self.accepted else "FIX", "heard", text)
        elif not self.accepted:
            yield self._explain_silence()

    def _explain_silence(self) -> Finding:
        kind, listen_s, others = self._radio.kind, self._listen_s, self._foreign.total()
        if kind == "text":
            text = f"no line in {listen_s:g} s; if the device prints rarely, raise --listen"
            return Finding("note", "heard", text)
        text = f"no beacon in {listen_s:g} s" + f", but {counted(others, 'other packet')}" * bool(others)
        round_s = math.ceil(self._settings.beacon.interval_s * (1 + JITTER)) + 1
        if listen_s < round_s:
            return Finding("note", "heard", f"{text}; once nodes are up, --listen {round_s} hears them all")
        return Finding("note", "heard", f"{text}; start a node, with an antenna and the same [air] as here")


def _obstacle(port: Path) -> Finding | None:
    """What can be told without opening the port."""
    if not os.path.exists(port):  # noqa: PTH110 - Path.exists raises where a folder may not be entered
        ports = listed(port.path for port in serial_ports() if port.usb)
        fix = f"set port to one of {ports}" if ports else "plug the radio in; `lorafix init` lists the ports"
        return Finding("FIX", "radio", f"{port} is not there; {fix}")
    if not os.access(port, os.R_OK | os.W_OK):
        group = {group.gr_gid: group.gr_name for group in grp.getgrall()}.get(port.stat().st_gid)
        fix = {
            "root": "only root may, so give it to the group dialout with a udev rule",
            "tty": "a login shell has it, so turn that off under Serial Port in `sudo raspi-config`",
        }.get(str(group), f"run `sudo usermod -aG {group} $USER`, then log in again")
        return Finding("FIX", "radio", f"no permission to open {port}; {fix}")
    return None


async def _watch(status: RadioStatus, listen_s: float) -> str | None:
    """Wait for the radio to start and then to listen. The result is its fault, if it has one."""
    await until(lambda: status.connected or status.problem, SET_UP_S)
    if not await until(lambda: status.connected, SECOND_CHANCE_S):
        return status.problem or f"the device on {status.source} does not start: check `kind`, and reset it"
    await until(lambda: status.problem, listen_s)
    return status.problem


async def until(condition: Callable[[], object], timeout_s: float) -> bool:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() >= deadline_s:
            return False
        await asyncio.sleep(POLL_S)
    return True
