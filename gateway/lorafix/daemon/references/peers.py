"""How references age: a link holds only for as long as the node at its other end stays where it was."""

import math
from collections.abc import Callable

import numpy as np

from lorafix.daemon.references.file import Peer, SavedReferences
from lorafix.locate.position import Position
from lorafix.site.geodesy import Origin
from lorafix.site.model import Site

MOVED = 0.01  # of the site's span: a smaller change of an anchor's place keeps its links


class Peers:
    """Keeps `saved.peers`. A method that returns True has outdated some links."""

    def __init__(self, saved: SavedReferences, clock: Callable[[], float]) -> None:
        self._saved, self._clock = saved, clock
        self._published: dict[str, Position] = {}  # of nodes other than anchors

    def watch(self, name: str) -> bool:
        """False if its place is unknown, so that a move would go unseen."""
        if name not in self._saved.peers and (peer := _standing(self._published.get(name), 0.0)):
            self._saved.peers[name] = peer
        return name in self._saved.peers

    def follow(self, at: Position) -> bool:
        """A published position of a node that is no anchor."""
        self._published[at.node] = at
        if (was := self._saved.peers.get(at.node)) is None or not (now := _standing(at, self._clock())):
            return False
        if not at.moving and _stayed(was, now, now.radius95):
            return False
        self._saved.peers[at.node] = now
        return was.since_s <= self._newest_s

    def carried_off(self, anchor: str) -> bool:
        """An anchor was found to have moved. That counts once, though a restart reports it again."""
        peer = self._saved.peers.get(anchor)
        if peer is None or peer.carried:
            return False
        update = {"since_s": self._clock(), "carried": True, "before": None}
        self._saved.peers[anchor] = peer.model_copy(update=update)
        return True

    def forget(self, name: str) -> None:
        self._published.pop(name, None)

    def drop_unused(self, site: Site) -> None:
        saved = self._saved
        used = {peer for each in saved.references for peer in (*each.heard_by, *each.hears)}
        saved.peers = {name: at for name, at in saved.peers.items() if name in used or name in site.anchors}

    def change_site(self, site: Site) -> None:
        saved = self._saved
        if site.origin and saved.origin and site.origin != saved.origin:
            self._carry_over(site, saved.origin, site.origin)
        saved.origin = site.origin or saved.origin
        corners = np.quantile(list(site.anchors.values()) or [(0, 0)], [0.1, 0.9], axis=0)
        slack_m, since_s = MOVED * math.dist(*corners), self._clock() if saved.references else 0
        for name, (x, y) in site.anchors.items():
            now = Peer(x=x, y=y, floor=site.floors[site.nodes[name].floor or 0].id, since_s=since_s)
            was = saved.peers.get(name)
            if was and was.before and was.since_s > self._newest_s:  # no reference has seen it there
                was = was.before
            if was and _stayed(was, now, slack_m):
                now = was.model_copy(update={"x": x, "y": y, "radius95": 0.0}) if was.radius95 else was
            elif was:
                now.before = was.model_copy(update={"before": None})
            saved.peers[name] = now

    @property
    def _newest_s(self) -> float:
        return self._saved.references[-1].time_s if self._saved.references else -math.inf

    def _carry_over(self, site: Site, old: Origin, new: Origin) -> None:
        """Restate every place about a new origin, unless the anchors kept their x and y, and so moved too."""
        saved = self._saved
        known = [(saved.peers[name], at) for name, at in site.anchors.items() if name in saved.peers]
        if known and np.median([math.dist((peer.x, peer.y), at) for peer, at in known]) < 0.01:
            return
        self._published.clear()
        earlier = [peer.before for peer in saved.peers.values() if peer.before]
        if spots := [*saved.references, *saved.peers.values(), *earlier]:
            degrees = old.to_degrees([(spot.x, spot.y) for spot in spots])
            for spot, (x, y) in zip(spots, new.to_metres(*degrees.T).tolist(), strict=True):
                spot.x, spot.y = x, y


def _standing(at: Position | None, since_s: float) -> Peer | None:
    if at is None or at.x is None or at.y is None or at.radius95 is None:
        return None
    return Peer(x=at.x, y=at.y, floor=at.floor, radius95=at.radius95, since_s=since_s)


def _stayed(was: Peer, now: Peer, slack_m: float) -> bool:
    near = math.dist((was.x, was.y), (now.x, now.y)) <= max(slack_m, was.radius95)
    return near and was.floor in (now.floor, None)
