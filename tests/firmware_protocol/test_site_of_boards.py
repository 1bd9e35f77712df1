"""Getting started's site: sketches of every kind on one simulated channel, located by the real daemon."""

import contextlib
import math
import subprocess
import sys

from firmware_protocol import AirProfile
from lorafix.simulation.channel import Conditions
from tests.daemon.node.processes import FAST_BAND, lorafix, radio_table
from tests.support.asynchronous import on_event_loop
from tests.support.boards import Board, run_in_real_time
from tests.support.emulators import ether
from tests.support.terminal import Terminal, background, until

ANCHORS = {1: (0, 0), 2: (30, 0), 3: (30, 20), 4: (0, 20)}
THINGS = {5: (7, 6), 6: (22, 14), 7: (16, 4)}
JOINS = [
    "--board heltec-v3 --bridge --node 2 --tag 5",
    "--board xiao-s3 --node 3",
    "--board rak3172 --node 4 --tag 6",
    "--board lilygo-t3s3 --node 7",
]
# Lossy enough that the long links lie below the noise, where a RAK3172 and RadioLib disagree on RSSI.
CONDITIONS = Conditions(loss_at_1m_db=78, shadowing_db=0.5, fading_db=0.5, gain_db=0.5)
ENOUGH_BEACONS = 6  # of each board, so that an early lucky solve does not pass


@on_event_loop
async def test_anchors_tags_and_a_bridge_put_correct_positions_on_the_broker(tmp_path, broker):
    listener = broker.listen("lorafix/yard/#")
    config = (
        f'{FAST_BAND}[beacon]\ninterval_s = 2\n[site]\nid = "yard"\n[mqtt]\nport = {broker.port}\n'
        "[web]\nenabled = false\n[solver]\ninterval_s = 1\n"
        + radio_table("framed", tmp_path / "port", 1, "beacon = true")
        + "".join(f"[[nodes]]\nid = {node}\nposition = {list(place)}\n" for node, place in ANCHORS.items())
    )
    (tmp_path / "gateway.toml").write_text(config)
    for options in JOINS:
        command = [sys.executable, "-m", "lorafix", "init", "--join", "gateway.toml", *options.split()]
        subprocess.run(command, cwd=tmp_path, check=True)  # noqa: ASYNC221

    def correct():
        rows = listener.positions()
        return all(len(board.sent) >= ENOUGH_BEACONS for board in boards) and all(
            (row := rows.get(str(node)))
            and row["status"] == "located"
            and (node != 5 or row["battery_percent"] is not None)
            and math.dist(place, (row["x"], row["y"])) < 3
            for node, place in THINGS.items()
        )

    with contextlib.ExitStack() as stack:
        boards = [Board(tmp_path / "bridge", stack.enter_context(Terminal(tmp_path / "port")))]
        boards += [Board(tmp_path / f"node{node}") for node in range(2, 8)]
        for board in boards:
            stack.enter_context(board)
        places = [*ANCHORS.values(), *THINGS.values()]
        ether.join(boards, places, AirProfile(869_850_000, tx_power_dbm=7), CONDITIONS)
        daemon = stack.enter_context(lorafix("run", tmp_path / "gateway", config))
        async with background(run_in_real_time(boards)):
            with contextlib.suppress(AssertionError):
                await until(lambda: correct() or daemon.poll() is not None, timeout_s=90)
        print([len(board.sent) for board in boards], *listener.positions().values(), sep="\n")
        assert correct(), (tmp_path / "gateway/log").read_text()
        assert listener.positions()["5"]["battery_percent"] in range(48, 53)
