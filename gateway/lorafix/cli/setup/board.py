"""Folders that are ready to upload to a board: a sketch, the C library, and that board's settings."""

import os
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from firmware_protocol import MAX_COUNTER, MAX_NODE_ID
from lorafix.cli.setup.drafts import site_key
from lorafix.config import Settings
from lorafix.config.radios import Beaconing, PacketRadio, shared_slots
from lorafix.errors import InputError
from lorafix.limits import MAX_NODES

LIBRARY = files("firmware_protocol") / "c"
SETTINGS_FILE = "lorafix_settings.h"
MOST_POWER_DBM = 22  # of every board here
LONGEST_INTERVAL_S = 86_400
COUNTER_EPOCH_S = 1_767_225_600  # the start of 2026, in Unix time
PLATFORMIO_INI = """\
[platformio]
src_dir = .

[env:{board}]
platform = espressif32
framework = arduino
board = {board}
lib_deps = jgromes/RadioLib @ ^7.1.0
monitor_speed = 115200
"""


class BoardType(NamedTuple):
    defines: Mapping[str, str]  # in SETTINGS_FILE, without LORAFIX_
    platformio: str | None  # its name there; None for a RAK3172, whose RUI3 is built in the Arduino IDE


BOARDS = {
    "heltec-v3": BoardType({"BOARD": "HeltecV3"}, "heltec_wifi_lora_32_V3"),
    "lilygo-t3s3": BoardType({"BOARD": "LilygoT3S3"}, "lilygo-t3-s3"),
    "xiao-s3": BoardType({"BOARD": "XiaoS3"}, "seeed_xiao_esp32s3"),
    "rak3172": BoardType({}, None),
    "rak3172-wisblock": BoardType({"WISBLOCK": "true"}, None),
}


class Sketch(NamedTuple):
    name: str  # of its folder, and so of its .ino file
    job: str  # in words for the user
    example: str  # the library's, for an ESP32
    defines: Mapping[str, object]  # besides the board's


def parse_ids(option: str, texts: Sequence[str]) -> list[int]:
    """Ids and ranges, as in `2-4,7`."""
    ids: list[int] = []
    for part in (part.strip() for text in texts for part in text.split(",")):
        bounds = re.fullmatch(r"([0-9]{1,5})(?: *- *([0-9]{1,5}))?", part)
        first, last = (int(bounds[1]), int(bounds[2] or bounds[1])) if bounds else (1, 0)
        if not first <= last <= MAX_NODE_ID:
            raise InputError(f"{option} {part!r}: give ids from 0 to {MAX_NODE_ID}, such as 2 or 2-4,7")
        ids += range(first, last + 1)
        if len(ids) > MAX_NODES:
            raise InputError(f"{option} names more than {MAX_NODES:,} nodes, the most that a site may have")
    return ids


def plan_sketches(
    gateway: Settings,
    board: BoardType,
    nodes: Sequence[int] = (),
    tags: Sequence[int] = (),
    bridge: bool = False,
    tag_interval_s: float | None = None,
) -> list[Sketch]:
    """One sketch for each board of the gateway's site. An InputError says why any of them would not work."""
    if not (nodes or tags or bridge):
        raise InputError("--board needs --node IDS for boards that listen, --tag IDS for tags, or --bridge")
    if tag_interval_s is not None and not tags:
        raise InputError("--interval is for --tag; nodes that listen share the gateway's [beacon] interval_s")
    if bridge and not board.platformio:
        raise InputError('a RAK3172 needs no bridge sketch: as it is sold, it is a radio of kind "rak3172"')
    _check_ids(gateway, nodes, tags)
    sketches = [_node_sketch(gateway, board, node, None) for node in nodes]
    if tag_interval_s is None:  # the pace of time slots would empty a battery in days
        tag_interval_s = (Beaconing() if gateway.beacon.slots else gateway.beacon).interval_s
    sketches += [_node_sketch(gateway, board, tag, tag_interval_s) for tag in tags]
    if bridge:
        sketches.append(Sketch("bridge", 'a USB radio of kind "framed"', "Bridge", {}))
    return sketches


def _check_ids(gateway: Settings, nodes: Sequence[int], tags: Sequence[int]) -> None:
    taken = {radio.node for radio in gateway.packet_radios}
    for node in (*nodes, *tags):
        if str(node) in taken:
            whose = "the id of the gateway's own radio" if [*nodes, *tags].count(node) == 1 else "given twice"
            raise InputError(f"{node} is {whose}; every radio needs an id of its own")
        taken.add(str(node))
    own, slots = [int(radio.node) for radio in gateway.packet_radios if radio.beacon], gateway.beacon.slots
    for first, second, *_ in shared_slots([*own, *nodes], slots).values():
        raise InputError(
            f"nodes {first} and {second} would share one of the {slots} time slots and always collide; "
            "choose other ids, or raise [beacon] slots"
        )


