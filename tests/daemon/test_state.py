"""The state file's format, its damage, and how rarely it is written."""

import errno
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from lorafix.daemon.persistence import Persistence
from lorafix.daemon.state import BLOCK_BYTES, OVERHEAD_BLOCKS, GatewayPlaces, SavedNode, SavedState, StateFile
from lorafix.errors import InputError
from lorafix.locate.position import Position
from lorafix.outputs.messages import SavedPosition
from lorafix.readings.reading import Coordinates
from lorafix.site.model import Site, Zone
from lorafix.system.problems import Problems
from lorafix.track.pipeline import Pipeline
from lorafix.track.state import NodeState
from tests.support.asynchronous import on_event_loop
from tests.support.daemon import ANCHORS, THINGS, config, placed

RELEASED = Path(__file__).parent / "released" / "site-test.json"  # written by 0.1.0
KEY = bytes(range(16))

FORMAT_1 = (
    '{"version":1,"key_id":"0a1b2c3d","counters":{"7":4096},'
    '"model":{"rssi_at_1m":-38.0,"exponent":2.9,"sigma":4.1},'
    '"nodes":{"7":{"timeout_s":150.0,"idle_s":3.0,"gain_db":-1.5,"last":{"x":3.0,"y":4.0,"radius95":1.5,'
    '"status":"located","zone":"hall","zone_probability":0.9,"time":"2027-01-02T12:00:00.000Z"}}}}'
)


def test_format_1_opens_whole_and_is_written_back_unchanged(tmp_path):
    file = StateFile(tmp_path / "site.json")
    file.path.write_text(FORMAT_1)
    state, problem = file.load()
    assert (problem, state.counters, state.calibration().positions) == (None, {7: 4096}, {"7": (3, 4)})
    file.save(state)
    assert file.path.read_text() == FORMAT_1


@pytest.fixture
def released(tmp_path):
    (tmp_path / "state").mkdir()
    return Path(shutil.copy(RELEASED, tmp_path / "state"))


def opened(path, anchors=ANCHORS, **more):
    problems = Problems(time.monotonic)
    return Persistence(path.parent, replace(Site.flat(anchors), id="test"), KEY, problems, **more), problems


def through_a_pipeline(state, site):
    pipeline = Pipeline(site, lambda: 0.0, lambda event: None)
    state.restore(pipeline)
    return SavedState.of(pipeline, state.key_id, state.counters)


def test_a_released_file_passes_through_the_pipeline_whole(released):
    state, _ = StateFile(released).load()
    zones = (
        Zone(name, ((x, 0), (x + 10, 0), (x + 10, 20), (x, 20))) for name, x in (("west", 0), ("east", 10))
    )
    StateFile(released).save(through_a_pipeline(state, replace(Site.flat(ANCHORS), zones=tuple(zones))))
    assert json.loads(released.read_text()) == json.loads(RELEASED.read_text())
    assert opened(released)[0].guard.export() == state.counters != {}


def test_the_daemon_publishes_a_released_files_positions_and_keeps_them(released, broker, start):
    saved, listener = json.loads(RELEASED.read_text()), broker.listen()
    daemon = start(config(broker.port, "absent", f'[network]\nkey = "{KEY.hex()}"'))
    daemon.until(lambda: placed(listener, THINGS, 3) and "far/é" in listener.positions())
    assert daemon.stop() == 0
    kept = json.loads(released.read_text())
    assert (kept["counters"], kept["model"]) == (saved["counters"], saved["model"])
    for node in THINGS:
        for key in ("x", "y", "radius95", "time"):
            assert listener.positions()[node][key] == saved["nodes"][node]["last"][key]
            assert kept["nodes"][node]["last"][key] == saved["nodes"][node]["last"][key]


def test_every_field_of_a_position_is_kept(tmp_path):
    place = Position("7", 1.5, 2.5, 3.0, "located", "up", 0.9, "hall", 0.6, "den", False, True, 45.5, -7.25)
    last, file = NodeState(place, "7", 1_800_000_000.25, battery_percent=9), StateFile(tmp_path / "site.json")
    file.save(SavedState(nodes={"7": SavedNode(last=SavedPosition.of(last))}))
    assert file.load()[0].nodes["7"].last.state("7") == last


