import itertools
import json
import socket
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lorafix.limits import MAX_WEB_CLIENTS
from lorafix.outputs.web import feed, server, views
from lorafix.site.geodesy import Origin
from tests.outputs.history.rig import Rig
from tests.outputs.web.served import events, node, solved, until


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr(feed, "TICK_S", 0.02)


def scrape(daemon):
    families = text_string_to_metric_families(daemon.get("/metrics").text)
    return {
        (s.name.removeprefix("lorafix_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


def first(stream, kind):
    return next(value for name, value in stream if name == kind)


def test_a_busy_port_is_reported_once_and_taken_when_free(start):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        daemon = start(port=holder.getsockname()[1])
        time.sleep(0.6)
    until(lambda: daemon.reports[-1] is None)
    problem, _ = daemon.reports
    assert f"port {daemon.port}: another program" in problem
    assert daemon.get("/healthz").text == "ok\n"


def test_cancelling_ends_open_streams_quietly_and_frees_the_port(daemon, caplog):
    with daemon.open("/api/events") as response, socket.create_connection(("127.0.0.1", daemon.port)):
        first(events(response), "tick")
        daemon.stop()
    assert not caplog.records
    assert daemon.start().reports == []


def test_the_source_is_read_only_while_somebody_watches(daemon):
    time.sleep(0.2)
    assert daemon.reads == 0
    with daemon.open("/api/events") as response:
        assert len(first(events(response), "nodes")["rows"]) == 12
    until(lambda: scrape(daemon)["web_clients",] == 0)
    reads = daemon.reads
    daemon.show()
    time.sleep(0.2)
    assert daemon.reads == reads
    with daemon.open("/api/events") as response:
        assert first(events(response), "nodes")["rows"] == []


def test_only_changes_are_sent_and_a_reload_is_one(daemon, monkeypatch):
    monkeypatch.setattr(feed, "LAST_SEEN_S", 600)
    with daemon.open("/api/events") as response:
        stream = events(response)
        kinds = [kind for kind, _ in itertools.islice(stream, 12)]
        assert kinds.count("site") == kinds.count("nodes") == 1
        daemon.edit_by_hand("[site]", '[site]\nid = "barn"')
        assert first(stream, "site")["id"] == "barn"


def test_clients_share_one_reading_up_to_the_limit(daemon, monkeypatch):
    monkeypatch.setattr(feed, "NODES_PER_S", 0.01)
    with ExitStack() as stack:
        responses = [stack.enter_context(daemon.open("/api/events")) for _ in range(MAX_WEB_CLIENTS)]
        assert all(first(events(response), "nodes")["rows"] for response in responses)
        assert daemon.reads == 1
        refused = daemon.get("/api/events")
        assert (refused.status, "limit" in refused.text) == (503, True)
        responses[0].close()
        until(lambda: scrape(daemon)["web_clients",] < MAX_WEB_CLIENTS)
        assert stack.enter_context(daemon.open("/api/events")).status == 200


def test_a_stalled_client_holds_nobody_up_and_skips_what_it_missed(daemon, monkeypatch):
    monkeypatch.setattr(feed, "NODES_PER_S", 1e9)
    monkeypatch.setattr(feed, "LAST_SEEN_S", 0)
    edition = itertools.count()
    daemon.nodes = lambda: [node(str(next(edition)), 0, 0, reason="x" * 200_000)]

    def editions(response):
        return (int(value["rows"][0][0]) for kind, value in events(response) if kind == "nodes")

    with daemon.open("/api/events") as stalled:
        with daemon.open("/api/events") as reading:
            assert any(number >= 40 for number in editions(reading))
        assert len(list(itertools.takewhile(lambda number: number < 40, editions(stalled)))) < 8


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
def test_a_client_that_never_reads_loses_its_place(daemon, monkeypatch):
    monkeypatch.setattr(server, "STALLED_S", 0.5)
    daemon.show(node("1", 0, 0, reason="x" * 2_000_000))
    with daemon.open("/api/events"):
        until(lambda: scrape(daemon)["web_clients",] == 0)


def test_idle_connections_make_way(daemon):
    with ExitStack() as stack:
        stream = events(stack.enter_context(daemon.open("/api/events")))
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), timeout=20))
            for _ in range(server.MAX_CONNECTIONS + 5)
        ]
        assert daemon.get("/healthz").status == 200
        assert idle[0].recv(1) == b""
        daemon.show()
        assert any(kind == "nodes" and not value["rows"] for kind, value in stream)


