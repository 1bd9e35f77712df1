"""Tests written as coroutines."""

import asyncio
import functools


def on_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run
