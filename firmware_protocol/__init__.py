"""The wire formats and node logic of lorafix: bytes in, immutable values out, and no I/O.

- On the air: `Beacon`, `encode_beacon`, `decode_beacon`. A gateway passes each decoded beacon to
  `ReplayGuard.admit`, and each new report to `ReplayGuard.date`.
- On a serial port: `encode_frame` and `FrameDecoder`, with `Heard`, `Status`, `Configure` and `Transmit`.
- Between gateways: `Envelope`, `encode_envelope`, `decode_envelope`.
- Being a node: `NodeConfig` and `Node`.
- Airtime, sensitivity and the law: `AirProfile`, `EU868`, `sub_bands`.

Bad input is a `ProtocolError`. docs/protocol.md is the specification.
"""

from firmware_protocol.air import EU868, AirProfile, SubBand, signal_dbm, sub_bands
from firmware_protocol.beacon import (
    MAX_COUNTER,
    MAX_NODE_ID,
    MAX_READING_AGE,
    Beacon,
    beacon_bytes,
    decode_beacon,
    encode_beacon,
)
from firmware_protocol.envelope import Envelope, decode_envelope, encode_envelope
from firmware_protocol.errors import ProtocolError
from firmware_protocol.fields import KEY_BYTES, MAX_PACKET_BYTES
from firmware_protocol.framed import Configure, Frame, FrameDecoder, Heard, Status, Transmit, encode_frame
from firmware_protocol.node import DEFAULT_BEACON_BYTES, Node, NodeConfig
from firmware_protocol.replay import LATE_S, Admission, ReplayGuard, Sent
from firmware_protocol.schedule import GUARD_MS, JITTER

__all__ = [
    "DEFAULT_BEACON_BYTES",
    "EU868",
    "GUARD_MS",
    "JITTER",
    "KEY_BYTES",
    "LATE_S",
    "MAX_COUNTER",
    "MAX_NODE_ID",
    "MAX_PACKET_BYTES",
    "MAX_READING_AGE",
    "Admission",
    "AirProfile",
    "Beacon",
    "Configure",
    "Envelope",
    "Frame",
    "FrameDecoder",
    "Heard",
    "Node",
    "NodeConfig",
    "ProtocolError",
    "ReplayGuard",
    "Sent",
    "Status",
    "SubBand",
    "Transmit",
    "beacon_bytes",
    "decode_beacon",
    "decode_envelope",
    "encode_beacon",
    "encode_envelope",
    "encode_frame",
    "signal_dbm",
    "sub_bands",
]