def _node_sketch(gateway: Settings, board: BoardType, node: int, tag_interval_s: float | None) -> Sketch:
    """A board is held to the same rules as a modem that beacons."""
    tx_power_dbm, key = min(gateway.air.tx_power_dbm, MOST_POWER_DBM), site_key(gateway)
    air = gateway.air.model_copy(update={"tx_power_dbm": tx_power_dbm})
    radio = PacketRadio(kind="framed" if board.platformio else "rak3172", port="board", node=str(node))
    try:
        if tag_interval_s is None:
            config = radio.node_config(air, gateway.beacon, key)
        else:
            config = radio.node_config(air, Beaconing(interval_s=LONGEST_INTERVAL_S), key)
            config = replace(config, listens=False, interval_s=tag_interval_s)
        if config.listens and not board.platformio and any(own.kind == "rnode" for own in gateway.radios):
            # RUI3 has one preamble length for both ways, and must expect the RNode's.
            profile = replace(config.profile, preamble_symbols=config.profile.longest_preamble_symbols)
            config = replace(config, profile=profile)
    except ValueError as error:
        advice = "" if tag_interval_s is None else " (--interval sets a tag's)"
        raise InputError(f"node {node}: {error}{advice}") from None
    defines = {
        "KEY": "{" + ", ".join(f"{byte:#04x}" for byte in config.key) + "}",
        "ID": node,
        "LISTENS": str(config.listens).lower(),
        # Counters rise more slowly than seconds, so a replacement starts above the old board.
        "FIRST_COUNTER": min(max(int(time.time()) - COUNTER_EPOCH_S, 0), MAX_COUNTER // 2),
        "FREQUENCY_HZ": config.profile.frequency_hz,
        "SPREADING_FACTOR": config.profile.spreading_factor,
        "BANDWIDTH_HZ": config.profile.bandwidth_hz,
        "PREAMBLE_SYMBOLS": config.profile.preamble_symbols,
        "INTERVAL_MS": config.interval_ms,
        "SLOTS": config.slots,
        "TX_POWER_DBM": tx_power_dbm,
        "RADIATED_DBM": config.profile.tx_power_dbm,
    }
    job, example = ("a node that listens", "Anchor") if config.listens else ("a battery tag", "Tag")
    return Sketch(f"node{node}", f"{job}, with a beacon every {config.interval_s:g} s", example, defines)


def write_folders(board: BoardType, sketches: Sequence[Sketch], parent: Path) -> None:
    """Each folder appears whole, and only its owner can open it. None is written if any exists."""
    for folder in (parent / sketch.name for sketch in sketches):
        if os.path.lexists(folder):
            raise InputError(f"{folder} exists and is never overwritten; move it away, or choose another id")
    for sketch in sketches:
        folder = parent / sketch.name
        try:
            _write_folder(folder, _contents(board, sketch))
        except OSError as error:
            fix = "run this in a folder of your own"
            raise InputError(f"cannot write {folder} ({error.strerror}); {fix}") from None


def _contents(board: BoardType, sketch: Sketch) -> dict[str, str]:
    example = sketch.example if board.platformio else "Rak3172"
    other_boards = "lorafix_rui3.h" if board.platformio else "lorafix_esp32.h"
    contents = {
        file.name: file.read_text("utf-8")
        for file in LIBRARY.iterdir()
        if file.name.endswith((".c", ".h")) and file.name != other_boards
    }
    defines = {**board.defines, **sketch.defines}
    contents[SETTINGS_FILE] = re.sub(
        r"(#define LORAFIX_(\w+)) (.*)",
        lambda line: f"{line[1]} {defines.get(line[2], line[3])}",
        contents[SETTINGS_FILE],
    )
    contents[f"{sketch.name}.ino"] = (LIBRARY / "examples" / example / f"{example}.ino").read_text("utf-8")
    contents[".gitignore"] = "# This folder may hold the site's key.\n*\n"
    if board.platformio:
        contents["platformio.ini"] = PLATFORMIO_INI.format(board=board.platformio)
    return contents


def _write_folder(folder: Path, contents: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as temporary:
        draft = Path(temporary)
        for name, text in contents.items():
            (draft / name).write_text(text, "utf-8")
        (draft / SETTINGS_FILE).chmod(0o600)
        if os.geteuid() == 0:  # under sudo, it is the parent's owner who must build it
            owner = folder.parent.stat()
            for path in (*draft.iterdir(), draft):
                os.chown(path, owner.st_uid, owner.st_gid)
        draft.rename(folder)


def upload_steps(board: BoardType, sketch: Sketch) -> list[str]:
    first = "Attach a board's antenna, plug in that board alone, and upload its folder:"
    in_the_ide = f"{sketch.name}/{sketch.name}.ino in the Arduino IDE"
    if not board.platformio:
        return [first, f"Open {in_the_ide}, with RAKwireless RUI STM32 Modules installed."]
    upload = f"pipx run platformio run -t upload -d {sketch.name}"
    return [first, upload, f"Or open {in_the_ide}, with the esp32 boards and RadioLib installed."]
