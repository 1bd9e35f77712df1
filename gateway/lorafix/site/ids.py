"""Ids: their proper spelling, and the other ways in which people, spreadsheets and firmware write them."""

import re
import unicodedata
from functools import lru_cache

from lorafix.limits import MAX_ID_CHARS

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian, of Indic scripts and of emoji
_EUI = re.compile(r"(?:eui-|0x)?((?:[0-9a-f]{2}[-: ]?){7}[0-9a-f]{2})", re.IGNORECASE)


def normal_id(text: str) -> str:
    """Unicode has two spellings of é, which look alike and which editors swap. NFC is the usual one."""
    return unicodedata.normalize("NFC", text.strip())


def is_visible(text: str) -> bool:
    """Whether it is free of control and invisible characters, except for joiners within non-Latin text."""
    return text.isprintable() or all(
        c.isprintable() or (c in _JOINERS and k > 0 and not text[k - 1].isascii()) for k, c in enumerate(text)
    )


def is_id(text: str) -> bool:
    return 0 < len(text) <= MAX_ID_CHARS and is_visible(text) and text == text.strip()


@lru_cache(maxsize=1024)
def loose_id(node: str) -> str:
    """The id without its case, width, punctuation, invisible characters and leading zeros."""
    text = unicodedata.normalize("NFKC", node).casefold().removeprefix("0x")
    text = re.sub(r"\.0+$|(?<!\d)[\W_]+|[\W_]+(?!\d)", _symbols, text)  # 1-11 is not 11-1
    return re.sub(r"(?<!\d)0+(?=\d)", "", text) or node


def _symbols(match: re.Match[str]) -> str:
    """Emoji, and the marks that are vowels in many scripts, tell ids apart as letters do."""
    kept = "".join(each for each in match[0] if unicodedata.category(each) in ("So", "Mc", "Mn"))
    return kept.replace("\N{VARIATION SELECTOR-16}", "")


def as_eui(node: str) -> str:
    """A LoRaWAN EUI as 16 lower-case digits, however a label or console shows it. Other ids stay."""
    return re.sub("[-: ]", "", eui[1]).lower() if (eui := _EUI.fullmatch(node)) else node
