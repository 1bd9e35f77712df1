"""Joins the references to the bus, the pipeline and the disk."""

import asyncio
import math
import time
from pathlib import Path

from lorafix.daemon.references import file
from lorafix.daemon.references.actions import ReferenceActions
from lorafix.daemon.references.collection import ReferenceStore
from lorafix.readings.columns import Readings
from lorafix.readings.reading import Coordinates
from lorafix.system.flushing import keep_flushing
from lorafix.system.problems import Problems
from lorafix.system.threads import in_thread
from lorafix.track.events import Event, NodeEvent, NodeForgotten, Output, PositionChanged, SiteChanged
from lorafix.track.pipeline import Pipeline

LOOK_S, RETRY_S = 1.0, 30.0
# GPS references come in a stream, so they are learned and saved at gaps that double.
FIRST_GAP_S, LONGEST_GAP_S = 5.0, 3600.0


class References(Output):
    """An output of the bus. It first teaches the pipeline when the bus tells it the site."""

    def __init__(self, path: Path, pipeline: Pipeline, problems: Problems) -> None:
        """Raises InputError for a file from a later release."""
        self._path, self._pipeline, self._problems = path, pipeline, problems
        self._gap_s, self._due_s = FIRST_GAP_S, math.inf  # when to learn from new fixes, and to save
        self._new_fixes = False
        self._writing = asyncio.Lock()
        self._unreadable: str | None = None
        self._collection = ReferenceStore(self._load(), time.time)
        self.actions = ReferenceActions(self._collection, pipeline, self._commit, self._unreadable).by_name
        pipeline.ingest.on_fix = self._take_fix

    def handle(self, event: Event) -> None:
        collection, changed = self._collection, False
        match event:
            case SiteChanged(site=site):
                collection.change_site(site)
                changed = bool(collection.saved.references)
            case NodeEvent(kind="anchor_moved", node=node):
                changed = collection.peers.carried_off(node.id)
            case PositionChanged(node=node) if node.id not in collection.site.anchors:
                changed = collection.peers.follow(node.position)
            case NodeForgotten(node=node_id, requested=requested):
                collection.peers.forget(node_id)
                changed = requested and collection.remove(lambda each: each.node == node_id) > 0
        if changed:  # before the next solve, to which the old floors and metres may mean something else
            self._pipeline.teach(collection.survey())
            self._due_s = 0

    async def run(self) -> None:
        await keep_flushing(self._flush, LOOK_S)

    def _take_fix(self, node: str, at: Coordinates, readings: Readings) -> None:
        if self._collection.add_fix(node, at, readings):
            self._new_fixes, self._due_s = True, min(self._due_s, time.monotonic() + self._gap_s)

    async def _commit(self) -> None:
        self._pipeline.teach(self._collection.survey(), requested=True)
        self._due_s = 0
        await self._flush(last=False)

    async def _flush(self, last: bool) -> None:
        async with self._writing:
            if self._due_s == math.inf or (time.monotonic() < self._due_s and not last):
                return
            self._due_s = math.inf
            if self._new_fixes:
                self._new_fixes, self._gap_s = False, min(2 * self._gap_s, LONGEST_GAP_S)
                self._pipeline.teach(self._collection.survey())
            if self._unreadable:
                return
            saved, problem = self._collection.saved, None
            copy = saved.model_copy(update={"references": list(saved.references), "peers": dict(saved.peers)})
            try:
                await in_thread(lambda: file.save(self._path, copy))
            except OSError as error:
                problem = (
                    f"cannot save the references to {self._path} ({error.strerror}), so a restart would lose "
                    "the new ones; make room on the disk, or let lorafix write there"
                )
                self._due_s = min(self._due_s, time.monotonic() + RETRY_S)
            self._problems.set("references_not_saved", problem)

    def _load(self) -> file.SavedReferences:
        try:
            try:
                return file.load(self._path)
            except ValueError:
                aside = self._path.replace(self._path.with_suffix(".damaged"))
                problem = (
                    f"the references in {self._path} are damaged, and kept as {aside.name}; add them again"
                )
        except OSError as error:
            self._unreadable = problem = (
                f"the references in {self._path} cannot be read ({error.strerror}), so they are left alone "
                "and no more are stored; mend the file's owner or the disk, and restart"
            )
        self._problems.set("references_unreadable", problem)
        return file.SavedReferences()
