"""Warnings. One from the solver must last two rounds, since the first readings can suggest anything."""

import math
from collections.abc import Iterable

from lorafix.limits import MAX_LINKS, MAX_NODES
from lorafix.locate.types import Notice
from lorafix.readings.roster import Roster
from lorafix.track.window import Window

SHORTEST_S = 3.0
ANCHOR_NEWS_S = 3600.0  # an anchor is said to have moved again only after this long without the warning


class Notices:
    def __init__(self, roster: Roster, window: Window) -> None:
        self._lasting: list[Notice] = []
        self.recheck_s = math.inf  # when a solve should see whether a new one has lasted
        self._roster, self._window = roster, window
        self._since_s: dict[tuple[str, str | None], float] = {}
        self._anchor_moved_s: dict[str | None, float] = {}  # when the warning last stood

    def current(self) -> list[Notice]:
        notices = list(self._lasting)
        if self._roster.full:
            full = f"{MAX_NODES:,} nodes are known, which is the limit, so new ones are refused; forget some"
            notices.append(Notice("too_many_nodes", full))
        if self._window.links >= MAX_LINKS:
            full = f"{MAX_LINKS:,} links are heard, which is the limit; the weakest are left out"
            notices.append(Notice("too_many_links", full))
        return notices

    def update(self, warnings: Iterable[Notice], now_s: float) -> list[Notice]:
        """Take a solve's warnings. Returns those of moved anchors that are news."""
        notices = {(notice.code, notice.node): notice for notice in warnings}
        self._since_s = {cause: self._since_s.get(cause, now_s) for cause in notices}
        rounds_s = sorted(node.round_s for node in self._roster if node.round_s) or [0.0]
        wait_s = max(2 * rounds_s[len(rounds_s) // 2], SHORTEST_S)
        due_s = {cause: since_s + wait_s for cause, since_s in self._since_s.items()}
        self._lasting = [notice for cause, notice in notices.items() if now_s >= due_s[cause]]
        self.recheck_s = min((time_s for time_s in due_s.values() if now_s < time_s), default=math.inf)
        moved = [notice for notice in self._lasting if notice.code == "anchor_moved"]
        news = [
            each for each in moved if now_s - self._anchor_moved_s.get(each.node, -math.inf) >= ANCHOR_NEWS_S
        ]
        self._anchor_moved_s.update({notice.node: now_s for notice in moved})
        return news

    def forget(self, node_id: str) -> None:
        self._anchor_moved_s.pop(node_id, None)
