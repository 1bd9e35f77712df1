import resource
import stat

import numpy as np
import pytest

from gateway.files import Recorder, read_links, recorder

NOW_S = 1_772_359_200.125
ODD_IDS = [
    "=1+1",
    "'=1",
    "''",
    "-5",
    "@a",
    "7.0",
    "'7.0",
    "007",
    'a,"b"',
    "a;b",
    "#1",
    "tx",
    "Küche 1",
    "nan",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording.csv"


def record(path, *rssi_dbm):
    writer = Recorder(path)
    for value in rssi_dbm:
        writer.write(NOW_S, "a", "b", value)
    writer.flush()


def test_readings_come_back_identical(path):
    writer = Recorder(path)
    for k, node in enumerate(ODD_IDS):
        writer.write(NOW_S + k, node, "rx", -60 - k / 3, k / 4 if k else None, k, 14 if k else None)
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


def test_a_second_run_appends(path):
    record(path, -60)
    record(path, -61)
    assert read_links(path).rssi_dbm.tolist() == [-60, -61]


def test_another_file_is_left_alone(path):
    path.write_text("node,x,y\na,0,0")
    with pytest.raises(FileExistsError, match="not a lorafix recording"):
        record(path)
    assert path.read_text() == "node,x,y\na,0,0"


@pytest.mark.parametrize(("cut", "kept"), [(1, [-60, -61, -62]), (5, [-60, -62]), (20, [-60, -62])])
def test_a_row_torn_by_a_power_cut_does_not_spoil_the_next(path, cut, kept):
    record(path, -60, -61)
    path.write_bytes(path.read_bytes()[:-cut])
    record(path, -62)
    assert read_links(path).rssi_dbm.tolist() == kept


def test_a_full_disk_leaves_the_file_whole_and_loses_nothing(path):
    record(path, -60)
    before, writer = path.read_bytes(), Recorder(path)
    writer.write(NOW_S, "a", "b", -61)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            writer.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert path.read_bytes() == before
    writer.write(NOW_S, "a", "b", -62)
    writer.flush()
    assert read_links(path).rssi_dbm.tolist() == [-60, -61, -62]


def test_memory_is_bounded_and_the_loss_counted(path):
    writer = Recorder(path)
    for _ in range(recorder.MAX_WAITING + 3):
        writer.write(NOW_S, "a", "b", -60)
    assert writer.dropped == 3
