"""`lorafix node`."""

import asyncio
from pathlib import Path

import click

from gateway import footprint
from gateway.errors import InputError


@click.command()
@click.option("--config", required=True, type=click.Path(path_type=Path), help="The node's settings file.")
def command(config: Path) -> None:
    """Be a node: listen to the neighbours and beacon."""
    footprint.economise()
    from gateway import logs
    from gateway.node.service import NodeService
    from gateway.settings import load

    settings = load(config)
    logs.configure(settings.log.level)
    try:
        service = NodeService(settings)
    except ValueError as error:
        raise InputError(f"{config}: {error}") from None
    asyncio.run(service.run())
