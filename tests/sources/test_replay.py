import asyncio

import pytest

from lorafix.config.radios import ReplayRadio
from lorafix.errors import InputError
from lorafix.readings.reading import Reading
from lorafix.sources.replay import BATCH, FileReplay


def play(tmp_path, text, count, **options):
    """The first readings, each with its seconds from the start and the turns that the loop had by then."""
    (path := tmp_path / "links.csv").write_text(text)
    radio, heard, turns = FileReplay(ReplayRadio(kind="replay", file=path, **options)), [], 0

    async def listen():
        nonlocal turns
        clock = asyncio.get_running_loop().time
        began = clock()

        class Sink:
            def reading(self, reading):
                heard.append((reading, clock() - began, turns))

        task = asyncio.create_task(radio.run(Sink()))
        while len(heard) < count or (radio.status.connected and not options.get("repeat")):
            assert not task.done()
            turns += 1
            await asyncio.sleep(0)
        task.cancel()

    asyncio.run(listen())
    return radio, *zip(*heard[:count], strict=True)


def test_rows_play_in_time_order_and_never_early(tmp_path):
    text = "time,tx,rx,rssi,snr,channel,tx_power\n"
    text += "110,a,b,-62,,0,\n100,b,a,-60,7.5,3,22\n102,a,b,-61,,0,\n104,a,b,-63,,0,\n"
    radio, readings, times_s, _ = play(tmp_path, text, 4, speed=100)
    assert readings[:2] == (Reading("b", "a", -60, 7.5, 22, 3), Reading("a", "b", -61))
    assert [reading.rssi_dbm for reading in readings[2:]] == [-63, -62]
    assert all(time_s >= due_s for time_s, due_s in zip(times_s, (0, 0.02, 0.04, 0.1), strict=True))
    assert "the file has ended" in radio.status.problem


def test_without_times_each_link_is_heard_once_a_second(tmp_path):
    radio, readings, times_s, _ = play(tmp_path, "tx,rx,rssi\na,b,-60\nb,a,-61\n", 5, speed=20, repeat=True)
    assert [reading.rssi_dbm for reading in readings] == [-60, -61, -60, -61, -60]
    assert times_s[-1] >= 0.099
    assert radio.status.connected


def test_a_burst_leaves_the_loop_its_turns(tmp_path):
    *_, turns = play(tmp_path, "time,tx,rx,rssi\n" + "5,a,b,-60\n" * 4 * BATCH, 4 * BATCH, speed=1000)
    assert len(set(turns)) == 4


def test_a_bad_file_stops_start_up(tmp_path):
    with pytest.raises(InputError, match="line 2: rssi"):
        play(tmp_path, "tx,rx,rssi\na,b,x\n", 1)
