"""Checks of what lorafix needs from the machine: the web port, and its files."""

import errno
import os
import pwd
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lorafix.cli.setup import Finding
from lorafix.config import Settings
from lorafix.config.radios import LorawanRadio, ReplayRadio
from lorafix.config.services import Web
from lorafix.daemon.node.state import BeaconState, StateError, state_path
from lorafix.errors import InputError
from lorafix.files import read_links
from lorafix.outputs.web import server
from lorafix.system.storage import state_directory


async def check_web(web: Web, *, running: bool) -> Finding:
    """A daemon that is `running` says itself if it could not have the port."""
    where = f"{web.host} port {web.port}"
    try:
        for listener in await server.bind(web):
            listener.close()
    except (OSError, UnicodeError) as error:
        if running and getattr(error, "errno", None) == errno.EADDRINUSE:
            return Finding("ok", "web", f"{where} is taken, as it is while lorafix runs")
        return Finding("FIX", "web", server.explain(error, web))
    return Finding("ok", "web", f"{where} is free")


def check_state(settings: Settings) -> Finding:
    """Leaves nothing behind, not even the folder."""
    folder = state_directory().absolute()
    try:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"\0")
        for radio in settings.packet_radios:
            if radio.node.isdecimal():
                BeaconState.load(state_path(folder, radio.node))
    except OSError as error:
        fix = "check its owner and the free space, or set STATE_DIRECTORY"
        return Finding("FIX", "state", f"cannot write in {folder} ({error.strerror}); {fix}")
    except StateError as error:
        return Finding("FIX", "state", str(error))
    return Finding("ok", "state", f"{folder} can be written")


def check_files(settings: Settings, config: Path) -> Iterator[Finding]:
    """The config's own permissions, and the files that it names."""
    stat = config.stat()
    logins = [settings.mqtt, *(radio for radio in settings.radios if isinstance(radio, LorawanRadio))]
    secret = settings.network.key or settings.web.token or any(login.password for login in logins)
    if stat.st_mode & 0o007 and secret:
        yield Finding("note", "config", f"every user may read its secrets; run `chmod 600 {config}`")
    if os.geteuid() == 0 != stat.st_uid:
        owner = next((user.pw_name for user in pwd.getpwall() if user.pw_uid == stat.st_uid), "OWNER")
        text = f"root may open anything; to test its owner's permissions, run this under `sudo -u {owner}`"
        yield Finding("note", "config", text)
    for plan in {floor.plan.path for floor in settings.to_site().floors if floor.plan}:
        if not (os.access(plan, os.R_OK) and plan.is_file()):
            yield Finding("FIX", "map", f"cannot read {plan}; correct floor_plan, or the file's permissions")
    for radio in settings.radios:
        if isinstance(radio, ReplayRadio):
            try:
                yield Finding("ok", "radio", f"{radio.file} has {len(read_links(radio.file).tx):,} readings")
            except InputError as error:
                yield Finding("FIX", "radio", str(error))
