import asyncio
import gzip
import resource
import shutil
import stat
import threading
import time

import numpy as np
import pytest

from lorafix.config.services import RecordSettings
from lorafix.errors import InputError
from lorafix.files import read_links
from lorafix.files.series import open_part, parts, text_bytes
from lorafix.limits import MAX_NODES
from lorafix.outputs import recorder
from lorafix.outputs.recorder import HEADER, Recorder
from lorafix.readings.reading import Reading
from lorafix.system.problems import Problems

NOW_S = 1_772_359_200.125
ODD_IDS = [
    *("=1+1", "'=1", "''", "-5", "@a", "7.0", "'7.0", "007"),
    *('a,"b"', "a;b", "#1", "tx", "Küche 1", "nan"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording.csv"


def started(path, max_mb=4000, problems=None):
    return Recorder(path, RecordSettings(max_mb=max_mb), problems or Problems(time.monotonic))


def add(writer, *rssi_dbm):
    for value in rssi_dbm:
        writer.add(Reading("a", "b", value, tx_power_dbm=14, time_s=NOW_S))


def record(path, *rssi_dbm):
    add(writer := started(path), *rssi_dbm)
    writer.flush()


def fill(writer, seed, rows=5000):
    """About 250 kB that compress badly."""
    levels = np.random.default_rng(seed).uniform(-120, -30, rows).tolist()
    add(writer, *levels)
    writer.flush()
    return levels


def levels_in(path):
    found = []
    for part in parts(path):
        with open_part(part) as file:
            header, *rows = file.readlines()
        assert header == HEADER
        assert text_bytes(part) == len(header) + sum(map(len, rows))
        found += [float(row.split(b",")[3]) for row in rows]
    return found


def test_readings_come_back_identical(path):
    writer = started(path)
    for k, node in enumerate(ODD_IDS):
        writer.add(Reading(node, "rx", -60 - k / 3, k / 4 if k else None, 14 if k else None, k, NOW_S + k))
    writer.flush()
    recording, steps = read_links(path), np.arange(len(ODD_IDS))
    assert [recording.nodes[k] for k in recording.tx] == ODD_IDS
    np.testing.assert_array_equal(recording.time_s, NOW_S + steps)
    np.testing.assert_array_equal(recording.rssi_dbm, -60 - steps / 3)
    np.testing.assert_array_equal(recording.channel, steps)
    np.testing.assert_array_equal(recording.snr_db, np.where(steps, steps / 4, np.nan))
    np.testing.assert_array_equal(recording.tx_power_dbm, np.where(steps, 14, np.nan))
    assert ",=" not in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_recording_of_the_first_release_is_continued(path):
    path.write_bytes(b"time,tx,rx,rssi,snr,channel,tx_power\n2026-03-01T10:00:00.125000Z,a,b,-60.0,,0,14\n")
    record(path, -61)
    assert read_links(path).rssi_dbm.tolist() == [-60, -61]


def test_another_file_is_left_alone(path):
    path.write_text("node,x,y\na,0,0")
    with pytest.raises(InputError, match="not a lorafix recording"):
        started(path)
    assert path.read_text() == "node,x,y\na,0,0"


@pytest.mark.parametrize("zeros", [0, 3 * recorder.TAIL_BYTES])
@pytest.mark.parametrize("cut", [1, 2, 3, 5, 20])
def test_a_row_torn_by_a_power_cut_is_removed_wherever_it_was_cut(path, cut, zeros):
    record(path, -60, -61)
    path.write_bytes(path.read_bytes()[:-cut] + bytes(zeros))
    record(path, -62)
    assert read_links(path).rssi_dbm.tolist() == [-60, -62]
    assert read_links(path).tx_power_dbm.tolist() == [14, 14]


def test_a_full_disk_leaves_the_file_whole_and_loses_nothing(path):
    record(path, -60)
    before, writer = path.read_bytes(), started(path)
    add(writer, -61)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            writer.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert path.read_bytes() == before
    add(writer, -62)
    writer.flush()
    assert levels_in(path) == [-60, -61, -62]


def test_the_last_of_the_disk_is_left_for_the_system(path, monkeypatch):
    writer = started(path)
    add(writer, -60)
    nearly_full = shutil.disk_usage(path)._replace(free=10_000)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        with pytest.raises(OSError, match="nearly full"):
            writer.flush()
    assert levels_in(path) == []
    writer.flush()
    assert levels_in(path) == [-60]


def test_memory_is_bounded_and_the_loss_counted(path):
    add(writer := started(path), *[-60] * (recorder.MAX_WAITING + 3))
    assert writer.dropped == 3


def test_an_impossible_level_does_not_spoil_the_file(path):
    record(path, -60, -255, -62)
    assert levels_in(path) == [-60, -62]


def test_rotation_loses_nothing_before_or_after_compression(path):
    writer = started(path, max_mb=1)
    levels = [level for seed in range(4) for level in fill(writer, seed)]
    assert levels_in(path) == levels
    assert writer.pack() is None
    assert sorted(file.name for file in path.parent.iterdir()) == [
        *(f"recording.00000{number}.csv.gz" for number in (1, 2, 3)),
        "recording.csv",
    ]
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert levels_in(path) == levels


def test_the_series_keeps_to_its_limit_and_warns_before_it_deletes(path):
    writer, levels, warned = started(path, max_mb=1), [], False
    for seed in range(25):
        levels += fill(writer, seed, 4000)
        warning = writer.pack()
        assert warned or parts(path)[0].name in ("recording.csv", "recording.000001.csv.gz")
        assert sum(file.stat().st_size for file in path.parent.iterdir()) <= 1e6
        warned = bool(warning)
    assert "oldest parts are deleted" in warning
    kept = levels_in(path)
    assert len(levels) / 3 < len(kept) < len(levels)
    assert kept == levels[-len(kept) :]


@pytest.mark.parametrize("left", ["recording.000001.csv.gz.new", "recording.000001.csv.gz"])
def test_compression_that_was_cut_short_is_finished_at_the_next_start(path, left):
    writer = started(path, max_mb=1)
    levels = fill(writer, 0) + fill(writer, 1)
    packed = gzip.compress(parts(path)[0].read_bytes())
    path.with_name(left).write_bytes(packed[:100] if left.endswith(".new") else packed)
    assert levels_in(path) == levels
    started(path, max_mb=1).pack()
    assert sorted(file.name for file in path.parent.iterdir()) == ["recording.000001.csv.gz", "recording.csv"]
    assert levels_in(path) == levels


def test_a_stop_while_a_large_file_is_compressed_loses_nothing(path, monkeypatch):
    levels = fill(started(path), 0)
    compressing, release = threading.Event(), threading.Event()

    def stuck(plain):
        compressing.set()
        release.wait()
        raise OSError

    async def run_and_stop():
        writer = started(path, max_mb=1)
        writer.flush()
        task = asyncio.create_task(writer.run())
        await asyncio.to_thread(compressing.wait)
        add(writer, -60, -61)
        task.cancel()
        await asyncio.wait([task])

    monkeypatch.setattr(recorder, "_compress", stuck)
    asyncio.run(run_and_stop())
    release.set()
    assert levels_in(path) == [*levels, -60, -61]


def test_a_part_holds_no_more_ids_than_a_links_file_may(path):
    writer = started(path)
    for first, count in (0, MAX_NODES - 1), (MAX_NODES, 1):
        for k in range(first, first + count):
            writer.add(Reading(str(k), "gateway", -60, time_s=NOW_S))
        writer.flush()
    assert len(read_links(parts(path)[0]).nodes) == MAX_NODES
    assert len(levels_in(path)) == MAX_NODES
