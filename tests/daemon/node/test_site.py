"""A whole site: eight nodes and two gateways on emulated modems of every kind, on one simulated channel."""

import contextlib
import math
import statistics

from firmware_protocol import AirProfile
from lorafix.simulation.channel import Conditions
from tests.daemon.node.processes import FAST_BAND, lorafix, radio_table
from tests.support.asynchronous import on_event_loop
from tests.support.emulators import EMULATORS, ether
from tests.support.terminal import until

SOLVER, FORWARDER = 9, 10
SITE = {
    1: ("rn2483", (30, 0)),
    2: ("wio-e5", (0, 20)),
    3: ("rak3172", (6, 5)),
    4: ("rnode", (16, 3)),
    5: ("wio-e5", (25, 8)),
    6: ("rn2483", (21, 16)),
    7: ("framed", (13, 11)),
    8: ("rnode", (6, 15)),
    SOLVER: ("rak3172", (0, 0)),
    FORWARDER: ("rnode", (30, 20)),
}
ANCHORS = (1, 2, SOLVER, FORWARDER)
ENOUGH_BEACONS = 45  # five rounds, so that an early lucky solve does not pass
# Lossy enough that the long links lie below the noise, where the kinds of modem disagree on RSSI.
CONDITIONS = Conditions(loss_at_1m_db=78, shadowing_db=0.5, fading_db=0.5, gain_db=0.5)


def config_of(node, port, broker):
    common = FAST_BAND + "[beacon]\ninterval_s = 3\n"
    kind = SITE[node][0]
    if node not in (SOLVER, FORWARDER):
        return common + radio_table(kind, port, node)
    common += f'[site]\nid = "yard"\n[mqtt]\nport = {broker.port}\n[web]\nenabled = false\n'
    if node == FORWARDER:
        return common + "[solver]\nenabled = false\n" + radio_table(kind, port, node, "forward = true")
    anchors = "".join(f"[[nodes]]\nid = {anchor}\nposition = {list(SITE[anchor][1])}\n" for anchor in ANCHORS)
    radios = radio_table(kind, port, node, "beacon = true") + '[[radios]]\nkind = "mqtt"\n'
    return common + "[solver]\ninterval_s = 1\n" + radios + anchors


@on_event_loop
async def test_eight_nodes_and_two_gateways_put_correct_positions_on_the_broker(tmp_path, broker):
    listener = broker.listen("lorafix/yard/#")

    def errors_m():
        rows = listener.positions()
        return {
            node: math.dist(truth, (row["x"], row["y"]))
            for node, (_, truth) in SITE.items()
            if node not in ANCHORS and (row := rows.get(str(node))) and row["status"] == "located"
        }

    def correct():
        errors = errors_m().values()
        if sum(len(modem.sent) for modem in modems.values()) < ENOUGH_BEACONS:
            return False
        return len(errors) == len(SITE) - len(ANCHORS) and statistics.mean(errors) < 1.5 and max(errors) < 3

    with contextlib.ExitStack() as stack:
        modems = {
            node: stack.enter_context(EMULATORS[kind](tmp_path / f"port{node}", node))
            for node, (kind, _) in SITE.items()
        }
        places = [place for _, place in SITE.values()]
        ether.join(list(modems.values()), places, AirProfile(869_850_000, tx_power_dbm=7), CONDITIONS)
        processes = [
            stack.enter_context(
                lorafix(
                    "run" if node in (SOLVER, FORWARDER) else "node",
                    tmp_path / f"node{node}",
                    config_of(node, modem.terminal.path, broker),
                )
            )
            for node, modem in modems.items()
        ]
        with contextlib.suppress(AssertionError):
            await until(lambda: correct() or any(p.poll() is not None for p in processes), timeout_s=150)
        logs = {log.parent.name: log.read_text() for log in tmp_path.glob("node*/log")}
        assert correct(), (errors_m(), listener.json("lorafix/yard/health"), logs)
        assert [node for node, modem in modems.items() if not modem.sent] == [FORWARDER]
        await until(lambda: any(topic.endswith(f"/{FORWARDER}/frames") for topic in list(listener.latest)))
        for process in processes:
            process.terminate()
        await until(lambda: all(process.poll() is not None for process in processes))
        assert {process.returncode for process in processes} == {0}
