"""The daemon's hold on its state file. A bad disk never stops positions."""

import hashlib
import logging
import time
from pathlib import Path

from firmware_protocol import ReplayGuard
from lorafix.daemon.state import SavedState, StateFile
from lorafix.limits import FEWEST_ANCHORS, MAX_NODES
from lorafix.site.model import Site
from lorafix.system.flushing import keep_flushing
from lorafix.system.problems import Problems
from lorafix.system.storage import site_path
from lorafix.system.threads import in_thread
from lorafix.track.pipeline import Pipeline

LOOK_S = 2.0
TRIES, BETWEEN_TRIES_S = 8, 0.25  # for a read error that passes

log = logging.getLogger(__name__)


class Persistence:
    """Make it once the site's lock is held. Raises InputError for a file from a newer version."""

    def __init__(
        self, folder: Path, site: Site, key: bytes | None, problems: Problems, *, lorawan: bool = False
    ) -> None:
        self._file, self._problems = StateFile(site_path(folder, "site-{}.json", site.id)), problems
        self._key_id = hashlib.sha256(b"lorafix key id" + (key or b"")).hexdigest()[:8]
        self._digest: int | None = None
        state = self._load(site, lorawan)
        self._readable, self.loaded = state is not None, state or SavedState()
        counters = self.loaded.counters if self.loaded.key_id == self._key_id else None
        self.guard = ReplayGuard(counters, 2 * MAX_NODES)

    async def run(self, pipeline: Pipeline) -> None:
        """Save now and then, and at the end. A file that could not be read is not overwritten."""
        self.loaded = SavedState()  # the pipeline has it now
        if self._readable:
            await keep_flushing(lambda last: self._save(pipeline, last), LOOK_S)

    def _load(self, site: Site, lorawan: bool) -> SavedState | None:
        for _ in range(TRIES):
            try:
                state, damage = self._file.load()
            except OSError as error:
                cause = error.strerror
                time.sleep(BETWEEN_TRIES_S)
                continue
            # A site without anchors may be in the middle of an edit, unless they are LoRaWAN gateways.
            if (lorawan or len(site.anchors) >= FEWEST_ANCHORS) and state.is_of_another(site):
                damage = self._file.set_aside("is of a site with other anchors", ".other")
                state = SavedState(key_id=state.key_id, counters=state.counters)
            if damage:
                log.warning(damage)
            return state
        self._problems.set(
            "state_unreadable",
            f"the state file {self._file.path} cannot be read ({cause}), so it is left alone and nothing is "
            "saved; mend its owner or the disk, and restart",
        )
        return None

    async def _save(self, pipeline: Pipeline, last: bool) -> None:
        digest = _digest(pipeline)
        if last or self._file.due(time.monotonic(), news=digest != self._digest):
            state, problem = SavedState.of(pipeline, self._key_id, self.guard.export()), None
            try:
                await in_thread(lambda: self._file.save(state))
                self._digest = digest
            except OSError as error:
                problem = (
                    f"cannot save the state to {self._file.path} ({error.strerror}), so a restart would "
                    "learn the site again; make room on the disk, or let lorafix write there"
                )
            self._problems.set("state_not_saved", problem)


def _digest(pipeline: Pipeline) -> int:
    """Changes when there is news that should not wait for the routine save."""
    paces = frozenset((node.id, int(node.pace_timeout_s or 0).bit_length() // 2) for node in pipeline.roster)
    return hash((paces, pipeline.previous is None, pipeline.gateways_revision))
