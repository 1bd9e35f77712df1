"""Links, anchors and outline files. docs/files.md describes them; a bad one raises InputError."""

from gateway.files.links import Recording, read_links
from gateway.files.recorder import Recorder
from gateway.files.sites import check_site, read_anchors, read_outline

__all__ = ["Recorder", "Recording", "check_site", "read_anchors", "read_links", "read_outline"]
