"""`lorafix check`."""

import asyncio
from pathlib import Path

import click

from lorafix.cli.options import Number
from lorafix.cli.setup import Finding, counted
from lorafix.config import load
from lorafix.errors import InputError
from lorafix.files.text import printable
from lorafix.system import logs

COLOURS = {"ok": "green", "note": "yellow", "FIX": "red"}


@click.command(context_settings={"show_default": True})
@click.option("--config", default="config.toml", type=click.Path(readable=False, path_type=Path))
@click.option(
    "--listen",
    default=5.0,
    type=Number(0, 86_400),
    metavar="SECONDS",
    help="How long the radios listen.",
)
@click.option("--node", is_flag=True, help="Check it as a node's, even if it has a gateway's tables.")
def command(config: Path, listen: float, node: bool) -> None:
    """Test the config, anchors, radios and broker, and say what to fix.

    It transmits and publishes nothing, and leaves a running lorafix alone, giving its verdict on health.
    The exit status is 2 if there is something to fix.
    """
    from lorafix.cli.setup.checkup import examine  # most of the daemon, which would slow `lorafix --help`

    settings, findings = load(config), list[Finding]()
    logs.configure("error")  # the drivers' warnings come out as findings

    async def report() -> None:
        async for finding in examine(settings, config, listen, as_node=node):
            verdict = click.style(f"{finding.verdict:<5}", fg=COLOURS[finding.verdict])
            click.echo(f"{verdict} {finding.subject:<8} {printable(finding.text)}")
            findings.append(finding)

    asyncio.run(report())
    if faulty := [finding.subject for finding in findings if finding.verdict == "FIX"]:
        things, subjects = counted(len(faulty), "thing"), ", ".join(dict.fromkeys(faulty))
        raise InputError(f"{config}: {things} to fix ({subjects}); see the lines marked FIX")
    notes = sum(finding[:2] == ("note", "health") for finding in findings)
    unsettled = f"Nothing stops it, but see the {counted(notes, 'note')} on health."
    click.echo(unsettled if notes else "Nothing to fix.")
