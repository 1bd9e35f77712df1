"""A real Mosquitto on a free loopback port, and a client that remembers what it hears."""

import collections
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import paho.mqtt.client as paho
import pytest

_reserved = collections.deque()


def free_port():
    """A server may listen on it, but the system gives it to no test that runs beside this one."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    if len(_reserved) > 20:
        _reserved.popleft().close()
    return holder.getsockname()[1]


def wait_for(condition, timeout=40, what=None, pause_s=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if what else condition}"
        time.sleep(pause_s)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """Keeps nothing across restarts. `options` are lines for its config file."""

    def __init__(self, folder):
        self.program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        if self.program is None:
            pytest.skip("needs Mosquitto: apt install mosquitto")
        self.folder, self.port, self.process, self._listeners = folder, free_port(), None, []

    def start(self, *options):
        lines = [
            f"listener {self.port} 127.0.0.1",
            "set_tcp_nodelay true",
            *(options or ["allow_anonymous true"]),
        ]
        if os.geteuid() == 0:
            lines.append("user root")  # else it could not read the test's files
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen([self.program, "-c", config], stderr=subprocess.DEVNULL)
        wait_for(lambda: accepts(self.port))
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def hang(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def listen(self, topic="#", **options):
        self._listeners.append(Listener(self.port, topic, **options))
        return self._listeners[-1]

    def close(self):
        self.kill()
        for listener in self._listeners:
            listener.close()


class Listener:
    """`latest` maps a topic to its last payload; `messages` holds (topic, payload, retained) in order."""

    def __init__(self, port, topic, login=None, ca_file=None):
        self.latest, self.messages = {}, []
        subscribed = threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        if login:
            self.client.username_pw_set(*login)
        if ca_file:
            self.client.tls_set(str(ca_file))
        self.client.on_connect = lambda client, *_: client.subscribe(topic)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._remember
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(20)

    def _remember(self, _client, _userdata, message):
        text = message.payload.decode(errors="replace")
        self.messages.append((message.topic, text, bool(message.retain)))
        self.latest[message.topic] = text

    def json(self, topic):
        """The last payload on a topic, or {} if there is none."""
        return json.loads(self.latest.get(topic) or "{}")

    def on(self, topic):
        return [text for name, text, _ in list(self.messages) if name == topic]

    def positions(self):
        rows = (self.json(topic) for topic in list(self.latest) if topic.endswith("/position"))
        return {row["node"]: row for row in rows if row}

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(20)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
