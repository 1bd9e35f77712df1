"""Running the demo: a broker, the daemon, a subscriber, and for LoRaWAN a network server's messages."""

import asyncio
import contextlib
import logging
import math
import os
import socket
import tempfile
import time
from pathlib import Path

import click
from amqtt.broker import Broker as EmbeddedBroker

from lorafix.broker.session import Session
from lorafix.broker.topics import Topics
from lorafix.cli.demonstration import sites
from lorafix.cli.demonstration.printer import Printer, Row
from lorafix.config import load
from lorafix.daemon.service import Service
from lorafix.simulation.town import Town, chirpstack_message
from lorafix.site.geodesy import Origin
from lorafix.sources.simulated import Simulated
from lorafix.system import logs

LOOPBACK = "127.0.0.1"
MQTT_5 = b"\x00\x04MQTT\x05"  # the protocol's name and level, in a CONNECT packet
OFFICE = (
    "A simulated office on two floors: things to find, two that are carried about, and in a while a person."
)
TOWN = "A simulated LoRaWAN network: sensors and vans, two of which have GPS and so teach the site."


class _TownServer:
    """Publishes a simulated town's uplinks as ChirpStack would."""

    def __init__(self, seed: int) -> None:
        self._town, self._began_s = Town(seed), time.monotonic()

    async def publish(self, session: Session, service: Service) -> None:
        while not all(status.connected for status in service.receivers.statuses):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self._began_s = time.monotonic()
        for time_s, uplink in self._town.uplinks():
            await asyncio.sleep(self._began_s + time_s - time.monotonic())
            session.publish(*chirpstack_message(uplink), retain=False)

    def error_m(self, row: Row) -> float:
        truth = self._town.truth(row["node"], time.monotonic() - self._began_s)
        return float(Origin(*truth).distance_m(row["latitude"], row["longitude"]))


def _office_printer(service: Service) -> Printer:
    radio = next(radio for radio in service.receivers.radios if isinstance(radio, Simulated))

    def error_m(row: Row) -> float:
        truth = radio.simulation.truth()[row["node"]] if "node" in row else radio.simulation.walker()
        return math.dist((row["x"], row["y"]), truth) if truth else math.nan

    return Printer(error_m, geographic=False)


def _free_port(wanted: int) -> int:
    """The wanted port, or any free one if it is taken."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with contextlib.suppress(OSError):
            probe.bind((LOOPBACK, wanted))
            return int(probe.getsockname()[1])
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class _Mqtt3Broker(EmbeddedBroker):  # type: ignore[misc]  # amqtt has no types
    """Hangs up on MQTT 5, which amqtt leaves unanswered, so that the daemon tries 3.1.1 at once."""

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            connect = await reader.read(1 << 16)
            if MQTT_5 not in connect and not reader.at_eof():
                reader.feed_data(connect)
                await super().stream_connected(reader, writer, listener_name)


async def _start_broker(port: int) -> EmbeddedBroker:
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    listeners = {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = _Mqtt3Broker({"listeners": listeners, "plugins": plugins})
    await broker.start()
    return broker


async def show(duration_s: float | None, mqtt_port: int, web_port: int, seed: int, *, lorawan: bool) -> None:
    # These would override the config, and could send the demo to a real site's broker.
    for name in [name for name in os.environ if name.upper().startswith("LORAFIX_")]:
        del os.environ[name]
    mqtt_port, web_port = _free_port(mqtt_port), _free_port(web_port)
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lorafix-demo-")))
        config = folder / "config.toml"
        config.write_text(
            sites.town(mqtt_port, web_port) if lorawan else sites.office(mqtt_port, web_port, seed)
        )
        settings = load(config)
        logs.configure(settings.log.level)
        stack.push_async_callback((await _start_broker(mqtt_port)).shutdown)
        service = Service(settings, config, state=folder)
        topics, stop = Topics(settings.site.id), asyncio.Event()
        click.echo(
            f"{TOWN if lorawan else OFFICE}\n\n"
            f"  Map        http://{LOOPBACK}:{web_port}/\n"
            f"  Edit       {service.web.passes.link()}\n"
            f"  Subscribe  mosquitto_sub -h {LOOPBACK} -p {mqtt_port} -t '{topics.root}/#' -v\n"
            "  Stop       Ctrl-C\n"
        )
        session = await Session.open(settings.mqtt, "demo-subscriber")
        listening = asyncio.create_task(session.until_lost(), name="subscriber")
        stack.push_async_callback(asyncio.wait, [listening])
        stack.callback(session.close)
        if lorawan:
            server = _TownServer(seed)
            stack.callback(asyncio.create_task(server.publish(session, service), name="uplinks").cancel)
        printer = Printer(server.error_m, geographic=True) if lorawan else _office_printer(service)
        session.on_message = printer.receive
        session.subscribe(topics.every("nodes", "position"))
        session.subscribe(topics.presence)
        if duration_s is not None:
            asyncio.get_running_loop().call_later(duration_s, stop.set)
        await service.run(stop)
    printer.summary()
