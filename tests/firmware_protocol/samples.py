"""The test vectors, and seeded random input."""

import hmac
import json
from importlib.resources import files

from firmware_protocol import AirProfile, Beacon, Configure, Heard, Status, Transmit

VECTORS = json.loads(files("firmware_protocol").joinpath("vectors.json").read_text())
KEY = bytes.fromhex(VECTORS["key"])
FAST = AirProfile(869_850_000, 7, 250_000, 7)


def named(section):
    """Keyword arguments for `parametrize`."""
    return {"argnames": "vector", "argvalues": VECTORS[section], "ids": lambda vector: vector["name"]}


def beacon_from(fields):
    return Beacon(**{name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()})


def frame_from(vector):
    fields = vector["fields"]
    if vector["type"] == "status":
        return Status(fields["status"])
    if vector["type"] == "configure":
        return Configure(AirProfile(**fields))
    kind = {"heard": Heard, "transmit": Transmit}[vector["type"]]
    return kind(**fields | {"payload": bytes.fromhex(fields["payload"])})


def random_beacon(rng):
    spread = rng.choice([60, 2_000, 65_536])
    node, *ids = rng.sample(range(spread), 1 + rng.randrange(46))
    return Beacon(
        node=node,
        counter=rng.getrandbits(32),
        tx_power_dbm=rng.randint(-128, 127),
        interval_s=rng.choice([0.001, 1.437, 30.0, 163.83, 600.0, 86_400.0]),
        battery_percent=rng.choice([None, rng.randint(0, 100)]),
        neighbours=tuple(sorted(ids)),
        rssi_dbm=tuple(-rng.randrange(256) for _ in ids),
        snr_db=tuple(rng.choice([None, rng.randint(-127, 127) / 4]) for _ in ids),
        heard_counters=tuple(rng.randrange(256) for _ in ids),
        first=rng.getrandbits(16),
        last=rng.getrandbits(16),
        listens=rng.random() < 0.5,
        overflowed=rng.random() < 0.5,
        timebase=rng.choice([None, rng.getrandbits(16)]),
    )


def random_payload(rng):
    """With few zeros or many, and often at a length where COBS starts a new block."""
    size = rng.choice([rng.randint(1, 255), rng.randint(240, 255)])
    return bytes(rng.choices(rng.choice([range(256), range(1, 256), range(2)]), k=size))


def damaged(rng, data):
    data = bytearray(data)
    at = rng.randrange(len(data))
    data[at : at + rng.choice([0, 1, 1, 1, 4, 300])] = rng.choice([b"", b"\0", b"\xff", rng.randbytes(1)])
    return bytes(data)


def signed(body, tag_bytes=6):
    """As faulty firmware that holds the key would send it."""
    return body + hmac.digest(KEY, body, "sha256")[:tag_bytes]
