"""Fixtures for the whole suite."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import logging

import pytest

from tests.support.broker import Mosquitto


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    """No test sees the user's settings or writes to the user's state."""
    for name in list(os.environ):
        if name.startswith("LORAFIX_") or name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "CREDENTIALS_DIRECTORY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))


@pytest.fixture(autouse=True)
def default_logging():
    """A command run in this process points the log at its own test's captured stream."""
    root = logging.getLogger()
    logging.getLogger("lorafix").setLevel(logging.DEBUG)
    yield
    root.handlers = [handler for handler in root.handlers if type(handler) is not logging.StreamHandler]


@pytest.fixture
def stopped_broker(tmp_path):
    broker = Mosquitto(tmp_path)
    yield broker
    broker.close()


@pytest.fixture
def broker(stopped_broker):
    return stopped_broker.start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every tool that a test may miss, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
