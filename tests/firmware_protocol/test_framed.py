import random
import tracemalloc

import pytest

from firmware_protocol import FrameDecoder, Heard, ProtocolError, Status, Transmit, encode_frame
from tests.firmware_protocol.samples import damaged, frame_from, named, random_payload


def decode(stream, size=1 << 30):
    decoder = FrameDecoder()
    results = [
        result for at in range(0, len(stream), size) for result in decoder.feed(stream[at : at + size])
    ]
    return [result.reason if isinstance(result, ProtocolError) else result for result in results]


@pytest.mark.parametrize(**named("frames"))
def test_vectors_whole_byte_by_byte_and_amid_noise(vector):
    frame, data = frame_from(vector), bytes.fromhex(vector["hex"])
    assert encode_frame(frame) == data
    assert decode(data) == decode(data, 1) == [frame]
    assert decode(b"rst:0x1 (POWERON)\r\n" + data + b"\xff\0") == ["bad_cobs", frame, "bad_cobs"]


@pytest.mark.parametrize(**named("bad_frames"))
def test_a_bad_frame_costs_only_itself(vector):
    stream = bytes.fromhex(vector["hex"]) + encode_frame(Status.SENT)
    assert decode(stream) == decode(stream, 1) == [vector["reason"], Status.SENT]


def test_every_good_frame_survives_any_noise_and_any_cutting():
    rng = random.Random(0)
    frames = [
        Heard(random_payload(rng), rng.randint(-600, 0) / 4, rng.randint(-80, 40) / 4) for _ in range(300)
    ]
    other = encode_frame(Transmit(bytes(range(200))))
    stream = b"".join(
        rng.choice([b"", rng.randbytes(rng.randrange(900)), damaged(rng, other)]) + encode_frame(frame)
        for frame in frames
    )
    whole = decode(stream)
    assert [result for result in whole if isinstance(result, Heard)] == frames
    for size in 1, 3, 266, 267, 268, 4096:
        assert decode(stream, size) == whole


def test_an_endless_frame_is_refused_once_and_takes_no_memory():
    decoder, chunk = FrameDecoder(), b"x" * 4096
    assert [error.reason for error in decoder.feed(chunk)] == ["frame_too_long"]
    tracemalloc.start()
    refusals = sum(len(decoder.feed(chunk)) for _ in range(2000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refusals == 0
    assert peak < 10 * len(chunk)
    assert decoder.feed(encode_frame(Status.BOOTED)) == [Status.BOOTED]


def test_noise_is_taken_out_only_where_the_bridge_says_it_is_in():
    assert Heard(b"x", -110, 0.0, includes_noise=True).signal_dbm == pytest.approx(-113.01, abs=0.01)
    assert Heard(b"x", -110, -15.0, includes_noise=True).signal_dbm == pytest.approx(-125.14, abs=0.01)
    assert Heard(b"x", -110, -15.0).signal_dbm == Heard(b"x", -110, None, True).signal_dbm == -110


@pytest.mark.parametrize("size", [0, 256])
def test_a_packet_that_lora_cannot_carry_is_not_framed(size):
    with pytest.raises(ValueError, match="1 to 255 bytes"):
        encode_frame(Transmit(bytes(size)))
