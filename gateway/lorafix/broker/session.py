"""One connection to the broker: paho-mqtt, driven by the event loop.

A new client for each connection means that paho never resends what was queued for an old one.
aiomqtt 2.5 cannot take this module's place: it drops the reason code of a publish that the broker refuses.
"""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable
from typing import NamedTuple, Self, cast

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from lorafix.broker.read_ahead import ReadAheadContext, ReadAheadSocket
from lorafix.config.services import Mqtt
from lorafix.system.threads import in_thread

MAX_UNACKNOWLEDGED = 50
PACKETS_AT_ONCE = 100  # then other tasks have their turn
KEEPALIVE_CHECK_S = 1.0
VERSIONS = {MQTTProtocolVersion.MQTTv5: "5", MQTTProtocolVersion.MQTTv311: "3.1.1"}  # as they are tried
LOGIN_REFUSALS = ("Bad user name or password", "Not authorized", "Banned")


class BrokerError(Exception):
    """Says what is wrong and what to do."""


class _HandshakeError(BrokerError):
    """A failure that another version of MQTT may not have."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool  # it was on the broker before we subscribed


def tls_context(settings: Mqtt, table: str = "[mqtt]") -> ssl.SSLContext:
    """Verifies the broker's certificate and name. Raises BrokerError."""
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise BrokerError(
            f"cannot load the TLS files ({error.strerror}); {table} ca_file, cert_file and key_file "
            "must be readable, unencrypted PEM files"
        ) from None
    return context


