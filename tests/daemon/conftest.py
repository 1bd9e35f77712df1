import contextlib

import pytest

from tests.support.daemon import ANCHORS, THINGS, Chatter, Daemon
from tests.support.terminal import Terminal


@pytest.fixture
def port(tmp_path):
    with Terminal(tmp_path / "tty") as terminal:
        yield terminal


@pytest.fixture
def chatter(port):
    with contextlib.closing(Chatter(port, ANCHORS | THINGS)) as site:
        yield site


@pytest.fixture
def start(tmp_path):
    """Starts daemons, and kills them after the test."""
    daemons = []

    def start_one(text, *options, **more):
        daemons.append(Daemon(tmp_path, text, *options, **more))
        return daemons[-1]

    yield start_one
    for daemon in daemons:
        daemon.kill()
