import asyncio
import random

import pytest

from lorafix.config.radios import Air, TextRadio
from lorafix.limits import MAX_ID_CHARS, MAX_LINE_BYTES
from lorafix.readings.reading import Reading
from lorafix.sources.port import LineSplitter
from lorafix.sources.serial_radios import create
from lorafix.sources.text import parse_line
from tests.support.asynchronous import on_event_loop
from tests.support.terminal import Terminal, background, running, until


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path / "port") as terminal:
        yield terminal


def radio_on(path):
    return create(TextRadio(kind="text", port=str(path)), Air())


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        (b"1,2,-80", Reading("1", "2", -80)),
        (" Küche 1 ,\tb/#, -80.5 , +7.25 ".encode(), Reading("Küche 1", "b/#", -80.5, 7.25)),
        (b"1,2,-80,", Reading("1", "2", -80)),
        (b"14:00:00.371 -> a1,a2,-73", Reading("a1", "a2", -73)),
        ("cafe\u0301,2,-80".encode(), Reading("caf\xe9", "2", -80)),
        ("\U0001f469\u200d\U0001f527,2,-80".encode(), Reading("\U0001f469\u200d\U0001f527", "2", -80)),
        (b"ets Jun  8 2016 00:22:57", "bad_field_count"),
        (b"1,2,-83,4,-70", "bad_field_count"),
        (b",2,-80", "bad_id"),
        (b"\xff,2,-80", "bad_id"),
        (b"a\x00,2,-80", "bad_id"),
        (b"x" * (MAX_ID_CHARS + 1) + b",2,-80", "bad_id"),
        (b"tx,rx,rssi", "bad_number"),
        (b"1,2,nan", "out_of_range"),
        (b"1,2,-80,nan", "out_of_range"),
        (b"1,2,80", "out_of_range"),
        (b"1,1,-80", "self_link"),
        (b"1,2,-80" + b" " * MAX_LINE_BYTES, "line_too_long"),
    ],
)
def test_a_line_is_a_reading_or_has_a_reason(line, outcome):
    assert parse_line(line) == outcome


def test_noise_neither_grows_memory_nor_harms_the_next_line():
    rng, splitter = random.Random(1), LineSplitter()
    for _ in range(300):
        noise = rng.choice([rng.randbytes(rng.randrange(3000)), b"7" * 3000])
        assert all(isinstance(parse_line(line), str) for line in splitter.feed(noise))
        assert len(splitter.unfinished) <= MAX_LINE_BYTES + 1
    assert splitter.feed(b"\n1,2,-80\r\n")[-1] == b"1,2,-80"


@on_event_loop
async def test_a_burst_arrives_whole_and_in_order(terminal):
    sent = [Reading("hub", str(n), -40 - n % 80) for n in range(20_000)]
    async with running(radio := radio_on(terminal.path)) as sink:
        await until(lambda: radio.status.connected)
        await terminal.send("".join(f"{r.tx},{r.rx},{r.rssi_dbm}\r\n" for r in sent).encode())
        await until(lambda: len(sink.readings) == len(sent))
    assert sink.readings == sent
    assert not sink.rejections


@on_event_loop
async def test_a_line_that_is_under_way_at_opening_is_no_reading(terminal):
    async def print_for_ever():
        while True:
            await terminal.send(b"de12,node7,-80\nno")

    async with background(print_for_ever()), running(radio_on(terminal.path)) as sink:
        await until(lambda: len(sink.readings) > 3)
    assert set(sink.readings) == {Reading("node12", "node7", -80)}
    assert sink.rejections["cut_line"]


@on_event_loop
async def test_a_line_cut_by_unplugging_is_not_joined_to_the_next(terminal):
    radio = radio_on(terminal.path)
    async with running(radio) as sink:
        await until(lambda: radio.status.connected)
        await terminal.send(b"1,2,-70\n1,2,-8")
        await until(lambda: sink.readings)
        terminal.unplug()
        await until(lambda: radio.status.problem)
        assert not radio.status.connected
        terminal.plug()
        await until(lambda: radio.status.connected)
        await terminal.send(b"5\n3,4,-60\n")
        await until(lambda: len(sink.readings) == 2)
        assert (radio.status.connected, radio.status.problem, radio.status.reconnects) == (True, None, 1)
    assert sink.readings == [Reading("1", "2", -70), Reading("3", "4", -60)]
    assert sink.rejections == {"cut_line": 1, "bad_field_count": 1}


@on_event_loop
async def test_an_absent_port_is_logged_once_and_found_later(tmp_path, caplog):
    radio = radio_on(tmp_path / "port")
    async with running(radio):
        await until(lambda: radio.status.problem)
        await asyncio.sleep(0.8)  # two more attempts
        assert "plug the device in" in radio.status.problem
        with Terminal(tmp_path / "port"):
            await until(lambda: radio.status.connected)
    assert caplog.messages == ["radio fault", "radio connected"]


@on_event_loop
async def test_a_port_in_use_is_named_as_such(terminal):
    first, second = radio_on(terminal.path), radio_on(terminal.path)
    async with running(first):
        await until(lambda: first.status.connected)
        async with running(second):
            await until(lambda: second.status.problem)
    assert "in use" in second.status.problem


@on_event_loop
async def test_a_plain_file_is_no_port(tmp_path):
    (tmp_path / "file").touch()
    radio = radio_on(tmp_path / "file")
    async with running(radio):
        await until(lambda: radio.status.problem)
    assert "does not work as a serial port" in radio.status.problem
