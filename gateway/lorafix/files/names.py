"""Holding the ids in a links file against each other, and against those in an anchors file."""

import re
from collections.abc import Container, Sequence
from difflib import get_close_matches
from pathlib import Path

from lorafix.errors import MOST_NAMED, InputError
from lorafix.files.text import quoted
from lorafix.limits import FEWEST_ANCHORS
from lorafix.site.ids import as_eui, loose_id
from lorafix.site.model import Site


def as_heard(node: str, heard: Container[str]) -> str:
    """The id as the readings have it. Labels and consoles show a LoRaWAN EUI in upper case, or in groups."""
    return as_eui(node) if node not in heard and as_eui(node) in heard else node


def _lookalikes(nodes: Sequence[str], links_path: Path) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for node in nodes:
        if not re.fullmatch("[0-9a-f]{16}", node):  # a server writes an EUI one way
            spellings.setdefault(loose_id(node), []).append(node)
    return [
        f"{' and '.join(map(quoted, alike[:MOST_NAMED]))} are taken for different nodes; "
        f"if they are one, spell it one way in {links_path.name}."
        for alike in spellings.values()
        if len(alike) > 1
    ][:MOST_NAMED]


def match_names(site: Site, nodes: Sequence[str], anchors_path: Path, links_path: Path) -> list[str]:
    """Warnings of ids that look alike or that no link mentions. Raises InputError for too few anchors."""
    heard = set(nodes)
    missing = [node for node in {**site.anchors, **site.heights} if node not in heard]
    others = {loose_id(node): node for node in nodes if node not in site.anchors}
    warnings = []
    for node in missing[:MOST_NAMED]:
        role = "anchor" if node in site.anchors else "node"
        like = get_close_matches(loose_id(node), others, n=1, cutoff=0.82)
        hint = f"did you mean {quoted(others[like[0]])}?" if like else "check its id."
        warnings.append(f"{role} {quoted(node)} is in no link; {hint}")
    if len(missing) > MOST_NAMED:
        warnings.append(f"{len(missing) - MOST_NAMED} more ids of {anchors_path.name} are in no link.")
    if len(site.anchors) < FEWEST_ANCHORS:
        raise InputError(
            f"{anchors_path}: at least three anchors are needed, and there are {len(site.anchors)}; "
            "give more nodes a position"
        )
    if (count := len(heard.intersection(site.anchors))) < 3:
        raise InputError(
            f"{anchors_path}: at least three anchors are needed, and {links_path} mentions {count} of them: "
            + " ".join(warnings)
        )
    return warnings + _lookalikes(nodes, links_path)
