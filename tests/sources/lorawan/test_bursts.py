"""Many uplinks at once, through Mosquitto with its default queue of 1,000 messages."""

import pytest

from lorafix.config.radios import LorawanRadio
from lorafix.config.services import Mqtt
from lorafix.readings.diagnosis import input_problems
from lorafix.site.model import Site
from lorafix.sources.lorawan import source
from lorafix.track.pipeline import Pipeline
from tests.support.asynchronous import on_event_loop
from tests.support.lorawan import uplink_at
from tests.support.terminal import background, until
from tests.support.uplinks import encode

UPLINKS, PADDING = 8_000, b" " * 2_000


@pytest.mark.parametrize("room_bytes", [source.MAX_UNREAD_BYTES, 1 << 20])
@on_event_loop
async def test_a_burst_during_a_long_step_is_taken_whole_or_its_loss_is_told(broker, monkeypatch, room_bytes):
    fits = room_bytes == source.MAX_UNREAD_BYTES
    monkeypatch.setattr(source, "MAX_UNREAD_BYTES", room_bytes)
    radio = source.NetworkServer(LorawanRadio(kind="chirpstack"), Mqtt(port=broker.port))
    ingest, publisher = Pipeline(Site(), lambda: 0.0, lambda event: None).ingest, broker.listen("none")
    topic, message = encode("chirpstack", uplink_at(1, (500, 500)))
    async with background(radio.run(ingest)):
        await until(lambda: radio.status.connected)
        for number in range(UPLINKS):  # the event loop has no turn meanwhile
            publisher.client.publish(topic, message + PADDING)
            if number % 200 == 0:
                publisher.publish("elsewhere", "")  # returns once the broker has had them all
        await until(lambda: ingest.frames.total() == UPLINKS)
    assert ingest.frames["accepted"] + ingest.frames["overrun"] == UPLINKS
    assert (ingest.frames["accepted"] == UPLINKS) == fits
    assert [problem.code for problem in input_problems(ingest, 0.0)] == ([] if fits else ["uplinks_dropped"])
