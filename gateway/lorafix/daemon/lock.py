"""One daemon owns a site's files. Its lock file also holds the health that the broker cannot pass on."""

import asyncio
import contextlib
import fcntl
import json
import os
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from lorafix.errors import InputError
from lorafix.system.storage import site_path, try_lock
from lorafix.system.threads import in_thread

LOCK_FILE = "site-{}.lock"
TRIES, BETWEEN_TRIES_S = 8, 0.25  # for an earlier daemon that is on its way out


class SiteLock:
    """Held until the process ends, however it ends. Raises InputError if another daemon has it."""

    def __init__(self, folder: Path, site_id: str) -> None:
        self._descriptor: int | None = None
        self._note, self._changed = b"", asyncio.Event()
        with contextlib.suppress(OSError):  # a folder that takes no lock takes no state, and saving says so
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(site_path(folder, LOCK_FILE, site_id), os.O_RDWR | os.O_CREAT, 0o600)
            for _ in range(TRIES):
                if try_lock(descriptor, fcntl.LOCK_EX):
                    self._descriptor = descriptor
                    self._write(b"")
                    return
                time.sleep(BETWEEN_TRIES_S)
            os.close(descriptor)
            raise InputError(
                f"another lorafix is running the site {site_id!r} with its state in {folder}; "
                "stop it, or give this site its own [site] id"
            )

    def leave_note(self, health: Mapping[str, Any] | None) -> None:
        """What `read_note` is to find from now on."""
        note = json.dumps(health).encode() if health else b""
        if note != self._note:
            self._note = note
            self._changed.set()

    async def run(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            await in_thread(partial(self._write, self._note))

    def _write(self, note: bytes) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):  # the log and the page still have the verdict
                os.ftruncate(self._descriptor, os.pwrite(self._descriptor, note, 0))


def read_note(folder: Path, site_id: str) -> bytes:
    """The `health` payload of a running daemon that has trouble with its broker; otherwise nothing."""
    try:
        with site_path(folder, LOCK_FILE, site_id).open("rb") as file:
            return b"" if try_lock(file.fileno(), fcntl.LOCK_SH) else file.read()
    except OSError:
        return b""
