"""Radio tomography: where people are, from the way their bodies change the links. NumPy only, no I/O."""

from gateway.presence.tracker import Tracker
from gateway.presence.types import Capability, Image, Method, Person, Presence

__all__ = ["Capability", "Image", "Method", "Person", "Presence", "Tracker"]
