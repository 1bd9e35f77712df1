"""Floor plans on disk: whether one can be shown, and checking and keeping an uploaded one."""

import hashlib
import io
import os
import re
from pathlib import Path
from typing import NamedTuple

from lorafix.errors import InputError
from lorafix.limits import MAX_PLAN_PIXELS, MAX_PLANS_BYTES
from lorafix.system.storage import share_like, write_atomically

TYPES = {
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp"}  # by Pillow's name for the format
SVG_ROOT = "http://www.w3.org/2000/svg svg"
UPLOADED = re.compile(r"plans/plan-[0-9a-f]{16}\.(jpg|png|svg|webp)")
NOT_AN_IMAGE = "that file is not a whole PNG, JPEG, WebP or SVG image; export the plan as one of those"


class PlanState(NamedTuple):
    edition: str  # changes when the file does
    problem: str = ""


def state_of(path: Path) -> PlanState:
    if path.suffix.lower() not in TYPES:
        return PlanState("", f"the floor plan {path} cannot be shown; give a PNG, JPEG, WebP or SVG file")
    try:
        if os.access(path, os.R_OK) and path.is_file():
            return PlanState(f"{path.stat().st_mtime_ns:x}-{path.stat().st_size:x}")
    except OSError:
        pass  # it went away just now
    fix = "put it there and let the daemon read it, or change floor_plan"
    return PlanState("", f"cannot read the floor plan {path}; {fix}")


def store(data: bytes, site_file: Path) -> str:
    """Keep an upload beside the site's file, under a name made from its content, and return that name.

    Blocks. Raises InputError or OSError.
    """
    name = f"plans/plan-{hashlib.sha256(data).hexdigest()[:16]}{suffix_of(data)}"
    _make_room(len(data), site_file)
    path = site_file.parent / name
    made = [path] if path.parent.exists() else [path.parent, path]
    write_atomically(path, data)
    for each in made:  # so that whoever keeps the site in git can add its plans
        share_like(each, site_file.stat())
    return name


def suffix_of(data: bytes) -> str:
    """By the content, whatever the sender says that it is. Raises InputError for anything but an image."""
    if _is_svg(data):
        return ".svg"
    from PIL import Image  # only a daemon that is given a plan pays for its import

    too_large = InputError(f"a plan may have {MAX_PLAN_PIXELS // 10**6} million pixels; scale it down")
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP"]) as image:
            if image.width * image.height > MAX_PLAN_PIXELS:
                raise too_large
            suffix = SUFFIXES[str(image.format)]
            if suffix == ".jpg":  # it has no checksum, so decode it, at an eighth of its size
                image.draft("L", (1, 1))
                image.load()
            else:
                image.verify()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, IndexError):  # Pillow raises all of these for a broken file
        raise InputError(NOT_AN_IMAGE) from None
    return suffix


def _is_svg(data: bytes) -> bool:
    """Well-formed XML with an svg root. No tree is built, and nothing that the file refers to is fetched."""
    from xml.parsers import expat

    parser, roots = expat.ParserCreate(namespace_separator=" "), []

    def start(name: str, _: object) -> None:
        roots.append(name)
        parser.StartElementHandler = None

    parser.StartElementHandler = start
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError):  # the last two are for an unknown encoding
        return False
    return roots == [SVG_ROOT]


def _make_room(needed_bytes: int, site_file: Path) -> None:
    """At the limit, the oldest uploads go that no TOML file beside them names, nor its previous version."""
    folder = site_file.parent
    uploads = [path for path in folder.glob("plans/*") if UPLOADED.fullmatch(f"plans/{path.name}")]
    excess_bytes = needed_bytes + sum(path.stat().st_size for path in uploads) - MAX_PLANS_BYTES
    if excess_bytes <= 0:
        return
    configs = {*folder.glob("*.toml"), *folder.glob("*.previous"), site_file}
    in_use = b"".join(path.read_bytes() for path in configs)
    for path in sorted(uploads, key=lambda path: path.stat().st_mtime):
        if excess_bytes > 0 and path.name.encode() not in in_use:
            excess_bytes -= path.stat().st_size
            path.unlink()
    if excess_bytes > 0:
        raise InputError(f"the plans may take {MAX_PLANS_BYTES >> 20} MiB together; use smaller files")
