"""Whether the radios hear other nodes, and if not, the likely cause."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from firmware_protocol import AirProfile, Beacon
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio, PacketRadio
from lorafix.sources.base import RadioStatus
from lorafix.system.problems import Problem

FIRST_WAIT_S = 300.0  # for the first frame, from nodes of unknown pace
LORAWAN_WAIT_S = 3 * 3600.0  # the same; many sensors send once an hour, or less
SHORTEST_WAIT_S, WAIT_INTERVALS = 30.0, 5  # from nodes whose interval is known
CLEAR_REFUSALS = 20  # so many refused frames and none accepted is a cause without waiting
CLEAR_LORAWAN_REFUSALS = 3  # a server's messages are few, and none of them is noise
HARMLESS = ("retained", "simulated")
UNREADABLE = "unreadable", "nothing that the radio delivers can be read", "check its kind and baud rate"
NOT_UPLINKS = "unreadable", "no message of the LoRaWAN server is a usable uplink", "check its kind and topic"
REFUSED = {  # by the commonest reason: the code, the cause and the fix
    "bad_tag": (
        "wrong_key",
        "beacons are heard, but none carries this site's key",
        "check [network] key on the gateway and on every node",
    ),
    "replay": (
        "all_replayed",
        "every beacon is refused as a replay",
        "if nodes were flashed anew, forget each by request",
    ),
    "out_of_range": (
        "impossible_levels",
        "every RSSI that the radio delivers is out of range",
        "check that its firmware reports dBm, with the minus sign",
    ),
    "no_measurement": (
        "no_measurement",
        "every RSSI is 0 or -200, which stand for no measurement",
        "have the firmware read it from the radio",
    ),
    "not_json": (
        "not_json",
        "the LoRaWAN server's messages are not JSON",
        "set its MQTT integration to JSON (in ChirpStack, json = true)",
    ),
}
BUSY_ABOVE = 0.1  # the share of the time that the heard nodes send; below it, losses are from weak links
TOLERABLE_LOSS = 0.5
LONGEST_GAP = 30  # beacons; a counter that jumps further has been through a restart


def refusal_problem(refused: Counter[str], lorawan: bool, overdue: bool = False) -> Problem | None:
    """What the commonest reason for refusal means, once there are enough refusals to tell."""
    telling = Counter({reason: count for reason, count in refused.items() if reason not in HARMLESS})
    enough = 2 if overdue else CLEAR_LORAWAN_REFUSALS if lorawan else CLEAR_REFUSALS
    if telling.total() < enough:
        return None
    advice = REFUSED.get(telling.most_common(1)[0][0], NOT_UPLINKS if lorawan else UNREADABLE)
    return Problem(*advice, blocking=True)


class SilenceCheck:
    """`frames` counts each outcome; a gateway's own beacons are not among them."""

    def __init__(self, frames: Counter[str], radios: Sequence[RadioStatus], settings: Settings) -> None:
        self._frames, self._radios = frames, radios
        self._when_accepted: Counter[str] = Counter()
        self.lorawan = all(isinstance(radio, LorawanRadio) for radio in settings.radios)
        self.first_wait_s = LORAWAN_WAIT_S if self.lorawan else FIRST_WAIT_S  # before silence means anything
        if all(isinstance(radio, PacketRadio) for radio in settings.radios):
            self.first_wait_s = max(SHORTEST_WAIT_S, WAIT_INTERVALS * settings.beacon.interval_s)

    def problem(self, overdue: bool) -> Problem | None:
        """Call every second or so. `overdue` says that some node should have been heard by now."""
        if self._frames["accepted"] > self._when_accepted["accepted"]:
            self._when_accepted = self._frames.copy()
        if not any(radio.connected for radio in self._radios):
            return None  # the radios say why
        ever_heard, refused = self._frames["accepted"] > 0, self._frames - self._when_accepted
        if (overdue or not ever_heard) and (problem := refusal_problem(refused, self.lorawan, overdue)):
            return problem
        if not overdue:
            return None
        fix = "check that the nodes are on, their [air] settings and the antenna"
        if self.lorawan:
            fix = f"check that devices send, and that the server publishes on {self._radios[0].source}"
        if ever_heard:
            cause = "nothing has been heard for so long that every node is offline"
            return Problem("all_offline", cause, fix, True)
        return Problem("nothing_heard", "nothing has been heard since the start", fix, True)


class _Traffic(NamedTuple):
    heard_s: float
    counter: int
    interval_s: float
    airtime_s: float
    sent_per_heard: float | None  # a running mean; None until it is heard twice


class ChannelLoad:
    """Tells collisions from the gaps in the beacons' counters, on a channel that is busy enough for them."""

    def __init__(self, profile: AirProfile, clock: Callable[[], float]) -> None:
        self._airtime_s, self._clock = cache(profile.airtime_s), clock
        self._senders: dict[int, _Traffic] = {}

    def note(self, beacon: Beacon, size: int) -> None:
        if beacon.timebase is not None:  # beacons in time slots do not collide
            return
        last, mean = self._senders.get(beacon.node), None
        if last:
            gap = min(abs(beacon.counter - last.counter), LONGEST_GAP)
            mean = gap if last.sent_per_heard is None else 0.8 * last.sent_per_heard + 0.2 * gap
        self._senders[beacon.node] = _Traffic(
            self._clock(), beacon.counter, beacon.interval_s, self._airtime_s(size), mean
        )

    def problems(self, blocking: bool) -> Iterator[Problem]:
        now_s = self._clock()
        self._senders = {
            node: sender
            for node, sender in self._senders.items()
            if now_s - sender.heard_s < LONGEST_GAP * sender.interval_s
        }
        senders = self._senders.values()
        gaps = [sender.sent_per_heard for sender in senders if sender.sent_per_heard]
        load = sum(sender.airtime_s / sender.interval_s for sender in senders)
        if load > BUSY_ABOVE and gaps and (lost := 1 - 1 / np.median(gaps)) > TOLERABLE_LOSS:
            yield Problem(
                "channel_overloaded",
                f"the channel is overloaded: even the {len(senders)} nodes that get through lose "
                f"{lost:.0%} of their beacons",
                "raise [beacon] interval_s on the nodes or give them time slots, as `lorafix plan` advises",
                blocking,
            )
