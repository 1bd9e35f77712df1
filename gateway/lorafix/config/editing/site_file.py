"""The file that describes the site: read, changed and replaced. Everything here blocks."""

import codecs
import errno
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lorafix.config.editing.changes import Rewriter
from lorafix.config.editing.draft import Draft
from lorafix.config.loading import SITE_TABLES, load, parse
from lorafix.config.schema import Settings
from lorafix.errors import InputError, SiteError
from lorafix.limits import MAX_CONFIG_BYTES
from lorafix.site.geodesy import Origin
from lorafix.system.storage import share_like, write_atomically

PREVIOUS_SUFFIX = ".previous"


class ChangedMeanwhileError(Exception):
    """The file is no longer the one that was read."""


class DraftError(InputError):
    """A mistake in one entry of a draft. `table` is "floors", "outlines", "zones" or "nodes"."""

    def __init__(self, problem: str, table: str, entry_id: str | None) -> None:
        super().__init__(problem)
        self.table, self.entry_id = table, entry_id


class SiteFile:
    """The config, or the file that its `[site] file` names, as it is now. Raises InputError."""

    def __init__(self, config: Path, running_origin: Origin | None) -> None:
        """Unless the file gives an origin, the draft's metres are those of the running site."""
        self.path = (load(config, check_site=False).site.file or config).absolute()
        self._bytes = self._read()
        self._text = self._bytes.decode("utf-8-sig")
        self._settings = parse(self._text, self.path)
        site = self._settings.to_site()
        has_own = self._settings.site.latitude is not None
        self.origin = site.origin if has_own else running_origin or site.origin
        self.draft = Draft.of(self._settings, self.path.parent, self.origin)
        if not site.origin and self.draft.has_places:  # in metres, and with no place on Earth
            self.origin = None

    @property
    def version(self) -> str:
        """It covers the site and nothing else, so it tells nothing of a secret."""
        return f"{self.draft.digest} {self.origin}" if self.origin else self.draft.digest

    def save(self, wanted: Draft) -> None:
        """Raises DraftError, another InputError or ChangedMeanwhileError, and then nothing has changed."""
        zones, nodes = _in_order(wanted.zones, self.draft.zones), _in_order(wanted.nodes, self.draft.nodes)
        wanted = wanted.model_copy(update={"zones": zones, "nodes": nodes})
        text = Rewriter(self._text, self._settings, self.origin).rewrite(self.draft, wanted)
        if len(text) > MAX_CONFIG_BYTES:
            raise InputError(f"a config may hold at most {MAX_CONFIG_BYTES:,} characters; use fewer corners")
        try:
            settings = parse(text, self.path)
        except SiteError as error:
            raise _placed(error, wanted) from None
        if not self._is_as_wanted(settings, wanted):
            raise InputError(
                f"this change cannot be written into {self.path} as that is laid out, or a LORAFIX_SITE "
                "variable overrides it; make it by hand"
            )
        mark = codecs.BOM_UTF8 if self._bytes.startswith(codecs.BOM_UTF8) else b""
        if (data := mark + text.encode()) != self._bytes:
            self._replace(data)

    def _is_as_wanted(self, settings: Settings, wanted: Draft) -> bool:
        """The new text must read back as the draft, and as before in everything else."""
        others = [name for name in Settings.model_fields if name not in SITE_TABLES]
        untouched = all(getattr(settings, name) == getattr(self._settings, name) for name in others)
        return untouched and Draft.of(settings, self.path.parent, self.origin).says_the_same_as(wanted)

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None

    def _replace(self, data: bytes) -> None:
        target = self.path.resolve()  # a link to a file that is kept elsewhere stays a link
        try:
            old = target.stat()
            if not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only to the daemon")
            if self._read() != self._bytes:
                raise ChangedMeanwhileError
            write_atomically(target.with_name(target.name + PREVIOUS_SUFFIX), self._bytes)
            if self._read() != self._bytes:
                raise ChangedMeanwhileError
            write_atomically(target, data)
        except OSError as error:
            raise cannot_write(target, error) from None
        share_like(target, old)


def cannot_write(path: Path, error: OSError) -> InputError:
    fix = f"let the daemon's user write to {path.parent}, and under systemd name that in ReadWritePaths"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        fix = "free some space, and try again"
    return InputError(f"cannot write {path}: {error.strerror}; {fix}")


def _in_order(wanted: Sequence[Any], written: Sequence[Any]) -> tuple[Any, ...]:
    """As in the file, and new ones last."""
    rank = {entry.id: index for index, entry in enumerate(written)}
    return tuple(sorted(wanted, key=lambda entry: rank.get(entry.id, len(rank))))


def _placed(error: SiteError, draft: Draft) -> InputError:
    """The draft's entries are in the order of the file's, and its first floor has what `[site]` draws."""
    match ("floors", 0, *error.where[1:]) if error.where[:1] == ("site",) else error.where:
        case (str(table), int(index), *keys):
            part = "outlines" if keys[:1] == ["outline"] else table
            return DraftError(error.problem, part, getattr(draft, table)[index].id)
    return InputError(error.problem)
