"""Saving readings as a links file, which is rotated and compressed as it grows."""

import asyncio
import csv
import errno
import gzip
import io
import os
import shutil
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

from lorafix.config.services import MEGABYTE, RecordSettings
from lorafix.errors import InputError
from lorafix.files.series import PACKED, earlier_parts, part_path, real_path
from lorafix.files.table import RECORDING_HEADER
from lorafix.files.text import as_cell
from lorafix.limits import MAX_NODES, RSSI_RANGE_DBM
from lorafix.readings.reading import Reading
from lorafix.system.flushing import keep_flushing
from lorafix.system.problems import Problems
from lorafix.system.storage import for_owner_only, replacing
from lorafix.system.threads import in_thread
from lorafix.track.events import Output

HEADER = RECORDING_HEADER.encode()
FLUSH_S = 2.0
RETRY_S = 600.0  # after a part could not be compressed
MAX_WAITING = 100_000  # readings; past this the newest are dropped and counted
TAIL_BYTES = 4_096  # longer than any row
PART_BYTES = 64 << 20  # before compression, and at most a quarter of the series' limit
NEARLY_FULL = 0.9  # of that limit
RESERVE_BYTES, RESERVE_SHARE = 250 * MEGABYTE, 0.05  # the lesser of these is left free on the disk


class Recorder(Output):
    """Feed it with `add`, and keep `run` going. A bad disk is reported, and stops nothing else."""

    def __init__(self, path: Path, settings: RecordSettings, problems: Problems) -> None:
        """Creates the file, for its owner only. Raises InputError, and leaves any other file alone."""
        self.path, self._problems = real_path(path), problems
        self.dropped = 0
        self._max_bytes = int(settings.max_mb * MEGABYTE)
        self._part_bytes = min(PART_BYTES, self._max_bytes // 4)
        self._waiting: deque[Reading] = deque()
        self._unsaved = b""  # rows that a failed flush will try again
        self._ids: set[str] = set()  # written to this part since the start
        self._rotated = True  # there may be a part to compress
        try:
            self._append(b"")
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(f"--record {path}: {error.strerror}") from None

    def add(self, reading: Reading) -> None:
        """Its time is Unix time. A level that no radio measures is left out."""
        if not RSSI_RANGE_DBM[0] <= reading.rssi_dbm <= RSSI_RANGE_DBM[1]:
            return
        if len(self._waiting) >= MAX_WAITING:
            self.dropped += 1
        else:
            self._waiting.append(reading)

    async def run(self) -> None:
        packing = asyncio.create_task(self._keep_packing(), name="packing")  # slow, so no flush waits for it
        try:
            await keep_flushing(self._flush_and_report, FLUSH_S)
        finally:
            packing.cancel()

    def flush(self) -> None:
        """Append what is waiting. Blocks. After OSError the file is whole, and the readings are kept."""
        if self._unsaved:
            self._append(self._unsaved)
        text, ids = io.StringIO(), set[str]()
        writer = csv.writer(text, lineterminator="\n")
        for _ in range(len(self._waiting)):
            tx, rx, rssi_dbm, snr_db, tx_power_dbm, channel, time_s, adaptive_power = self._waiting.popleft()
            moment = datetime.fromtimestamp(time_s or 0, UTC).isoformat(timespec="microseconds")
            row = moment.replace("+00:00", "Z"), as_cell(tx), as_cell(rx), rssi_dbm, snr_db, channel
            writer.writerow((*row, "adr" if adaptive_power else tx_power_dbm))
            ids.update((tx, rx))
        self._unsaved = text.getvalue().encode()
        size = self.path.stat().st_size if self.path.exists() else 0
        full = size + len(self._unsaved) > self._part_bytes or len(self._ids | ids) > MAX_NODES
        if full and size > len(HEADER):
            self._rotate()
        self._ids |= ids
        self._append(self._unsaved)

    def pack(self) -> str | None:
        """Compress the finished parts, and delete the oldest past the limit. Blocks. Returns a warning."""
        for number, part in earlier_parts(self.path).items():
            if (plain := part_path(self.path, number)) == part:
                _compress(plain)
            plain.unlink(missing_ok=True)
        sizes = {part: part.stat().st_size for part in earlier_parts(self.path).values()}
        needed = sum(sizes.values()) + self._part_bytes
        warning = (
            f"the recording {self.path} is near [record] max_mb, at which its oldest parts are deleted; "
            "move them elsewhere to keep them, or raise max_mb"
            if needed > NEARLY_FULL * self._max_bytes
            else None
        )
        for part in list(sizes)[:-1]:
            if needed > self._max_bytes:
                part.unlink()
                needed -= sizes[part]
        return warning

    async def _flush_and_report(self, last: bool) -> None:
        problem = None
        try:
            await in_thread(self.flush)
        except OSError as error:
            problem = f"cannot write the recording {self.path} ({error.strerror}); positions carry on"
        lost = f"{self.dropped:,} readings were left out of {self.path}, as the disk did not take them"
        self._problems.set("recording", problem)
        self._problems.set("recording_incomplete", lost if self.dropped else None)

    async def _keep_packing(self) -> None:
        warning, packed_s = None, 0.0
        while True:
            if self._rotated or (warning and time.monotonic() - packed_s > RETRY_S):
                self._rotated, packed_s = False, time.monotonic()
                try:
                    warning = await in_thread(self.pack)
                except OSError as error:
                    warning = (
                        f"cannot compress the recording {self.path} ({error.strerror}); it is kept as it is"
                    )
                self._problems.set("recording_size", warning)
            await asyncio.sleep(FLUSH_S)

    def _rotate(self) -> None:
        self._append(b"")  # a part must end in a whole row
        self.path.rename(part_path(self.path, max(earlier_parts(self.path), default=0) + 1))
        self._ids, self._rotated = set(), True

    def _append(self, rows: bytes) -> None:
        if rows:
            _check_room(self.path, len(rows))
        with open(self.path, "a+b", 0, opener=for_owner_only) as file:
            size = self._mend(file)
            data = memoryview(rows if size else HEADER + rows)
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
        if rows:
            self._unsaved = b""

    def _mend(self, file: io.FileIO) -> int:
        """Remove what a power cut left after the last whole row. Returns the size."""
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), len(HEADER), 0).rstrip() != HEADER.rstrip():
            problem = "it exists and is not a lorafix recording; choose another file"
            raise FileExistsError(errno.EEXIST, problem, str(self.path))
        whole = size
        while whole and not (tail := _before(file, whole)).endswith(b"\n"):
            whole -= len(tail.rpartition(b"\n")[2])
        return whole if whole == size else file.truncate(whole)


def _before(file: io.FileIO, end: int) -> bytes:
    return os.pread(file.fileno(), min(end, TAIL_BYTES), max(end - TAIL_BYTES, 0))


def _check_room(path: Path, needed: int) -> None:
    disk = shutil.disk_usage(path.parent)
    if disk.free - needed < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
        raise OSError(errno.ENOSPC, "the disk is nearly full, and the rest is left for the system")


def _compress(plain: Path) -> None:
    with (
        replacing(plain.with_name(plain.name + PACKED)) as file,
        plain.open("rb") as source,
        gzip.GzipFile(plain.name, "wb", 6, file) as packed,
    ):
        shutil.copyfileobj(source, packed)
