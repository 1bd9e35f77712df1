import random

import pytest

from firmware_protocol import Envelope, ProtocolError, decode_envelope, encode_envelope
from tests.firmware_protocol.samples import KEY, damaged, named, signed

GOOD = encode_envelope(Envelope(b"packet", "hall", -80.0, 3.0), KEY)


@pytest.mark.parametrize(**named("envelopes"))
def test_vectors(vector):
    envelope = Envelope(**vector["fields"] | {"payload": bytes.fromhex(vector["fields"]["payload"])})
    assert encode_envelope(envelope, KEY).hex() == vector["hex"]
    assert decode_envelope(bytes.fromhex(vector["hex"]), KEY) == envelope


def test_the_largest_envelope_round_trips():
    envelope = Envelope(bytes(255), "📡" * 64, -140.25, -20.0)
    assert decode_envelope(encode_envelope(envelope, KEY), KEY) == envelope
    with pytest.raises(ValueError, match="64 characters"):
        encode_envelope(envelope._replace(receiver="x" * 65), KEY)


def test_any_change_is_refused():
    rng = random.Random(0)
    for message in {damaged(rng, GOOD) for _ in range(1000)} - {GOOD}:
        with pytest.raises(ProtocolError):
            decode_envelope(message, KEY)
    with pytest.raises(ProtocolError, match="bad_tag"):
        decode_envelope(GOOD, bytes(16))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "bad_length"),
        (GOOD[:6] + bytes(600), "bad_length"),
        (b"\x45\x02" + GOOD[2:-16], "bad_version"),
        (GOOD[:12], "malformed"),
        (GOOD[:12] + b"\xff", "malformed"),
        (GOOD[:12] + b"x" * 65, "malformed"),
        (GOOD[:5] + b"\0hall", "malformed"),
    ],
)
def test_an_authentic_envelope_is_still_checked(body, reason):
    with pytest.raises(ProtocolError, match=reason):
        decode_envelope(signed(body, 16), KEY)
