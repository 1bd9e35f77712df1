"""A correction may be held back for a while, but subscribers do get it."""

import math
import random

import pytest

from lorafix.locate.position import Position
from lorafix.track.pacing import HEARTBEAT_S, HOUR_S, LastMessage
from tests.support.daemon import ANCHORS
from tests.support.rig import Rig


def at(x, radius_m=10.0, status="located"):
    return Position("9", x=x, y=0.0, radius95=radius_m, status=status)


def after_messages(count):
    """One a second, as when a site's first readings come in."""
    last = LastMessage()
    for second in range(count):
        last.note(at(0.0), second)
    return last


@pytest.mark.parametrize("count", range(1, 7))
@pytest.mark.parametrize("new", [at(1.2), at(0.0, 12.0), at(0.0, 7.0), at(0.0, status="ambiguous")])
def test_a_burst_of_first_messages_delays_a_small_correction_by_three_minutes_at_most(count, new):
    assert after_messages(count).due_s(new, count) < 180


def test_a_larger_correction_goes_sooner_and_each_further_one_later():
    assert after_messages(5).due_s(at(6.0), 5) < after_messages(5).due_s(at(2.0), 5)
    assert after_messages(5).due_s(at(2.0), 5) < after_messages(6).due_s(at(2.0), 6) - 10


def test_a_place_outside_the_last_radius_never_waits_and_a_trifle_is_never_due():
    assert after_messages(7).due_s(at(11.0), 7) <= 7
    assert after_messages(1).due_s(at(0.5), 1) == math.inf


@pytest.mark.parametrize("seed", range(5))
def test_an_estimate_that_never_settles_stays_within_the_hourly_limit(seed):
    rng, last, times_s = random.Random(seed), LastMessage(), []
    for now_s in range(0, 4 * round(HOUR_S), 3):
        new = at(rng.uniform(0, 8), rng.uniform(9, 14))
        if now_s >= min(last.due_s(new, now_s), last.sent_s + HEARTBEAT_S):
            last.note(new, now_s)
            times_s.append(now_s)
    assert 7 <= max(sum(start <= each < start + HOUR_S for each in times_s) for start in times_s) <= 11


@pytest.mark.parametrize("seed", range(6))
def test_minutes_after_a_start_the_messages_say_what_the_solver_believes(seed):
    rng = random.Random(seed)
    tags = {str(n): (rng.uniform(1, 19), rng.uniform(1, 14)) for n in range(10, 16)}
    rig = Rig(seed=seed)
    for _ in range(300):
        for tag in tags:
            if rng.random() < 0.2:
                rig.talk(ANCHORS | {tag: tags[tag]}, 1, 0, shadowing_db=4, senders=[tag], fading_db=3)
        rig.wait(1, 1)
    _, solution = rig.tracking.solved
    for node, xy, radius_m in zip(
        solution.nodes, solution.estimates.xy, solution.estimates.radius95, strict=True
    ):
        if node in tags:
            assert math.dist(rig.xy(node), xy) < 0.12 * radius_m
