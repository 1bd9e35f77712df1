"""Work off the event loop."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from lorafix.system import footprint

_T = TypeVar("_T")


async def in_thread(work: Callable[[], _T]) -> _T:
    """Like asyncio.to_thread, but a call that hangs cannot hold up the process's exit.

    The memory that the work has freed goes back to the system.
    """
    outcome: concurrent.futures.Future[_T] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again in the caller
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        footprint.release()


async def on_own_loop(job: Coroutine[Any, Any, None]) -> None:
    """Run a job on another thread's event loop, where long steps of this one cannot hold it up."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)

    def run() -> None:
        with contextlib.closing(loop), contextlib.suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    try:
        await in_thread(run)
    finally:
        with contextlib.suppress(RuntimeError):  # it has ended by itself
            loop.call_soon_threadsafe(task.cancel)
