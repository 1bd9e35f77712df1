"""The events in a file: one JSON object a line, or indented, or in a list as the servers' consoles export."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

from lorafix.errors import InputError
from lorafix.files.blocks import Progress, ignore
from lorafix.files.series import open_part, text_bytes
from lorafix.limits import MAX_TABLE_BYTES, MAX_UPLINK_BYTES
from lorafix.readings.lorawan.events import parse_event, uplink_of
from lorafix.readings.reading import Uplink

TOO_LONG = f"longer than {MAX_UPLINK_BYTES >> 10} KiB"
HEAD_CHARS = 4_096
_DOCUMENT = re.compile(r"\s*(\[\s*\{|\{[ \t]*\n)")  # whose events are not a line each
_BETWEEN_EVENTS = re.compile(r"[\s,\[\]]+")
_TOPIC = re.compile(r"^[^{]*/up (?=\{)")  # `mosquitto_sub -v` writes it first

Numbered = tuple[int, Uplink | str]  # the line on which it starts, and the uplink or why it gives none


def holds_events(path: Path) -> bool:
    """Whether the file starts with a JSON object, or soon has an event. A pipe is not looked into."""
    try:
        head = _head(path).lstrip() if path.is_file() else ""
    except (OSError, InputError):
        return False  # the reader of tables says what is wrong
    return head.startswith("{") or '"deviceInfo"' in head or '"end_device_ids"' in head


def events_in(path: Path, progress: Progress = ignore) -> Iterator[Numbered]:
    """Raises InputError."""
    split = _in_document if _DOCUMENT.match(_head(path)) else _in_lines
    return split(_blocks(path, progress), path)


def _blocks(path: Path, progress: Progress) -> Iterator[str]:
    """The text, in pieces that are each as long as the longest event."""
    size = text_bytes(path)
    with _opened(path) as file:
        while block := file.read(MAX_UPLINK_BYTES):
            if max(size, done := file.buffer.tell()) > MAX_TABLE_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB; split it")
            if size:
                progress(min(done / size, 1))
            yield block


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """PowerShell redirects a command's output as UTF-16."""
    with open_part(path) as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file.seek(0)
        yield io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "replace")  # type: ignore[type-var]


def _head(path: Path) -> str:
    with _opened(path) as file:
        return file.read(HEAD_CHARS)


def _in_lines(blocks: Iterator[str], path: Path) -> Iterator[Numbered]:
    number, rest = 0, ""
    for block in chain(blocks, "\n"):
        *lines, rest = (rest + block).split("\n")
        for line in lines:
            number += 1
            if text := line.strip(" \t,\N{BOM}"):
                yield number, parse_event(_TOPIC.sub("", text).encode())
        if len(rest) > MAX_UPLINK_BYTES:
            raise InputError(f"{path}, line {number + 1}: {TOO_LONG}; write one event a line")


def _in_document(blocks: Iterator[str], path: Path) -> Iterator[Numbered]:
    text, at, line, decode = "", 0, 1, json.JSONDecoder().raw_decode
    while True:
        if len(text) - at < MAX_UPLINK_BYTES and (block := next(blocks, "")):
            text, at = text[at:] + block, 0
        if at == len(text):
            return
        if between := _BETWEEN_EVENTS.match(text, at):
            end = between.end()
        else:
            try:
                event, end = decode(text, at)
            except (ValueError, RecursionError):
                fault = f"the event that starts here is cut short, not JSON, or {TOO_LONG}"
                raise InputError(f"{path}, line {line}: {fault}; mend or remove it") from None
            yield line, uplink_of(event)
        line, at = line + text.count("\n", at, end), end
