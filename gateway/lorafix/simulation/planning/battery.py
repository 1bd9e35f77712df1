"""How long a battery lasts in a tag, which sleeps between beacons, and in a node that listens."""

from typing import NamedTuple

from firmware_protocol import AirProfile, beacon_bytes
from lorafix.simulation.planning.traffic import Traffic

USABLE = 0.8  # of the rated capacity
SELF_DISCHARGE_A_YEAR = 0.03  # of a lithium primary cell
HOURS_A_YEAR = 8_766
SENDING_MA_AT_0_DBM, SENDING_MA_PER_DB = 46.6, 3.4  # a RAK3172, measured at 0 and 20 dBm

Lives = dict[str, dict[str, float]]  # days, by board and then for "tag" and "listener"


class PowerDraw(NamedTuple):
    """docs/planning.md gives the sources."""

    asleep_ma: float
    awake_ma: float
    awake_s: float  # for each beacon, besides its airtime
    processor_ma: float  # on top of the radio's current while sending
    listening_ma: float


BOARDS = {
    "rak3172": PowerDraw(asleep_ma=0.0017, awake_ma=8, awake_s=0.01, processor_ma=0, listening_ma=8.4),
    "heltec-v3": PowerDraw(asleep_ma=0.025, awake_ma=45, awake_s=0.25, processor_ma=41, listening_ma=35),
}


def battery_lives(capacity_mah: float, profile: AirProfile, traffic: Traffic) -> Lives:
    radio_ma = SENDING_MA_AT_0_DBM + SENDING_MA_PER_DB * max(profile.tx_power_dbm, 0)

    def days(board: PowerDraw, idle_ma: float, airtime_s: float) -> float:
        beacon_mas = (radio_ma + board.processor_ma) * airtime_s + board.awake_ma * board.awake_s
        self_discharge_ma = SELF_DISCHARGE_A_YEAR * capacity_mah / HOURS_A_YEAR
        return USABLE * capacity_mah / (idle_ma + beacon_mas / traffic.interval_s + self_discharge_ma) / 24

    return {
        name: {
            "tag": days(board, board.asleep_ma, profile.airtime_s(beacon_bytes(0))),
            "listener": days(board, board.listening_ma, traffic.airtime_s),
        }
        for name, board in BOARDS.items()
    }
