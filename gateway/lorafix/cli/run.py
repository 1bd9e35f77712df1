"""`lorafix run`."""

import signal
from pathlib import Path

import click

from lorafix.errors import InputError


@click.command()
@click.option("--config", required=True, type=click.Path(path_type=Path), help="The settings file.")
@click.option("--record", type=click.Path(path_type=Path), help="Append every reading to this links file.")
def command(config: Path, record: Path | None) -> None:
    """Run the daemon: readings in, positions out over MQTT."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})  # it would end the process until it is handled
    from lorafix.system import footprint

    footprint.economise()
    import asyncio

    from lorafix.broker.session import BrokerError, tls_context
    from lorafix.config import load
    from lorafix.config.schema import require_for_daemon
    from lorafix.system import logs

    settings = load(config)
    require_for_daemon(settings, config)
    logs.configure(settings.log.level)
    if settings.mqtt.ca_file or settings.mqtt.cert_file:
        try:
            tls_context(settings.mqtt)
        except BrokerError as error:
            raise InputError(f"{config}: {error}") from None
    if settings.solver.enabled:
        from lorafix.daemon.service import Service

        asyncio.run(Service(settings, config, record).run())
    elif record:
        raise InputError("--record needs the solver; record on the gateway that solves")
    else:
        from lorafix.daemon.forwarder import Forwarder

        asyncio.run(Forwarder(settings).run())
