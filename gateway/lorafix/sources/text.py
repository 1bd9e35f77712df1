"""The `text` radio: lines of `tx,rx,rssi[,snr]` from the user's own firmware."""

from lorafix.config.radios import TextRadio
from lorafix.limits import MAX_LINE_BYTES
from lorafix.readings.reading import MONITOR_STAMP, Reading, measurable
from lorafix.site.ids import is_id, normal_id
from lorafix.sources.base import Sink
from lorafix.sources.port import LineSplitter, Port
from lorafix.sources.wired import WiredRadio

MID_LINE_S = 0.05  # bytes this soon after opening may be the end of a line; USB adapters hold them for 16 ms


def parse_line(line: bytes) -> Reading | str:
    """The reading, or the reason why the line is none."""
    if len(line) > MAX_LINE_BYTES:
        return "line_too_long"
    text = MONITOR_STAMP.sub("", line.decode(errors="surrogateescape"))
    fields = [normal_id(field) for field in text.split(",")]
    if len(fields) not in (3, 4):
        return "bad_field_count"
    tx, rx, rssi, snr = (*fields, "")[:4]
    if not (is_id(tx) and is_id(rx)):
        return "bad_id"
    try:
        rssi_dbm, snr_db = float(rssi), float(snr) if snr else None
    except ValueError:
        return "bad_number"
    if not measurable(rssi_dbm, snr_db):
        return "out_of_range"
    return "self_link" if tx == rx else Reading(tx, rx, rssi_dbm, snr_db)


class TextLines(WiredRadio):
    def __init__(self, config: TextRadio) -> None:
        super().__init__(config.kind, config.port, config.baud)

    async def _serve(self, port: Port, sink: Sink) -> None:
        splitter = LineSplitter()
        data = await port.read(MID_LINE_S)
        cut = data[:1] not in b"\r\n"  # `node12,7,-80` would read as `de12,7,-80`; silence cuts nothing
        self._note_connected()
        try:
            while True:
                for line in splitter.feed(data):
                    outcome, cut = "cut_line" if cut else parse_line(line), False
                    if isinstance(outcome, str):
                        sink.rejected(outcome)
                    else:
                        sink.reading(outcome)
                data = await port.read()
        finally:
            if splitter.unfinished:
                sink.rejected("cut_line")
