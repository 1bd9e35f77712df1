"""A year's mishaps. The daemon carries on, names each cause once, and passes off nothing as fresh."""

import json
import os
import random
import socket
import subprocess
import time
from pathlib import Path

import pytest

from firmware_protocol import Beacon, Heard, encode_beacon, encode_frame
from lorafix.outputs.history.archive import Archive
from tests.support.broker import wait_for
from tests.support.daemon import IMPATIENT, ROOT, THINGS, config, placed, warned, write
from tests.support.rig import KEY

STATUS, HEALTH = f"{ROOT}/status", f"{ROOT}/health"


def state_file():
    return Path(os.environ["STATE_DIRECTORY"]) / "site-test.json"


def frames(listener):
    return listener.json(HEALTH).get("frames", {})


def test_a_broker_that_is_absent_then_killed_gets_the_latest_state_each_time(
    stopped_broker, port, chatter, start
):
    def has_moved():
        return any((entry.position.x or 0) > 12 for entry in history.at(time.time(), ["5"]))

    history = Archive(state_file().with_name("history-test.sqlite"))
    steady = "import lorafix.broker.client as c\nc.STEADY_S = 0"  # so that the next attempt comes at once
    daemon = start(config(stopped_broker.port, port.path), prelude=steady)
    daemon.until(lambda: daemon.logged("cannot reach"))
    time.sleep(2)  # several more attempts
    assert daemon.logged("cannot reach") == 1
    listener = stopped_broker.start().listen()
    daemon.until(lambda: placed(listener, THINGS))
    stopped_broker.kill()
    chatter.places["5"] = (17.0, 11.0)
    daemon.until(has_moved, pause_s=0.2)
    listener = stopped_broker.start().listen()
    daemon.until(lambda: listener.latest.get(STATUS) == "online" and placed(listener, chatter.places, 2.5))
    assert all(json.loads(row)["x"] > 12 for row in listener.on(f"{ROOT}/nodes/5/position"))
    assert listener.latest[f"{ROOT}/nodes/6/availability"] == "online"
    assert daemon.logged("lost the connection") == 1


def test_a_refused_password_is_named_once_and_tried_again(stopped_broker, port, start, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "pi", "right"], check=True)
    broker = stopped_broker.start(f"password_file {passwords}")
    daemon = start(config(broker.port, port.path, mqtt='username = "pi"\npassword = "wrong-one"'))
    daemon.until(lambda: daemon.logged("refused the login"))
    time.sleep(2)
    assert (daemon.logged("refused the login"), daemon.logged("wrong-one")) == (1, 0)
    broker.kill()
    listener = broker.start().listen()
    daemon.until(lambda: listener.latest.get(STATUS) == "online")


def test_a_hung_broker_is_noticed_outlived_and_does_not_hold_up_the_exit(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, mqtt="keepalive_s = 2"))
    daemon.until(lambda: placed(listener, THINGS))
    broker.hang()
    chatter.places["5"] = (17.0, 11.0)
    daemon.until(lambda: daemon.logged("does not answer"))
    broker.resume()
    daemon.until(lambda: placed(listener, chatter.places, 2.5) and listener.latest[STATUS] == "online")
    broker.hang()
    assert daemon.stop() == 0


def test_something_that_is_not_a_broker_does_no_harm(port, start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        daemon = start(config(server.getsockname()[1], port.path, mqtt="keepalive_s = 1"))
        for reply in (
            b"HTTP/1.1 400 Bad Request\r\n\r\n",
            b"\x20\x02\x00\x00\x30\x03\x00\x01\xff",
            b"\x20\x02\x00\x63",
            b"",
        ):
            with server.accept()[0] as peer:
                peer.recv(999)
                peer.sendall(reply)
    assert daemon.stop() == 0
    assert not daemon.logged("Traceback")


def test_a_radio_unplugged_mid_line_takes_its_nodes_offline_until_it_is_back(broker, port, chatter, start):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path), prelude=IMPATIENT)
    daemon.until(lambda: placed(listener, THINGS))
    places, chatter.places = chatter.places, {}
    time.sleep(0.5)
    write(port, b"5,1,-6")
    port.unplug()
    daemon.until(lambda: listener.latest[f"{ROOT}/nodes/5/availability"] == "offline")
    assert listener.json(HEALTH)["radios"][0]["connected"] is False
    assert warned(listener, str(port.path))
    said = len(listener.on(f"{ROOT}/nodes/5/position"))
    assert sum('"warning"' in line and str(port.path) in line for line in daemon.log.splitlines()) <= 2
    chatter.places = places
    port.plug()
    daemon.until(lambda: listener.latest[f"{ROOT}/nodes/5/availability"] == "online")
    daemon.until(lambda: len(listener.on(f"{ROOT}/nodes/5/position")) > said and placed(listener, THINGS))


