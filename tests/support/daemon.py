"""A real `lorafix run` process, and a site that speaks to it in `text` lines."""

import json
import math
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request

from tests.support.broker import wait_for

ANCHORS = {"1": (0.0, 0.0), "2": (20.0, 0.0), "3": (20.0, 20.0), "4": (0.0, 20.0)}
THINGS = {"5": (5.0, 5.0), "6": (15.0, 6.0), "7": (14.0, 15.0), "8": (4.0, 14.0)}
FLOOR_LOSS_DB = 14
ROOT = "lorafix/test"
# A prelude for a daemon that soon gives up on a silent node.
IMPATIENT = "import lorafix.readings.roster as r\nr.SHORTEST_TIMEOUT_S, r.FIRST_TIMEOUT_S = 6, 12"


def anchor_tables(anchors):
    return "".join(
        f"[[nodes]]\nid = {json.dumps(id_)}\nposition = {list(at)}\n" for id_, at in anchors.items()
    )


def config(
    broker_port, radio_port, more="", *, kind="text", mqtt="", site="", anchors=ANCHORS, web="enabled = false"
):
    return (
        f'[site]\nid = "test"\n{site}\n[mqtt]\nport = {broker_port}\n{mqtt}\n[web]\n{web}\n'
        f'[solver]\ninterval_s = 0.3\n[[radios]]\nkind = "{kind}"\nport = "{radio_port}"\n'
        f"{anchor_tables(anchors)}{more}\n"
    )


def one_round(places, rng, fading_db=1.0):
    """(tx, rx, rssi) for every directed pair. Places at different heights are a floor apart."""

    def level(here, there):
        return -40 - 28 * math.log10(math.dist(here, there)) - FLOOR_LOSS_DB * (here[2:] != there[2:])

    return [
        (tx, rx, round(level(here, there) + rng.gauss(0, fading_db)))
        for tx, here in places.items()
        for rx, there in places.items()
        if tx != rx
    ]


def write(terminal, data):
    while data:
        assert select.select([], [terminal.fd], [], 30)[1], "nobody reads the port"
        data = data[os.write(terminal.fd, data) :]


class Chatter:
    """Writes a round of readings between `places` a few times a second, until closed."""

    def __init__(self, terminal, places):
        self.places, self._terminal, self._stop = dict(places), terminal, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        rng = random.Random(0)
        while not self._stop.wait(0.4):
            lines = "".join(f"{tx},{rx},{rssi}\n" for tx, rx, rssi in one_round(dict(self.places), rng))
            try:
                os.write(self._terminal.fd, lines.encode())
            except (OSError, TypeError):
                continue  # unplugged, or nobody is reading

    def close(self):
        self._stop.set()
        self._thread.join()


class Daemon:
    """`prelude` is Python to run in the process first, for faults that nothing outside it can cause."""

    def __init__(self, folder, text, *options, prelude="", environment=None):
        self.config, self._log = folder / "config.toml", folder / f"log-{time.monotonic_ns()}"
        self.config.write_text(text)
        program = f"{prelude}\nfrom lorafix.cli import main\nmain()"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "run", "--config", self.config, *options],
                stderr=log,
                env=os.environ | (environment or {}),
            )

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, text):
        return sum(text in line for line in self.log.splitlines())

    def until(self, condition, timeout=60, pause_s=0.02):
        def alive_and_true():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(alive_and_true, timeout, lambda: f"a condition; the log:\n{self.log}", pause_s)

    def reload(self, text):
        self.config.write_text(text)
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.terminate()
        return self.process.wait(20)

    def kill(self):
        self.process.kill()
        self.process.wait()


def placed(listener, truth, within_m=1.5):
    rows = listener.positions()
    return all(
        id_ in rows
        and rows[id_]["x"] is not None
        and math.dist(at, (rows[id_]["x"], rows[id_]["y"])) < within_m
        for id_, at in truth.items()
    )


def healthz(port):
    """The status and the body; no status while nothing is served."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz") as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def warned(listener, text):
    return any(text in warning for warning in listener.json(f"{ROOT}/health").get("warnings", []))
