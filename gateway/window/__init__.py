"""The third stage: the latest readings of each link, without those from a place that a node has left."""

from gateway.window.rolling import Snapshot, Window

__all__ = ["Snapshot", "Window"]
