"""All the checks, in the order in which they are shown."""

import asyncio
from collections.abc import AsyncIterator
from itertools import chain
from pathlib import Path

from lorafix.cli.setup import Finding, layout, services
from lorafix.cli.setup.broker import check_broker
from lorafix.cli.setup.dry_run import DryRun
from lorafix.cli.setup.listening import Checkable, RadioCheck
from lorafix.config import Settings
from lorafix.config.radios import PacketRadio
from lorafix.config.schema import require_for_daemon
from lorafix.daemon.node.service import NodeService
from lorafix.errors import InputError

NODE_TABLES = {"network", "air", "beacon", "radios", "log"}


def is_for_a_node(settings: Settings) -> bool:
    """Whether it holds one numbered radio, and nothing that only a gateway reads."""
    match settings.radios:
        case [PacketRadio(node=node, forward=False)]:
            return node.isdecimal() and settings.model_fields_set <= NODE_TABLES
    return False


async def examine(
    settings: Settings, config: Path, listen_s: float, *, as_node: bool
) -> AsyncIterator[Finding]:
    """The findings, in three bursts: those that need no waiting, the broker's, and the radios'."""
    as_node = as_node or is_for_a_node(settings)
    solves, daemon, heard = settings.solver.enabled and not as_node, None, set[str]()
    findings = [_check_role(settings, config, as_node=as_node), *services.check_files(settings, config)]
    if solves:
        findings += [*layout.check_anchors(settings.to_site()), *layout.check_ids(settings)]
    for finding in (*findings, services.check_state(settings)):
        yield finding

    if not as_node:
        finding, daemon = await check_broker(settings)
        yield finding
    if solves and settings.web.enabled:
        yield await services.check_web(settings.web, running=daemon is not None)

    if daemon:
        findings = daemon.findings()
    else:
        dry_run = DryRun(settings)
        radios = [radio for radio in settings.radios if isinstance(radio, Checkable)]
        checks = [RadioCheck(radio, settings, dry_run.ingest, listen_s) for radio in radios]
        findings = list(chain(*await asyncio.gather(*(each.check(as_node=as_node) for each in checks))))
        findings += dry_run.findings(checks, listen_s) if solves else ()
        heard = {node for each in checks for node in each.levels_dbm}
    for finding in (*findings, *layout.check_slots(settings, heard, as_node=as_node)):
        yield finding


def _check_role(settings: Settings, config: Path, *, as_node: bool) -> Finding:
    try:
        if as_node:
            NodeService(settings)
        else:
            require_for_daemon(settings, config)
    except (InputError, ValueError) as error:
        return Finding("FIX", "config", str(error))
    role = "a node" if as_node else "a gateway" if settings.solver.enabled else "a gateway that only forwards"
    return Finding("ok", "config", f"{config} is for {role}")
