"""The radios' sink: authenticates beacons, counts each reading once, and collects readings into batches."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from firmware_protocol import MAX_NODE_ID, Beacon, ProtocolError, ReplayGuard, decode_beacon
from lorafix.limits import MAX_NODES, RSSI_RANGE_DBM
from lorafix.readings.clashes import Clashes
from lorafix.readings.columns import COLUMNS, Readings, extremes
from lorafix.readings.levels import LevelScreen
from lorafix.readings.lorawan.gateways import Gateways
from lorafix.readings.lorawan.gps import FreshFixes
from lorafix.readings.probation import Probation
from lorafix.readings.reading import Coordinates, Packet, Reading, Uplink, is_measurement
from lorafix.readings.roster import Roster, RosterEntry

ALL_IDS = (1 << MAX_NODE_ID + 1) - 1


@dataclass(slots=True)
class _Reporter:
    """What has been taken from one node's reports."""

    counted: dict[int, int] = field(default_factory=dict)  # by neighbour: the last beacon's low counter bits
    unreported: int = ALL_IDS  # a bit for each id that no report has covered yet
    direct_s: float = -math.inf  # when one of its readings last came straight to us, and not in a report


class Ingest:
    """`record` gets every reading between known nodes, with the monotonic time of its measurement."""

    def __init__(
        self,
        roster: Roster,
        key: bytes,
        guard: ReplayGuard,
        clock: Callable[[], float],
        record: Callable[[float, Reading], None] | None = None,
    ) -> None:
        self.frames: Counter[str] = Counter(accepted=0)
        self.readings = 0
        self.heard_s: float | None = None  # when another node was last accepted; our own beacons do not count
        self.gateways, self.clashes = Gateways(), Clashes()
        self.levels, self.probation = LevelScreen(), Probation()
        self.on_beacon: Callable[[Beacon, int], None] | None = None  # each new beacon, with its size
        self.on_fix: Callable[[str, Coordinates, Readings], None] | None = None  # a GPS tracker's uplink
        self._roster, self._key, self._guard, self._clock, self._record = roster, key, guard, clock, record
        self._fixes = FreshFixes()
        self._unchecked = False  # whether any reading came from the user's own firmware or file
        self._rows = array("d")  # the values of each reading in turn, in the order of COLUMNS
        self._reporters: defaultdict[RosterEntry, _Reporter] = defaultdict(_Reporter)

    def rejected(self, reason: str) -> None:
        self.frames[reason] += 1

    def reading(self, reading: Reading) -> None:
        if not is_measurement(reading.rssi_dbm):
            self.rejected("no_measurement")
            return
        if not reading.adaptive_power:
            tx, rx = self._roster.id_of(reading.tx), self._roster.id_of(reading.rx)
            if (tx, rx) != reading[:2] and tx != rx:
                reading = reading._replace(tx=tx, rx=rx)
            self.probation.count(reading, known=tx in self._roster.by_id and rx in self._roster.by_id)
            self._unchecked = True
        now_s = self._accept()
        self._add(now_s if reading.time_s is None else reading.time_s, reading, authentic=False)

    def uplink(self, uplink: Uplink) -> None:
        now_s, known = self._accept(), self._roster.by_id
        start = len(self._rows)
        for gateway, rssi_dbm, snr_db, name, location in uplink.receptions:
            reading = Reading(uplink.device, gateway, rssi_dbm, snr_db, None, uplink.channel, now_s, True)
            self._add(now_s, reading)
            if entry := known.get(gateway):
                entry.name = name or entry.name
                if location:
                    self.gateways.note(gateway, location)
        if entry := known.get(uplink.device):
            entry.name = uplink.name or entry.name
        if self.on_fix and len(self._rows) > start and (fix := self._fixes.of(uplink)):
            self.on_fix(uplink.device, fix, self._in_columns(self._rows[start:]))

    def packet(self, packet: Packet) -> None:
        now_s, beacon = self._clock(), None
        try:
            beacon = decode_beacon(packet.payload, self._key)
            admission = self._guard.admit(beacon, packet.receiver, now_s)
        except ProtocolError as error:
            self.rejected(error.reason)
            if beacon:
                self.clashes.refused(beacon, packet.payload, now_s)
            return
        sender, receiver = self._roster.id_of(str(beacon.node)), self._roster.id_of(packet.receiver)
        if sender != receiver:
            self._accept()
            if admission.reading:
                reading = Reading(sender, receiver, packet.rssi_dbm, packet.snr_db, beacon.tx_power_dbm)
                self._add(now_s, reading)
                if entry := self._roster.by_id.get(receiver):
                    self._reporters[entry].direct_s = now_s
        if admission.report:
            self.clashes.accepted(beacon, packet.payload)
            if self.on_beacon:
                self.on_beacon(beacon, len(packet.payload))
            self._take_report(beacon, sender, now_s)

    def take(self) -> Readings:
        """The readings since the last call. Each is a sign of life from both of its ends."""
        batch, self._rows = self._in_columns(self._rows), array("d")
        if batch and self._unchecked:
            given, batch = len(batch), self.levels.passed(batch)
            if given > len(batch):
                self.frames["no_measurement"] += given - len(batch)
        if not batch:
            return batch
        self.readings += len(batch)
        first_s, last_s = extremes(len(batch.nodes), batch.time_s, batch.tx, batch.rx)
        for index in np.flatnonzero(last_s > -np.inf).tolist():
            if node := self._roster.by_index[index]:
                if not node.online:
                    node.saw(float(first_s[index]))
                node.saw(float(last_s[index]))
        return batch

    def forget(self, node: RosterEntry) -> None:
        """Call `take` first: the node's index may go to another."""
        self._reporters.pop(node, None)
        self.gateways.forget(node.id)
        self._fixes.forget(node.id)

    def _accept(self) -> float:
        self.frames["accepted"] += 1
        self.heard_s = self._clock()
        return self.heard_s

    def _in_columns(self, rows: "array[float]") -> Readings:
        columns = np.asarray(rows).reshape(-1, len(COLUMNS)).T.copy()
        return Readings.of(self._roster.names, **dict(zip(COLUMNS, columns, strict=True)))

    def _take_report(self, beacon: Beacon, sender: str, now_s: float) -> None:
        reporter = _Reporter()
        if node := self._roster.by_id.get(sender):
            reporter = self._reporters[node]
            if reporter.unreported:
                from_first, to_last = ALL_IDS << beacon.first, (2 << beacon.last) - 1
                covered = from_first & to_last if beacon.first <= beacon.last else from_first | to_last
                reporter.unreported &= ~(covered | 1 << beacon.node)
            node.reports_all = beacon.listens and not beacon.overflowed and not reporter.unreported
            node.interval_s, node.battery_percent = beacon.interval_s, beacon.battery_percent
            node.saw(now_s)
        counted = reporter.counted
        if len(counted) > MAX_NODES:
            counted.clear()
        entries = beacon.neighbours, beacon.heard_counters, beacon.rssi_dbm, beacon.snr_db
        measured = self._guard.date(beacon, now_s)
        for neighbour, low_bits, rssi, snr, sent in zip(*entries, measured, strict=True):
            if sent is None or sent.time_s <= reporter.direct_s or counted.get(neighbour) == low_bits:
                continue
            counted[neighbour] = low_bits
            if rssi < RSSI_RANGE_DBM[0]:
                self.rejected("out_of_range")
                continue
            # A sender that no gateway hears is taken to be set up like the node that reports it.
            power = beacon.tx_power_dbm if sent.tx_power_dbm is None else sent.tx_power_dbm
            self._add(sent.time_s, Reading(self._roster.id_of(str(neighbour)), sender, rssi, snr, power))

    def _add(self, time_s: float, reading: Reading, *, authentic: bool = True) -> None:
        known = self._roster.by_id
        for end in (reading.tx, reading.rx):
            if end in known:
                continue
            vouched = reading.adaptive_power  # by a LoRaWAN server, and the next uplink may be hours off
            held = [] if vouched else self.probation.offer(end, time_s, reading, authentic=authentic)
            if held is not None:
                if self._roster.full:
                    self.rejected("too_many_nodes")
                    return
                self._roster.add(end, time_s).spelled_exactly = True
                for earlier in held:  # one whose other end is still unknown is held for that end too
                    self._keep(earlier.time_s, earlier.reading)
        self._keep(time_s, reading)

    def _keep(self, time_s: float, reading: Reading) -> None:
        """Only if both ends are known."""
        tx, rx, rssi, snr, power, channel, _, adaptive = reading
        sender, receiver = self._roster.by_id.get(tx), self._roster.by_id.get(rx)
        if sender is None or receiver is None:
            return
        if adaptive:
            sender.lorawan = receiver.lorawan = True
        snr, power = math.nan if snr is None else snr, math.nan if power is None else power
        self._rows.extend((sender.index, receiver.index, rssi, snr, power, channel, time_s, adaptive))
        if self._record:
            self._record(time_s, reading)