def test_a_silent_radio_is_named_and_no_position_is_invented(broker, port, start):
    listener = broker.listen()
    daemon = start(
        config(broker.port, port.path), prelude="import lorafix.daemon.reception as r\nr.FIRST_WAIT_S = 1"
    )
    daemon.until(lambda: warned(listener, "nothing has been heard") and listener.positions())
    assert {row["status"] for row in listener.positions().values()} == {"anchor"}


@pytest.mark.parametrize("kind", ["text", "framed"])
def test_a_radio_that_spews_noise_is_counted_and_named(broker, port, start, kind):
    listener = broker.listen()
    daemon = start(config(broker.port, port.path, f'[network]\nkey = "{KEY.hex()}"', kind=kind))
    daemon.until(lambda: daemon.logged("radio connected"))
    write(port, random.Random(0).randbytes(1_000_000))
    daemon.until(lambda: warned(listener, "check its kind and baud rate") and len(listener.positions()) >= 4)
    assert len(listener.positions()) == 4
    assert len(daemon.log.splitlines()) < 8


def test_forged_and_replayed_beacons_are_refused_even_after_a_restart(broker, port, start):
    def frame(counter, key=KEY):
        return encode_frame(Heard(encode_beacon(Beacon(7, counter, 14, 30), key), -70, 5))

    text, listener = (
        config(broker.port, port.path, f'[network]\nkey = "{KEY.hex()}"', kind="framed"),
        broker.listen(),
    )
    daemon = start(text)
    daemon.until(lambda: daemon.logged("radio connected"))
    write(port, frame(100) + frame(101) + frame(102, bytes(16)) + frame(50))
    daemon.until(lambda: frames(listener) == {"accepted": 2, "bad_tag": 1, "replay": 1})
    daemon.stop()
    daemon = start(text)
    daemon.until(lambda: daemon.logged("radio connected"))
    write(port, frame(100) + frame(101) + frame(102))
    daemon.until(lambda: frames(listener) == {"accepted": 1, "replay": 2})


def test_the_wall_clock_jumping_by_years_changes_only_the_time_stamps(broker, port, chatter, start, tmp_path):
    jump = tmp_path / "years"
    jump.write_text("0")
    prelude = (
        "import time, pathlib\nreal = time.time\n"
        f"time.time = lambda: real() + 31_557_600 * int(pathlib.Path('{jump}').read_text() or 0)"
    )
    listener = broker.listen()
    daemon = start(config(broker.port, port.path), prelude=prelude)
    daemon.until(lambda: placed(listener, THINGS))
    year = int(listener.positions()["5"]["time"][:4])
    for years, place in ((20, (17.0, 11.0)), (-20, (3.0, 9.0))):
        jump.write_text(str(years))
        time.sleep(2.5)
        chatter.places["5"] = place
        daemon.until(lambda: placed(listener, chatter.places, 2.5))
        assert abs(int(listener.positions()["5"]["time"][:4]) - year - years) <= 1
    assert all(listener.on(f"{ROOT}/nodes/{node}/availability") == ["online"] for node in THINGS)


