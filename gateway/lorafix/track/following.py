"""The nodes that may be moving: each one's filter, and whether it is in transit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorafix.arrays import Flags, Floats
from lorafix.locate.position import Estimates
from lorafix.track.filter import Tracks, update
from lorafix.track.motion import CALM_NATS, MOVING_DB
from lorafix.track.sightings import Senders, Sighting, Sightings

SHADOW_S = 1.5  # a moving node's shadowing stays much the same for this long,
SHADOW_S_A_M = 0.15  # or this much for each metre between anchors, since a wider site has larger obstacles
SHORTEST_STEP_S = 1.0
TRAVEL = 1.3  # radius95 covers this many times the way that a node has lately gone between readings
SLOWING = 0.6  # the least share of that way that is expected of its next step
FIRST_STEP = 1.3  # times the usual shift: the readings that raise the alarm were picked for being odd
RESTLESS = 3  # moves in a row, after which a node is in transit even if it is still within its radius

Motion = NDArray[Any]  # rows of `MotionStates.nodes`
_NODE = np.dtype([("time_s", "f8"), ("xy", "f8", 2), ("step_m", "f8"), ("in_transit", "?")])


def senders(motion: Motion, gain_db: Floats, fading_db: float, spacing_m: float) -> Senders:
    """How much of each node's readings is new at each step."""
    going = (2 / (1 + np.exp(motion["calm"]))).clip(max=1)  # 1 at even odds of moving, and 0 once it is calm
    shared = 1 + max(SHADOW_S, SHADOW_S_A_M * spacing_m) / motion["round_s"].clip(SHORTEST_STEP_S)
    return Senders(gain_db, going * max(MOVING_DB**2 - fading_db**2, 0), shared)


class Follower:
    """Nodes go by their roster indices."""

    def __init__(self) -> None:
        self._tracks: dict[int, tuple[Tracks, NDArray[Any]]] = {}

    def __contains__(self, index: int) -> bool:
        return index in self._tracks

    def start(self, index: int, stay: Estimates, floors: int, time_s: float) -> None:
        """It was last at its `stay` at this time."""
        self._tracks[index] = Tracks.leaving(stay, floors), np.array([(time_s, stay.xy[0], 0, False)], _NODE)

    def forget(self, index: int) -> None:
        self._tracks.pop(index, None)

    def step(
        self, sightings: Sightings, seen: Sighting, motion: Motion, stays: Estimates
    ) -> tuple[Floats, Estimates, Flags]:
        """The beliefs, their summaries, and who is in transit. `motion` and `stays` are of the nodes seen."""
        roaming, index, moved = sightings.roaming, seen.nodes.tolist(), motion["moves"] > 0
        own = np.concatenate([self._tracks[k][1] for k in index])
        elapsed_s = np.nan_to_num(motion["heard_s"] - own["time_s"], posinf=0).clip(0)
        tracks = Tracks.joined([self._tracks[k][0] for k in index])
        log_priors = roaming.log_priors(np.where(moved, roaming.leaving, 0.0), passing=True)
        tracks, belief = update(tracks, sightings.map.grid, log_priors, seen.log_likelihood, elapsed_s)
        found = roaming.summarise(belief)

        doubt_m = np.hypot(np.maximum(stays.radius95, found.radius95), roaming.metres_a_db)
        displaced = np.hypot(*(found.xy - stays.xy).T) > doubt_m * np.where(own["step_m"] > 0, 1, FIRST_STEP)
        crossed = (found.floor != stays.floor) | ((found.on_site < 0.5) != (stays.on_site < 0.5))
        displaced |= crossed & np.isfinite(stays.radius95)
        own["in_transit"] |= moved & (
            displaced | (motion["calm"] <= -CALM_NATS) | (motion["moves"] >= RESTLESS)
        )
        step_m = np.hypot(*(found.xy - own["xy"]).T) * np.minimum(motion["round_s"] / elapsed_s.clip(1e-3), 1)
        own["step_m"] = np.fmax(step_m, SLOWING * own["step_m"])
        own["time_s"], own["xy"] = motion["heard_s"], found.xy
        self._tracks.update({k: (tracks.row(row), own[row : row + 1].copy()) for row, k in enumerate(index)})
        ahead_m = TRAVEL * own["step_m"] * own["in_transit"]
        return belief, found._replace(radius95=np.hypot(found.radius95, ahead_m)), own["in_transit"]