class Session:
    """Set the `on_` attributes after `open`. A refusal is the broker's reason, or None if it agreed."""

    def __init__(self, client: paho.Client, where: str, table: str) -> None:
        self.on_message: Callable[[Message], None] = lambda message: None
        self.on_published: Callable[[str, str | None], None] = lambda topic, refusal: None
        self.on_subscribed: Callable[[str, str | None], None] = lambda topic_filter, refusal: None
        self.on_room: Callable[[], None] = lambda: None  # `has_room` may have turned true
        self.version = VERSIONS[client.protocol]
        self.unacknowledged: dict[int, str] = {}  # topics and filters, by message id
        self._client, self._where, self._table = client, where, table
        self._loop = asyncio.get_running_loop()
        self._settled, self._ended = asyncio.Event(), asyncio.Event()
        self._refusal: ReasonCode | None = None
        self._cause = ""  # of the end, where one is known
        self._most_unacknowledged = MAX_UNACKNOWLEDGED
        self._inbox: list[paho.MQTTMessage] = []
        self._next_read: asyncio.Handle | None = None
        self._socket = cast(ReadAheadSocket, client.socket())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_connect = lambda client, data, flags, reason, limits: self._answered(reason, limits)
        client.on_publish = lambda client, data, mid, reason, _: self._done(self.on_published, mid, reason)
        client.on_subscribe = lambda client, data, mid, got, _: self._done(self.on_subscribed, mid, got[0])
        client.on_message = lambda client, data, message: self._inbox.append(message)
        client.on_disconnect = lambda client, data, flags, reason, _: self._disconnected(reason)
        client.on_socket_close = lambda *_: self._detach()
        self._loop.add_reader(self._socket, self._read)
        self._watch_writes()

    @classmethod
    async def open(
        cls, settings: Mqtt, client_id: str, will_topic: str | None = None, table: str = "[mqtt]"
    ) -> Self:
        """Connect and log in, in MQTT 5 if the broker speaks it. The will is a retained `offline`.

        Raises BrokerError, whose advice names `table` as the place of the settings.
        """

        async def attempt(version: MQTTProtocolVersion) -> Self:
            client = await in_thread(lambda: _connect(settings, version, client_id, will_topic, table))
            session = cls(client, _where(settings), table)
            await session._handshake(settings.keepalive_s)
            return session

        newer, older = VERSIONS
        try:
            return await attempt(newer)
        except _HandshakeError:
            return await attempt(older)

    @property
    def has_room(self) -> bool:
        """False while the broker is behind, so that nothing piles up in paho's queues."""
        return (
            not self._ended.is_set()
            and len(self.unacknowledged) < self._most_unacknowledged
            and not self._client.want_write()
        )

    def publish(self, topic: str, payload: bytes, *, retain: bool) -> None:
        self.unacknowledged[self._client.publish(topic, payload, qos=1, retain=retain).mid] = topic
        self._watch_writes()

    def subscribe(self, topic_filter: str, *, mark_retained: bool = False) -> None:
        """With `mark_retained`, MQTT 5 also marks as retained what is published with retain from now on."""
        options = SubscribeOptions(retainAsPublished=mark_retained) if self.version == "5" else None
        if (mid := self._client.subscribe(topic_filter, options=options)[1]) is not None:
            self.unacknowledged[mid] = topic_filter
        self._watch_writes()

    async def until_lost(self) -> str:
        """Keep the connection alive, and return what ended it."""
        while not self._ended.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEPALIVE_CHECK_S):
                    await self._ended.wait()
            self._client.loop_misc()
            self._watch_writes()
        return f"lost the connection to {self._where}{self._cause}; reconnecting"

    def close(self) -> None:
        """Say goodbye, so that the will is not sent."""
        self._client.disconnect()
        self.abort()

    def abort(self) -> None:
        self._detach()
        self._socket.close()

    async def _handshake(self, patience_s: float) -> None:
        where, table = self._where, self._table
        try:
            async with asyncio.timeout(patience_s):
                await self._settled.wait()
        except TimeoutError:
            raise _HandshakeError(f"{where} does not answer; check that it is running properly") from None
        finally:
            if not self._client.is_connected():
                self.abort()
        if str(self._refusal) in LOGIN_REFUSALS:
            fix = f"check {table} username and password, and the broker's ACL"
            raise BrokerError(f"{where} refused the login ({self._refusal}); {fix}")
        if self._refusal is not None:
            raise _HandshakeError(f"{where} refused the connection ({self._refusal}); see the broker's log")
        if self._ended.is_set():
            fix = f"check {table} port and tls, and the broker's log"
            raise _HandshakeError(f"{where} closed the connection{self._cause}; {fix}")

    def _answered(self, reason: ReasonCode, limits: Properties | None) -> None:
        self._refusal = reason if reason.is_failure else None
        self._most_unacknowledged = min(MAX_UNACKNOWLEDGED, getattr(limits, "ReceiveMaximum", 0xFFFF))
        self._settled.set()

    def _done(self, report: Callable[[str, str | None], None], mid: int, reason: ReasonCode) -> None:
        if (topic := self.unacknowledged.pop(mid, None)) is not None:
            report(topic, str(reason) if reason.is_failure else None)

    def _disconnected(self, reason: ReasonCode) -> None:
        if reason.is_failure and reason != "Unspecified error":
            self._cause = f" ({reason})"

    def _read(self) -> None:
        if self._next_read:
            self._next_read.cancel()
        if self._ended.is_set():
            return
        self._socket.readable = True
        try:
            for _ in range(PACKETS_AT_ONCE):
                self._client.loop_read()
                if not self._socket.pending():
                    break
            messages = [Message(got.topic, bytes(got.payload), got.retain) for got in self._inbox]
        except Exception as error:  # noqa: BLE001 - paho raises all sorts on bytes that are not MQTT
            self._cause = f" after sending something that is not MQTT ({error!r})"
            self.abort()
            return
        self._inbox.clear()
        for message in messages:
            self.on_message(message)
        self._watch_writes()
        self.on_room()
        self._next_read = self._loop.call_soon(self._read) if self._socket.pending() else None

    def _write(self) -> None:
        self._client.loop_write()
        if not self._ended.is_set() and not self._client.want_write():
            self._loop.remove_writer(self._socket)
            self.on_room()

    def _watch_writes(self) -> None:
        if not self._ended.is_set() and self._client.want_write():
            self._loop.add_writer(self._socket, self._write)

    def _detach(self) -> None:
        if not self._ended.is_set():
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            self._ended.set()
            self._settled.set()


def _where(settings: Mqtt) -> str:
    return "the broker at {}:{}".format(*settings.address)


def _connect(
    settings: Mqtt, version: MQTTProtocolVersion, client_id: str, will_topic: str | None, table: str
) -> paho.Client:
    where, password = _where(settings), settings.password.get_secret_value() if settings.password else None
    client = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False)
    client.max_inflight_messages_set(0)  # `has_room` is the bound
    if settings.username is not None:
        client.username_pw_set(settings.username, password)
    tls = tls_context(settings, table) if settings.tls else None
    client.tls_set_context(cast(ssl.SSLContext, ReadAheadContext(tls)))
    if will_topic:
        client.will_set(will_topic, "offline", qos=1, retain=True)
    try:
        client.connect(*settings.address, keepalive=settings.keepalive_s)
    except ssl.SSLCertVerificationError as error:
        cause = f"{where} has a certificate that is not trusted ({error.verify_message})"
        raise BrokerError(f"{cause}; check {table} host and ca_file, and this machine's clock") from None
    except (OSError, UnicodeError) as error:
        cause = f"cannot reach {where} ({getattr(error, 'strerror', None) or error})"
        raise BrokerError(f"{cause}; check that it runs, and {table} host, port and tls") from None
    if client.socket() is None:
        raise BrokerError(f"{where} closed the connection at once; check {table} port and tls")
    return client
