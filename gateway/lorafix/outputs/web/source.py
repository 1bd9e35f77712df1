"""What the web pages need of the daemon. Every call is made on the event loop."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lorafix.config import Settings
from lorafix.locate.types import Links, Solution
from lorafix.outputs.history.archive import Archive
from lorafix.presence.types import Image
from lorafix.track.state import NodeState


class DaemonView(NamedTuple):
    settings: Settings  # as they were at the start
    config: Path | None  # the file that `reload` reads, and the editor writes
    history: Archive | None  # None when history is off
    site_file: Callable[[], Path | None]  # the file that the config names for the site
    nodes: Callable[[], list[NodeState]]  # with a later `last_seen_s` than events have
    health: Callable[[], dict[str, Any]]  # the topic's payload
    presence: Callable[[], dict[str, Any] | None]  # the topic's payload, or None when presence is off
    image: Callable[[int], Awaitable[Image | None]] | None  # the tomography image of a floor
    solved: Callable[[], tuple[Links, Solution] | None]  # new objects after each solve
    reload: Callable[[], Awaitable[None]]  # raises InputError
    request: Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any]]]  # as MQTT's; raises InputError
