"""What the layout of the links cannot settle, whichever way it was solved, and how to tell the user."""

import numpy as np

from lorafix.arrays import Flags
from lorafix.locate import symmetry
from lorafix.locate.placement import Placement
from lorafix.locate.types import DB, USUAL_MODEL
from lorafix.site.model import Site

ELSEWHERE = "its links fit another place about as well; a neighbour off to one side would settle it"
ONE_LINK = "it has a link to one other node only, which gives a distance but no direction"
RING = "its links lead to one anchor only, so it could be anywhere on a ring around it"
MIRROR = (
    "the anchors that its links lead to lie in a line, so its mirror image fits too; add one off that line"
)
BUNCHED = "the tags may reach well beyond the anchors; spread those out, or draw the site's outline"
ODD_MODEL = "the readings do not fit a usual path-loss model; see the warning"
WEAK = "its links are too few or too noisy to place it closely; a node or anchor nearer to it would help"


def apply(placement: Placement, site: Site, uninformative: bool, odd_model: bool) -> dict[str, str]:
    """Widen radii and mark ambiguous nodes in place. Returns the reason for each node that needs one.

    Readings that are `uninformative` say nothing of distance, so a node may be anywhere on the site.
    """
    network, estimates, reasons = placement.network, placement.estimates, {}
    xy, radius_m, loose = estimates.xy.T, estimates.radius95, ~placement.network.anchored

    def doubt(nodes: Flags, reason: str) -> None:
        estimates.ambiguous[nodes] = True
        reasons.update({network.names[k]: reason for k in np.flatnonzero(nodes)})

    doubt(estimates.ambiguous.copy(), ELSEWHERE)
    doubt(loose & (network.degree == 1), ONE_LINK)
    drawn = site.outline is not None
    for part in symmetry.find(network, xy):
        across_m = np.hypot(*(part.image(xy) - xy))
        if part.normal is None:
            doubt(part.members, RING)
        elif part.straight and not drawn:
            doubt(part.members, MIRROR)
        elif part.anchors in placement.unmirrored or not network.meshed or len(site.floors) > 1:
            continue  # both sides have been weighed
        else:  # in a narrow corridor, a node and its image are the same answer
            doubt(part.members & (across_m > radius_m), MIRROR)
        if network.meshed:  # a tag's belief already covers its image
            radius_m += across_m

    for node in np.flatnonzero(loose & (radius_m < placement.least_radius_m)):
        radius_m[node] = placement.least_radius_m
        reasons.setdefault(network.names[node], BUNCHED)

    corners = np.array(site.outline) if site.outline else network.landmarks.T + network.origin
    if uninformative:
        farthest_m = np.max([np.hypot(xy[0] - x, xy[1] - y) for x, y in corners], axis=0)
        if not drawn:  # or as far from its anchors as its links would be long on a usual site
            mean_dbm = network.total(network.rssi_dbm) / network.degree
            farthest_m += np.exp((USUAL_MODEL.rssi_at_1m - mean_dbm) / DB / USUAL_MODEL.exponent)
        radius_m[loose] = np.maximum(radius_m, farthest_m)[loose]
    for node in np.flatnonzero(radius_m > np.hypot(*np.ptp(corners, axis=0)) / 2):
        reasons.setdefault(network.names[node], ODD_MODEL if odd_model else WEAK)

    # Nodes with just the same links get the same answer, which covers where each was put.
    np.maximum.at(radius_m, network.twin, radius_m + np.hypot(*(xy - xy[:, network.twin])))
    estimates.put(np.arange(network.size), estimates.rows(network.twin))
    return reasons
