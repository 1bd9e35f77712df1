"""The listening sockets, and uvicorn on the daemon's event loop."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import Callable, Iterator
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from lorafix.config.services import Web
from lorafix.limits import MAX_WEB_CLIENTS
from lorafix.outputs.web.app import build_app
from lorafix.outputs.web.feed import Feed
from lorafix.outputs.web.output import WebOutput
from lorafix.outputs.web.passes import address
from lorafix.system.backoff import Backoff

MAX_CONNECTIONS = 4 * MAX_WEB_CLIENTS  # so that the radios and the broker never lack a file descriptor
BACKLOG = 32  # which is also how many connections asyncio accepts at a time
SEND_BUFFER_BYTES = 64 << 10  # little can queue for a slow client, so what it gets is recent
STALLED_S = 30  # a client that takes nothing for this long is dropped
CLOSING_S = 2

log = logging.getLogger(__name__)


class Listener(socket.socket):
    """It keeps track of the connections that it accepts, since uvicorn lets silent ones pile up."""

    def __init__(self, family: int, host_and_port: Any) -> None:
        super().__init__(fileno=socket.create_server(host_and_port, family=family, backlog=BACKLOG).detach())
        self.busy: list[tuple[str, int]] = []  # the peers whose requests are being answered
        self._open: dict[tuple[str, int], socket.socket] = {}  # the oldest first

    def accept(self) -> tuple[socket.socket, Any]:
        connection, peer = super().accept()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(1000 * STALLED_S))
        self._open = {other: its for other, its in self._open.items() if its.fileno() >= 0}
        self._open[peer[:2]] = connection
        if len(self._open) > MAX_CONNECTIONS:
            oldest_idle = next((other for other in self._open if other not in self.busy), peer[:2])
            _hang_up(self._open.pop(oldest_idle))
        return connection, peer

    def hang_up(self) -> None:
        for connection in self._open.values():
            _hang_up(connection)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the daemon."""
        yield

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second."""
        await self.stop.wait()


async def listen(web: Web, report: Callable[[str], None]) -> list[Listener]:
    """Try until the address can be had. `report` is told why it cannot, and "" once it can."""
    backoff = Backoff()
    while True:
        try:
            listeners = await bind(web)
        except (OSError, UnicodeError) as error:
            report(explain(error, web))
            await asyncio.sleep(backoff.next_s())
        else:
            report("")
            return listeners


async def serve(output: WebOutput, listeners: list[Listener]) -> None:
    """Until cancelled."""
    feed = Feed(output)
    config = uvicorn.Config(
        _noting_requests(build_app(output, feed), listeners),
        http="h11",
        ws="none",
        lifespan="off",
        interface="asgi3",
        proxy_headers=False,
        backlog=BACKLOG,
        timeout_graceful_shutdown=CLOSING_S,
        log_config=None,
        log_level=logging.ERROR,  # it warns of each malformed request, which would let anyone fill the log
        access_log=False,  # an address may hold the token
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve(list(listeners)), name="web server")
    feeding = asyncio.create_task(feed.run(), name="map feed")
    log.info("serving the map", extra={"url": address(output.web.host, output.passes.port)})
    try:
        await asyncio.shield(serving)
    finally:
        feeding.cancel()
        server.stop.set()
        server.should_exit = True
        for listener in listeners:
            listener.hang_up()  # or the streams of open maps would never end
        await serving


async def bind(web: Web) -> list[Listener]:
    """A name such as localhost may stand for an IPv6 address too, which a machine need not have."""
    found = await asyncio.get_running_loop().getaddrinfo(
        web.host or None, web.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
    )
    listeners: list[Listener] = []
    with contextlib.ExitStack() as on_failure:
        for family, where in sorted({(family, where) for family, *_, where in found}):
            try:
                listeners.append(on_failure.enter_context(Listener(family, where)))
            except OSError as error:
                if not listeners or error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
        on_failure.pop_all()
    return listeners


def _noting_requests(app: ASGIApp, listeners: list[Listener]) -> ASGIApp:
    busy: list[tuple[str, int]] = []
    for listener in listeners:
        listener.busy = busy

    async def noted(scope: Scope, receive: Receive, send: Send) -> None:
        busy.append(scope["client"])
        try:
            await app(scope, receive, send)
        finally:
            busy.remove(scope["client"])

    return noted


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):  # it is closed already
        connection.shutdown(socket.SHUT_RDWR)


def explain(error: Exception, web: Web) -> str:
    code = error.errno if isinstance(error, OSError) else None
    if code == errno.EADDRINUSE:
        cause = "another program is using that port; stop it, or change [web] port"
    elif code == errno.EACCES:
        cause = "this user may not open that port; set [web] port to 1024 or more"
    else:
        cause = f"{error}; check that [web] host is an address of this machine"
    return f"the map cannot listen on {web.host} port {web.port}: {cause}"
