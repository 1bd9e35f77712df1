"""What is wrong with the readings that arrive, for `health` and `lorafix check`."""

from collections.abc import Iterator

from lorafix.readings.ingest import Ingest
from lorafix.system.problems import Problem

MANY_STRAY_IDS = 10


def input_problems(ingest: Ingest, now_s: float) -> Iterator[Problem]:
    for code, message in ingest.levels.faults.items():
        yield Problem.of(code, message, blocking=ingest.levels.useless)
    if dropped := ingest.frames["overrun"]:
        cause = f"{dropped:,} uplinks were dropped, since they came faster than they could be taken in"
        yield Problem("uplinks_dropped", cause, "narrow the radio's topic, or use a faster machine")
    if ingest.gateways.problem:
        yield Problem.of("gateway_location", ingest.gateways.problem)
    for node, shared in ingest.clashes.current(now_s):
        if shared:
            cause = f"two nodes seem to share the id {node}, so the beacons of one are refused as replays"
            yield Problem("shared_id", cause, "give one of them another id", subject=str(node))
        else:
            cause = f"node {node} is refused as a replay, since its counter has gone back"
            fix = (
                f'if it was flashed anew, give it a new id, or send request/forget with {{"node": "{node}"}}'
            )
            yield Problem("counter_went_back", cause, fix, subject=str(node))
    if (stray := ingest.probation.overdue) >= MANY_STRAY_IDS:
        cause = f"{stray:,} ids turn up too seldom to be nodes, and are left out as garbled"
        yield Problem("garbled_ids", cause, "turn on the receivers' CRC, and name any real node in [[nodes]]")