def test_a_solve_that_raises_is_named_once_and_publishes_nothing_until_it_works(
    broker, port, chatter, start, tmp_path
):
    broken = tmp_path / "broken"
    broken.touch()
    prelude = (
        "import os\nfrom lorafix.track import job as t\nreal = t.solve\n"
        f"t.solve = lambda *a, **k: 1 / 0 if os.path.exists('{broken}') else real(*a, **k)"
    )
    listener = broker.listen()
    daemon = start(config(broker.port, port.path), prelude=prelude)
    daemon.until(lambda: warned(listener, "ZeroDivisionError"))
    listener.publish(f"{ROOT}/request/solve", "")
    assert "solve failed" in daemon.until(lambda: listener.json(f"{ROOT}/response/solve"))["error"]
    time.sleep(1.5)
    assert (daemon.logged("the solve failed"), listener.positions()) == (1, {})
    broken.unlink()
    daemon.until(lambda: placed(listener, THINGS) and not warned(listener, "solve failed"))


def test_no_reading_is_lost_while_a_solve_overruns(broker, port, start):
    listener = broker.listen()
    daemon = start(
        config(broker.port, port.path),
        prelude="from lorafix.track import job as t\ndef spin(*a, **k):\n while True: pass\nt.solve = spin",
    )
    daemon.until(lambda: daemon.logged("radio connected"))
    write(port, b"1,2,-70\n" * 5000)
    daemon.until(
        lambda: warned(listener, "a solve is taking more than") and frames(listener)["accepted"] == 5000
    )
    assert daemon.stop() == 0


def test_kill_9_during_a_save_leaves_the_earlier_state_and_a_restart_reconciles_the_broker(
    broker, port, chatter, start
):
    listener, text = broker.listen(), config(broker.port, port.path)
    daemon = start(text, prelude=IMPATIENT)
    daemon.until(lambda: placed(listener, THINGS))
    daemon.stop()
    saved = state_file().read_bytes()
    daemon = start(text, prelude=IMPATIENT + "\nimport os\nos.fsync = lambda _: os.kill(os.getpid(), 9)")
    assert daemon.process.wait(60) == -9
    assert state_file().read_bytes() == saved

    del chatter.places["8"]
    listener.publish(f"{ROOT}/nodes/ghost/availability", "online", retain=True)
    daemon = start(text, prelude=IMPATIENT)
    daemon.until(
        lambda: {listener.latest[f"{ROOT}/nodes/{n}/availability"] for n in ("8", "ghost")} == {"offline"}
    )
    assert set(listener.on(f"{ROOT}/nodes/5/availability")) == {"online"}
    assert not daemon.logged("damaged")


def test_a_torn_state_file_is_named_kept_and_replaced(broker, port, chatter, start):
    state_file().parent.mkdir()
    state_file().write_text('{"version":1,"nodes":{"5":{"tim')
    listener = broker.listen()
    daemon = start(config(broker.port, port.path))
    daemon.until(lambda: placed(listener, THINGS))
    assert daemon.stop() == 0
    assert daemon.logged("is damaged and is kept as site-test.damaged") == 1
    assert json.loads(state_file().read_text())["nodes"]["5"]["last"]["x"] == pytest.approx(5, abs=1.5)


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_bad_disk_is_named_once_and_positions_carry_on(broker, port, chatter, start, fault):
    state_file().parent.mkdir()
    prelude = ""
    if fault == "full":
        state_file().with_suffix(".json.new").symlink_to("/dev/full")
    else:  # permissions do not bind root, so the kernel's answer is given in its place
        prelude = (
            "import os\nreal = os.open\ndef refuse(path, *a):\n"
            " if 'site-test' in str(path): raise OSError(30, os.strerror(30))\n"
            " return real(path, *a)\nos.open = refuse"
        )
    listener = broker.listen()
    daemon = start(config(broker.port, port.path), prelude=prelude)
    daemon.until(lambda: warned(listener, "No space left" if fault == "full" else "Read-only file system"))
    chatter.places["5"] = (17.0, 11.0)
    daemon.until(lambda: placed(listener, chatter.places, 2.5))
    assert daemon.stop() == 0
    assert daemon.logged("cannot save the state") == 1


def test_a_busy_web_port_is_named_and_positions_carry_on(broker, port, chatter, start):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        listener, taken = broker.listen(), squatter.getsockname()[1]
        daemon = start(config(broker.port, port.path, web=f"port = {taken}"))
        daemon.until(lambda: placed(listener, THINGS) and warned(listener, str(taken)))
    assert wait_for(lambda: not warned(listener, str(taken)))
