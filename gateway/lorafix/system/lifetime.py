"""Running named tasks until told to stop. Under systemd it reports readiness and feeds the watchdog."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

Run = Callable[[], Coroutine[Any, Any, None]]  # works until it is cancelled

log = logging.getLogger(__name__)


def on_hangup(handler: Callable[[], object]) -> None:
    """Handle SIGHUP, including one that came while the command had it blocked for the start."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})


async def run_until_stopped(
    jobs: Mapping[str, Run],
    identity: Mapping[str, str],
    making_progress: Callable[[], bool] = lambda: True,
    stop: asyncio.Event | None = None,
) -> None:
    """Until SIGTERM, SIGINT or `stop`. A task that raises ends them all, so that systemd starts afresh.

    `identity` is for the log. Without `making_progress`, the watchdog only notices a hung event loop.
    """
    stop = stop or asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as group:
        jobs = {**jobs, "watchdog": lambda: _feed_watchdog(making_progress)}
        tasks = [group.create_task(run(), name=name) for name, run in jobs.items()]
        _notify_systemd(b"READY=1")
        log.info("started", extra=identity)
        await stop.wait()
        _notify_systemd(b"STOPPING=1")
        for task in reversed(tasks):
            task.cancel()
    log.info("stopped", extra=identity)


async def _feed_watchdog(making_progress: Callable[[], bool]) -> None:
    while timeout_s := int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6:
        if making_progress():
            _notify_systemd(b"WATCHDOG=1")
        await asyncio.sleep(timeout_s / 3)


def _notify_systemd(message: bytes) -> None:
    """See sd_notify(3). A leading @ stands for the abstract namespace."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message, socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
