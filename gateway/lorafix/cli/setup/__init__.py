"""Writing a first config, and examining an installation: what `lorafix init` and `lorafix check` do."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FIX"]  # a note is worth reading, but stops nothing
    subject: str
    text: str  # unless ok, it says what to do


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
