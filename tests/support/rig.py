"""The daemon's stages on a simulated clock, for behaviour that takes hours."""

import math
import random

from lorafix.broker.topics import Topics
from lorafix.config import Settings
from lorafix.outputs.mqtt import MqttOutput
from lorafix.readings.reading import Reading
from lorafix.track.pipeline import Pipeline
from tests.support.daemon import ANCHORS, ROOT

KEY = bytes(range(16))


class Transcript:
    """Stands in for the broker: notes (time, topic, payload) for everything that would be published."""

    def __init__(self, clock):
        self.messages, self._clock, self._retained = [], clock, {}

    def retain(self, topic, payload):
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self.send(topic, payload)

    def clear(self, topic):
        self._retained.pop(topic, None)
        self.send(topic, None)

    def send(self, topic, payload):
        self.messages.append((self._clock(), topic, payload))


class Rig:
    def __init__(self, anchors=ANCHORS, state=None, seed=0, **tables):
        nodes = [{"id": id_, "position": at} for id_, at in anchors.items()]
        self.settings = Settings(**{"site": {"id": "test"}, "nodes": nodes} | tables)
        self.now_s, self.rng, self._shadowing = 0.0, random.Random(seed), {}
        self.broker = Transcript(self.clock)
        emit = MqttOutput(self.broker, Topics("test")).handle
        self.tracking = Pipeline(self.settings.to_site(), self.clock, emit, key=KEY)
        if state:
            state.restore(self.tracking)
        self.ingest = self.tracking.ingest

    def clock(self):
        return self.now_s

    def solve(self):
        self.tracking.tick()
        if job := self.tracking.prepare():
            self.tracking.finish(job, *job.run())

    def talk(
        self,
        places,
        rounds,
        interval_s=10.0,
        fading_db=2.0,
        shadowing_db=0.0,
        reach_m=math.inf,
        loss=None,
        senders=None,
    ):
        """Text readings: a round is a beacon from each node, then a tick. `loss(tx, rx)` is dB, or inf."""
        for _ in range(rounds):
            for tx in senders or places:
                self.now_s += interval_s / len(senders or places)
                for rx, there in places.items():
                    if tx != rx and (metres := math.dist(places[tx], there)) < reach_m:
                        shadow = self._shadowing.setdefault(
                            frozenset((places[tx], there)), self.rng.gauss(0, 1)
                        )
                        noise = (
                            shadow * shadowing_db
                            + self.rng.gauss(0, fading_db)
                            - (loss(tx, rx) if loss else 0)
                        )
                        if math.isfinite(noise):
                            self.ingest.reading(Reading(tx, rx, round(-40 - 28 * math.log10(metres) + noise)))
            self.solve()

    def listen(self, site, seconds, solve_every_s=5.0):
        """Beacons from a lorafix.simulation.network.Simulation."""
        for _ in range(round(seconds / solve_every_s)):
            for packet in site.run(site.now_s + solve_every_s):
                self.now_s = site.now_s
                self.ingest.packet(packet)
            self.now_s = site.now_s
            self.solve()

    def wait(self, seconds, step_s=5.0):
        for _ in range(round(seconds / step_s)):
            self.now_s += step_s
            self.solve()

    def sent(self, topic, since_s=0.0):
        return [
            p for time_s, name, p in self.broker.messages if name == f"{ROOT}/{topic}" and time_s >= since_s
        ]

    def xy(self, node):
        row = self.sent(f"nodes/{node}/position")[-1]
        return row["x"], row["y"]

    def movers(self, since_s=0.0):
        """The nodes that have been published as moving."""
        rows = [
            row
            for time_s, topic, row in self.broker.messages
            if time_s >= since_s and topic.endswith("/position")
        ]
        return {row["node"] for row in rows if row and row["moving"]}

    def events(self, since_s=0.0):
        return [(e["event"], e["node"], e.get("zone")) for e in self.sent("events", since_s)]
