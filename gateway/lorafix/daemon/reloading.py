"""Reading the config again, for SIGHUP and for the page's editor."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from lorafix.config import Settings, load
from lorafix.config.loading import SITE_TABLES
from lorafix.errors import InputError
from lorafix.site.model import Site
from lorafix.system.lifetime import on_hangup
from lorafix.system.problems import Problems
from lorafix.system.threads import in_thread

log = logging.getLogger(__name__)


class Reloader:
    """Only the site can change without a restart. `apply` is given each new one."""

    def __init__(
        self, settings: Settings, path: Path | None, problems: Problems, apply: Callable[[Site], None]
    ) -> None:
        self.settings, self._path, self._problems, self._apply = settings, path, problems, apply
        self._lock = asyncio.Lock()

    async def reload(self) -> None:
        """A file that is refused raises InputError, and changes nothing."""
        if (path := self._path) is None:
            return
        async with self._lock:
            try:
                new = await in_thread(lambda: load(path))  # many zones take seconds to check
                if new.site.id != self.settings.site.id:
                    raise InputError(f"{path}: a new [site] id needs a restart")
            except InputError as error:
                problem = f"the config was not reloaded: {error}"
                self._problems.set("not_reloaded", problem, subject=str(error))
                raise
            site_tables = {table: getattr(new, table) for table in SITE_TABLES}
            self.settings = self.settings.model_copy(update=site_tables)
            waiting = ", ".join(name for name, table in new if table != getattr(self.settings, name))
            restart = f"the changes to {waiting} are not yet in force; restart to apply them"
            self._problems.set("not_reloaded", None)
            self._problems.set("restart_needed", restart if waiting else None, subject=waiting)
            site = new.to_site()
            self._apply(site)
            log.info("config reloaded", extra={"anchors": len(site.anchors), "zones": len(site.zones)})

    async def run(self) -> None:
        wanted = asyncio.Event()
        on_hangup(wanted.set)
        while await wanted.wait():
            wanted.clear()
            with contextlib.suppress(InputError):  # health has it
                await self.reload()