def test_a_failing_source_is_logged_once_and_outlived(daemon, monkeypatch):
    logged = []
    monkeypatch.setattr(feed.log, "exception", logged.append, raising=False)
    daemon.show(None)
    with daemon.open("/api/events") as response:
        until(lambda: daemon.reads > 3)
        daemon.show()
        assert first(events(response), "tick")["time_s"] == pytest.approx(time.time(), abs=60)
    assert len(logged) == 1


def test_healthz_gives_the_daemons_verdict(daemon):
    daemon.problems = [{"cause": "one anchor is silent", "fix": "look at it", "blocking": False}]
    assert daemon.get("/healthz").text == "ok\n"
    daemon.problems = [{"cause": "the key is wrong", "fix": "use the site's", "blocking": True}]
    response = daemon.get("/healthz")
    assert (response.status, response.text) == (503, "unhealthy: the key is wrong; use the site's\n")
    assert scrape(daemon)["healthy",] == 0


def test_metrics_parse_and_leave_out_what_is_unknown(daemon):
    odd = 'a"} 1\\ <script>'
    daemon.show(node(odd, None, None, online=False))
    samples = scrape(daemon)
    assert samples["frames_total", "bad_crc"] == 3
    assert samples["radio_reconnects_total", "text", "1", "ttyUSB0"] == 2
    assert samples["last_solve_seconds",] == 0.04
    assert samples["model_exponent",] == pytest.approx(3, abs=0.6)
    assert (samples["node_online", odd], samples["node_battery_percent", odd]) == (0, 80)
    assert ("node_radius95_meters", odd) not in samples
    daemon.latest = None
    assert not {("model_exponent",), ("last_solve_seconds",)} & scrape(daemon).keys()


def test_the_standard_process_metrics_are_there(daemon):
    families = text_string_to_metric_families(daemon.get("/metrics").text)
    assert {"process_cpu_seconds", "process_resident_memory_bytes"} <= {family.name for family in families}


def test_history_is_drawn_where_it_was_on_earth_after_the_origin_has_moved(start, tmp_path):
    rig = Rig(tmp_path / "history.sqlite", time.time() - 600)
    rig.place("7", 3.0, latitude=51.21, longitude=4.41)
    rig.wait(600)
    rig.close()
    daemon = start("[site]\nlatitude = 51.2\nlongitude = 4.4\n")
    daemon.history, then_s = rig.archive, time.time() - 300
    expected = pytest.approx(Origin(51.2, 4.4).to_metres(51.21, 4.41), abs=0.1)
    assert daemon.get(f"/api/history/places?time={then_s}").json["nodes"]["rows"][0][1:3] == expected
    assert (
        daemon.get(f"/api/history/visits?node=7&from={then_s}").json["track"][0]["points"][0][:2] == expected
    )


def test_links_keep_their_direction(daemon):
    links, _ = solved()
    found = json.loads(daemon.get("/api/links?node=5").text)
    assert found["total"] == len(found["links"]) == 11
    strongest = found["links"][0]
    this, other = links.nodes.index("5"), links.nodes.index(strongest["node"])
    assert strongest["hears"] == links.rssi_dbm[(links.rx == this) & (links.tx == other)]
    assert strongest["heard"] == links.rssi_dbm[(links.tx == this) & (links.rx == other)]
    assert json.loads(daemon.get("/api/links?node=nobody").text)["links"] == []


def test_the_plotted_points_are_bounded_and_follow_the_model(monkeypatch):
    monkeypatch.setattr(views, "MAX_FIT_POINTS", 50)
    links, solution = solved()
    xy = solution.xy.copy()
    xy[solution.nodes.index("12")] = np.nan
    floor = np.array([name == "11" for name in solution.nodes], int)
    fit = views.fit((links, replace(solution, estimates=solution.estimates._replace(xy=xy, floor=floor))))
    assert (fit["total"], len(fit["range_m"])) == (10 * 9, 50)
    model = fit["model"]
    misfit_db = fit["rssi_dbm"] - (model["rssi_at_1m"] - 10 * model["exponent"] * np.log10(fit["range_m"]))
    assert np.sqrt(np.mean(misfit_db**2)) < 3
