"""Where state is kept, and how a file is replaced so that a power cut leaves the old or the new one."""

import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from lorafix.errors import InputError


def state_directory() -> Path:
    """systemd's StateDirectory, else the user's XDG state folder."""
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "lorafix"


def escaped(text: str) -> str:
    """Percent-encodes only what a file's name or a topic's level cannot hold, and the percent sign."""
    return "".join(quote(c, safe="") if c in "%/+#" or not c.isprintable() else c for c in text)


def site_path(folder: Path, pattern: str, site_id: str) -> Path:
    """One of a site's files. The id takes the place of {} in the pattern."""
    return folder / pattern.format(escaped(site_id).encode()[:128].decode(errors="ignore"))


def read_versioned(path: Path, newest: int) -> bytes | None:
    """A JSON file that states its version, or None if there is none.

    Raises OSError, ValueError if it is damaged, and InputError if a later release wrote it.
    """
    try:
        data = path.read_bytes()
        if (version := json.loads(data)["version"]) > newest:
            raise InputError(
                f"{path}: from a newer lorafix (format {version}); upgrade, or move the file away"
            )
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (LookupError, TypeError, RecursionError) as error:
        raise ValueError("it has no version") from error
    return data


def for_owner_only(name: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(name, flags, 0o600)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk. Blocks, and raises OSError."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    try:
        with open(draft, "wb", opener=for_owner_only) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        if draft.is_file():  # a part of it would only fill the disk
            draft.unlink()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def try_lock(descriptor: int, kind: int) -> bool:
    """False if another process holds a lock that rules out this kind."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share_like(path: Path, model: os.stat_result) -> None:
    """Let those read a new file or folder who may read the model, as far as the daemon may, and no others."""
    mode = stat.S_IMODE(model.st_mode)
    with contextlib.suppress(OSError):  # the systemd unit forbids it
        os.chown(path, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)
    with contextlib.suppress(OSError):  # then it stays private to the daemon's user
        if path.stat().st_gid != model.st_gid:
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # its new group is anybody
        if path.is_dir():
            mode |= stat.S_IRWXU | (mode & 0o044) >> 2  # whoever may read may enter
        path.chmod(mode)