def test_lorawan_gateways_and_names_are_kept_even_when_the_config_gains_anchors(tmp_path):
    places = {f"gw{n}": Coordinates(45 + n / 100, 7.5) for n in range(3)}
    last = SavedPosition(x=0, y=99, radius95=0, status="anchor", time="2027-01-02T12:00:00Z")
    nodes = dict.fromkeys(places, SavedNode(last=last, name="Roof"))
    state = SavedState(nodes=nodes, gateways=GatewayPlaces(origin=(45.01, 7.5), places=places))
    file = StateFile(tmp_path / "site-test.json")
    file.save(state)
    assert opened(file.path)[0].loaded == state
    again = through_a_pipeline(state, Site())
    assert again.gateways == state.gateways
    assert {id_: node.name for id_, node in again.nodes.items()} == dict.fromkeys(places, "Roof")


def test_a_read_error_that_passes_costs_nothing(released, monkeypatch):
    errors, read = [OSError(errno.EIO, "Input/output error")], Path.read_bytes

    def flaky(path):
        if errors:
            raise errors.pop()
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", flaky)
    assert set(opened(released)[0].loaded.nodes) >= set(THINGS)


@on_event_loop
async def test_a_file_that_cannot_be_read_is_named_and_neither_moved_nor_overwritten(tmp_path):
    (unreadable := tmp_path / "site-test.json").mkdir()
    persistence, problems = opened(unreadable)
    await persistence.run(pipeline=None)
    assert [problem.code for problem in problems.current()] == ["state_unreadable"]
    assert unreadable.is_dir()


def test_a_second_daemon_leaves_the_folder_to_the_first_until_that_is_killed(broker, start):
    text = config(broker.port, "absent")
    first = start(text)
    first.until(lambda: first.logged("started"))
    second = start(text)
    assert second.process.wait(60) == 2
    assert "give this site its own [site] id" in second.log
    first.kill()
    third = start(text)
    third.until(lambda: third.logged("started"))


@pytest.mark.parametrize("anchors", [{"a": (1, 1), "b": (9, 1), "c": (5, 7)}, {}], ids=["other", "LoRaWAN"])
def test_another_sites_nodes_are_not_taken_up(released, anchors):
    assert opened(released, anchors, lorawan=not anchors)[0].loaded.nodes == {}
    assert released.with_suffix(".other").read_bytes() == RELEASED.read_bytes()


@pytest.mark.parametrize(
    "anchors",
    [
        {f"n{id_}": at for id_, at in ANCHORS.items()},
        {id_: (x + 5, y) for id_, (x, y) in ANCHORS.items()},
        {},
    ],
    ids=["renamed", "moved", "removed"],
)
def test_the_state_outlives_changes_to_the_anchors(released, anchors):
    assert set(opened(released, anchors)[0].loaded.nodes) >= set(THINGS)


def test_a_file_torn_anywhere_is_kept_aside(tmp_path):
    file = StateFile(tmp_path / "site.json")
    for size in range(len(FORMAT_1)):
        file.path.write_text(FORMAT_1[:size])
        state, problem = file.load()
        assert state == SavedState()
        assert "is damaged and is kept as site.damaged" in problem
        assert (tmp_path / "site.damaged").read_text() == FORMAT_1[:size]


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    file = StateFile(tmp_path / "site.json")
    file.path.write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer lorafix"):
        file.load()
    assert file.path.read_text() == '{"version": 2}'


@pytest.mark.parametrize("nodes", [50, 500])
def test_even_constant_news_writes_under_a_megabyte_a_day(tmp_path, nodes):
    file, node = (
        StateFile(tmp_path / "site.json"),
        SavedNode(timeout_s=150, gain_db=1.25, last=SavedState.model_validate_json(FORMAT_1).nodes["7"].last),
    )
    state, written = SavedState(nodes=dict.fromkeys(map(str, range(nodes)), node)), 0
    for now_s in range(0, 2 * 86_400, 10):
        if file.due(now_s, news=True):
            file.save(state)
            written += (file.path.stat().st_size + (1 + OVERHEAD_BLOCKS) * BLOCK_BYTES) * (now_s > 86_400)
    assert 0 < written < 1_000_000
