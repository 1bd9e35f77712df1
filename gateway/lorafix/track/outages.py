"""When each LoRaWAN gateway has been up. What it missed while it was down was not too far away."""

import numpy as np

from lorafix.arrays import Floats
from lorafix.readings.columns import Readings
from lorafix.readings.roster import Roster

GRACE_S = 60.0  # a gateway may be up, and hear nothing, for this much longer than usual


class Outages:
    """Nodes go by their roster indices."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._spans_s: dict[int, tuple[float, float]] = {}  # since and until when each is taken to be up

    def __bool__(self) -> bool:
        """Whether any gateway has been heard."""
        return bool(self._spans_s)

    @property
    def up_since_s(self) -> Floats:
        """The end of each gateway's last outage, and NaN for other nodes."""
        since_s = np.full(len(self._roster.by_index), np.nan)
        since_s[list(self._spans_s)] = [span_s[0] for span_s in self._spans_s.values()]
        return since_s

    def note(self, new: Readings) -> None:
        for index in np.unique(new.rx[new.adaptive_power]).tolist():
            if gateway := self._roster.by_index[index]:
                first_s = float(new.time_s[new.rx == index].min())
                since_s, until_s = self._spans_s.get(index, (first_s - GRACE_S, first_s))
                was_down = first_s > until_s + GRACE_S
                self._spans_s[index] = first_s if was_down else since_s, gateway.listening_until_s

    def forget(self, index: int) -> None:
        self._spans_s.pop(index, None)
