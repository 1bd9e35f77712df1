"""Saving readings as a links file."""

import csv
import errno
import io
import os
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

from gateway.files.text import as_cell

HEADER = b"time,tx,rx,rssi,snr,channel,tx_power\n"
MAX_WAITING = 100_000  # readings; past this the newest are dropped and counted
TAIL_BYTES = 4_096  # longer than any row

_Row = tuple[float, str, str, float, float | None, int, float | None]


class Recorder:
    """`write` may be called on one thread while `flush` runs on another."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dropped = 0
        self._waiting: deque[_Row] = deque()
        self._unsaved = b""  # rows that a failed flush will try again

    def write(
        self,
        time: float,
        tx: str,
        rx: str,
        rssi_dbm: float,
        snr_db: float | None = None,
        channel: int = 0,
        tx_power_dbm: float | None = None,
    ) -> None:
        """Keep one reading, at this Unix time, for the next flush."""
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append((time, tx, rx, rssi_dbm, snr_db, channel, tx_power_dbm))
        else:
            self.dropped += 1

    def flush(self) -> None:
        """Append what is waiting, creating the file for its owner only. Blocks.

        Raises OSError, and then leaves the file whole and keeps the readings. A file that is not a recording
        is left alone, with FileExistsError, so a flush at start-up checks the path.
        """
        if self._unsaved:
            self._append()
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        for _ in range(len(self._waiting)):
            time, tx, rx, *values = self._waiting.popleft()
            moment = datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")
            writer.writerow([moment.replace("+00:00", "Z"), as_cell(tx), as_cell(rx), *values])
        self._unsaved = text.getvalue().encode()
        self._append()

    def _append(self) -> None:
        with open(self.path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            data = memoryview(self._lead_in(file) + self._unsaved)
            size = file.seek(0, os.SEEK_END)
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
        self._unsaved = b""

    def _lead_in(self, file: io.FileIO) -> bytes:
        """What must come before new rows. Removes a last row that a power cut left unfinished."""
        size = file.seek(0, os.SEEK_END)
        if not size:
            return HEADER
        if os.pread(file.fileno(), len(HEADER), 0).rstrip() != HEADER.rstrip():
            problem = "it exists and is not a lorafix recording; choose another file"
            raise FileExistsError(errno.EEXIST, problem, str(self.path))
        last = os.pread(file.fileno(), TAIL_BYTES, max(size - TAIL_BYTES, 0)).rpartition(b"\n")[2]
        if last.count(b",") >= HEADER.count(b","):
            return b"\n"
        if last:
            file.truncate(size - len(last))
        return b""
