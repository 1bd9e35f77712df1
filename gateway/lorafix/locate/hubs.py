"""Receivers that were given no position, on a site of tags. A few of them do not make it a mesh."""

import numpy as np

from lorafix.arrays import Flags, Indices

TAGS_PER_RELAY = 10  # with fewer, the links of a node that hears anchors are too large a part to set aside


def find(mounted: Flags, a: Indices, b: Indices) -> Flags:
    """The nodes that serve tags as anchors do. A mesh has no such nodes.

    Of two nodes that hear each other, the hub is the one that no anchor hears, or else the busier one.
    """
    node, other = np.r_[a, b], np.r_[b, a]
    size, free = len(mounted), ~mounted[node] & ~mounted[other]
    apart = np.bincount(node, mounted[other], size) == 0
    rank = np.bincount(node, minlength=size) + size * apart
    hubs: Flags = np.bincount(node, free & (rank[node] >= rank[other]), size) > 0
    count, anchors = np.count_nonzero(hubs), np.count_nonzero(mounted)
    # Relays that hear anchors or each other are well placed themselves, and a mesh's fit makes use of that.
    relaying = (hubs[node] & (hubs | mounted)[other]).any()
    return hubs & (not relaying or count <= min(anchors / 3, (size - anchors) / TAGS_PER_RELAY))
