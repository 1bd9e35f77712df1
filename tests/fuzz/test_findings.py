"""Input that once broke a target's promise, and whether it must now be accepted."""

import pytest

from tests.fuzz.all_targets import TARGETS
from tests.fuzz.target import CUT


def seed_with(name, old, new):
    seed = TARGETS[name].seeds[0]
    assert old in seed
    return name, seed.replace(old, new)


REFUSED = {
    "the counter of erased flash": ("ingest", bytes.fromhex("22 200700ffffffff0effb84b0000ffff")),
    "a receiver with a control character": seed_with("forwarded", "Küche".encode(), b"\x1b[2J"),
    "a forwarded level of 8,191 dBm": seed_with("forwarded", b"\x45\x01\xbf\xfe", b"\x45\x01\xff\x7f"),
    "an RNode's packet of 300 bytes": seed_with("rnode", b"\x20\xab", b"\x20" * 300),
    "a RAK3172's packet of 300 bytes": seed_with("rak3172", b"20AB", b"20" * 300),
    "a Wio-E5's packet of no bytes": seed_with(
        "wio_e5", b'2, RSSI:-80, SNR:7\r\n%b+TEST: RX "20AB"' % CUT, b'0, RSSI:-80, SNR:7\r\n+TEST: RX ""'
    ),
    "an SNR of 777 dB": seed_with("rn2483", CUT + b"7\r", CUT + b"777\r"),
    "noise round a modem's refusal": seed_with("wio_e5", b"+MODE: TEST", b"\x1b[2JERROR(-1)\0"),
    "a control character before 1,234": ("anchors", b"node;x;y\na;0.4;2\nb;\x001,234;0\n"),
    "text after a quotation mark, among tabs": ("links", b'tx\trx\trssi\n"a"b\tc\t-60\n'),
    "one blank time": ("links", b"time,tx,rx,rssi\n,a,b,-60\n1,a,b,-60\n"),
}
ACCEPTED = {
    "a reported level of -255 dBm, recorded": seed_with("ingest", b"\x46\x5a", b"\x46\xff"),
    "a decimal comma shown by a later row": (
        "links",
        b"time\ttx\trx\trssi\n5,250\ta\tb\t-60\n1,5\tb\ta\t-60\n",
    ),
    "a second row of units": ("links", b"tx,rx,rssi\n-,-,dBm\na,b,-60\n-,-,dBm\nb,a,-60\n"),
}


@pytest.mark.parametrize("finding", [*REFUSED, *ACCEPTED])
def test_a_finding_stays_fixed(finding):
    name, data = (REFUSED | ACCEPTED)[finding]
    assert TARGETS[name].run(data) == (finding in ACCEPTED)
