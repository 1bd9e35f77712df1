"""What each link reads when the site is empty. A stream is one link on one channel."""

from dataclasses import dataclass

import numpy as np

from lorafix.arrays import Flags, Floats, Indices
from lorafix.presence.layout import Layout
from lorafix.readings.columns import Readings

MAX_STREAMS = 42_000  # 16 channels on the most links; readings on further channels are left out
HISTORY = 12  # readings kept per stream; the first baseline needs all, unless the site is known to be empty
MIN_READINGS = 3  # enough for a first baseline if the site is known to be empty
STEADY_READINGS = 3  # in a row that agree on a new level before it counts as one
DRIFT_S = 150.0  # time constant of a baseline with nobody near
DRIFT_READINGS = 40  # the least that time constant can be, in readings
GAIN_DRIFT_S = 300.0  # the same for a radio's gain, which all its links show
GAIN_DRIFT_READINGS = 80
COMMON_STEP_READINGS = 12  # fewer cannot show that all links have stepped together
COMMON_STEP_SHARE = 0.8
NOISE_MEMORY = 8  # a stream's noise is averaged over this many times as long as its level
NOISE_PRIOR_READINGS = 6  # the weight of the site's typical noise in each stream's
ROUNDING_DB2 = 0.1  # readings are whole dB, so a link that never flickers is still uncertain
OUTLIER_SIGMAS = 3.0
MEAN_SHIFT_SIGMAS = 1.7  # three standard deviations of a stream's mean shift
JUMP_SIGMAS = 3.5
MAX_FADE_DB = 15.0

_STREAM = np.dtype(
    [
        ("recent_dbm", np.float32, HISTORY),  # a ring
        ("heard", np.int64),  # readings since the stream last started learning
        ("heard_empty", np.int8),  # how many of the first of those were taken on a site known to be empty
        ("weight", np.float32),  # readings behind level and noise; 0 while learning
        ("level_dbm", np.float32),
        ("noise_db2", np.float32),
        ("latest", np.float32),  # the latest change, in sigmas
        ("mean_shift", np.float32),  # the latest few changes, averaged, in sigmas
        ("jumps", np.float32),  # the share of them that were far from the one before
        ("gain_sum", np.float32),  # these two are the stream's own response to people: see response.py
        ("gain_weight", np.float32),
    ]
)


@dataclass(frozen=True)
class LinkChanges:
    """Readings on streams that have a baseline."""

    stream: Indices
    pair: Indices
    change_db: Floats
    noise_db2: Floats
    fade_db: Floats  # how much stronger the stream's baseline is than its length suggests
    age_s: Floats
    outlier: Flags
    onset: Flags  # an outlier whose stream's previous reading was not one


class Baseline:
    """Stream number = channel slot × links + link."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._slots: dict[int, int] = {}
        self.streams = np.zeros(0, dtype=_STREAM)
        self._gain_db = np.zeros(len(layout.names))  # drift since the levels were learned
        self.typical_noise_db2 = 1.0
        self._path_loss = (0.0, 0.0)  # level at 1 m, and per unit of log(length)

    def set_layout(self, layout: Layout) -> None:
        """Change to a new layout, keeping all that is known of the links in both."""
        old, (to, source) = self._layout, layout.shared_pairs(self._layout)
        slots = min(len(self._slots), MAX_STREAMS // max(layout.links, 1))
        streams = np.zeros((slots, len(layout.ends), 2), dtype=_STREAM)
        streams[:, to] = self.streams.reshape(len(self._slots), len(old.ends), 2)[:slots, source]
        self._slots = {channel: slot for channel, slot in self._slots.items() if slot < slots}
        gain_db = dict(zip(old.names, self._gain_db, strict=True))
        self._gain_db = np.array([gain_db.get(name, 0.0) for name in layout.names])
        self._layout, self.streams = layout, streams.ravel()

    def find(self, readings: Readings) -> Indices:
        """Each reading's stream, or -1 if it is of no use."""
        links, channel = self._layout.links, readings.channel
        link = self._layout.links_of(readings)
        for new in sorted(set(channel[link >= 0].tolist()) - self._slots.keys()):
            if len(self.streams) + links <= MAX_STREAMS:
                self._slots[new] = len(self._slots)
                self.streams = np.concatenate([self.streams, np.zeros(links, dtype=_STREAM)])
        numbers, index = np.unique(channel, return_inverse=True)
        slot = np.array([self._slots.get(number, -1) for number in numbers.tolist()], dtype=np.intp)[index]
        return np.where((link >= 0) & (slot >= 0), slot * links + link, -1)

    def pair_of(self, stream: Indices) -> Indices:
        return stream % self._layout.links // 2

    def learned_pairs(self) -> Flags:
        return self._per_pair(self.streams["weight"] > 0) > 0

    def shifted_pairs(self) -> tuple[Floats, Floats]:
        """For each pair, the shares of its learned streams that have lately been weaker, and stronger."""
        shift = self.streams["mean_shift"]
        return self._share(shift < -MEAN_SHIFT_SIGMAS), self._share(shift > MEAN_SHIFT_SIGMAS)

    def fluctuating_pairs(self) -> Floats:
        """For each pair, the share of its latest readings that were far from the one before."""
        return self._share(self.streams["jumps"])

    def compare(self, stream: Indices, rssi_dbm: Floats, age_s: Floats, known_empty: bool) -> LinkChanges:
        """Take readings in, and return how they differ from the baseline."""
        streams = self.streams
        ready = streams["weight"][stream] > 0
        ends = self._layout.ends[self.pair_of(stream)]
        rssi_dbm = rssi_dbm - self._gain_db[ends].sum(axis=1)
        step_db = self._common_step_db(stream[ready], rssi_dbm[ready], ends[ready])
        self._gain_db += step_db / 2
        rssi_dbm -= step_db
        self._remember(stream, rssi_dbm)
        if not ready.all():
            self._start(np.unique(stream[~ready]), known_empty)
        stream, rssi_dbm = stream[ready], rssi_dbm[ready]

        pair, level_dbm = self.pair_of(stream), streams["level_dbm"][stream]
        change_db, noise_db2 = rssi_dbm - level_dbm, self._noise_db2(stream)
        at_1m, slope = self._path_loss
        fade_db = level_dbm - at_1m - slope * np.log(self._layout.length_m[pair])
        fade_db = fade_db.clip(-MAX_FADE_DB, MAX_FADE_DB)
        sigmas, before = change_db / np.sqrt(noise_db2), streams["latest"][stream]
        outlier = np.abs(sigmas) > OUTLIER_SIGMAS
        onset = outlier & (np.abs(before) <= OUTLIER_SIGMAS)
        streams["latest"][stream] = sigmas
        bounded = sigmas.clip(-2 * OUTLIER_SIGMAS, 2 * OUTLIER_SIGMAS)
        streams["mean_shift"][stream] = (streams["mean_shift"][stream] + bounded) / 2
        streams["jumps"][stream] = (streams["jumps"][stream] + (np.abs(sigmas - before) > JUMP_SIGMAS)) / 2
        return LinkChanges(stream, pair, change_db, noise_db2, fade_db, age_s[ready], outlier, onset)

    def follow(self, changes: LinkChanges, clear: Floats, interval_s: float, pace: float) -> None:
        """Follow drift. `clear` runs from 0, for a reading that a person may have changed, to 1.

        Each link's own drift is followed at `pace` times the usual rate, that of the radios at the full rate.
        """
        streams = self.streams
        limit_db = OUTLIER_SIGMAS * np.sqrt(changes.noise_db2)
        change_db = changes.change_db.clip(-limit_db, limit_db)
        stream, index = np.unique(changes.stream, return_inverse=True)
        kept = streams["weight"][stream] > 0  # not forgotten since the comparison
        added, first, second = (
            np.bincount(index, pace * clear * change_db**power)[kept] for power in range(3)
        )
        stream = stream[kept]
        memory = max(DRIFT_READINGS, DRIFT_S / interval_s)
        weight = np.minimum(streams["weight"][stream], NOISE_MEMORY * memory) + added
        streams["level_dbm"][stream] += first / np.minimum(weight, memory + added)
        streams["noise_db2"][stream] += (second - added * streams["noise_db2"][stream]) / weight
        streams["weight"][stream] = weight
        # Warmth moves all of a radio's links. Learning that from the clear ones carries the rest along.
        ends, nodes = self._layout.ends[changes.pair].ravel(), len(self._gain_db)
        count, total_db = (
            np.bincount(ends, np.repeat(clear * change_db**power, 2), nodes) for power in range(2)
        )
        gain_memory = np.maximum(GAIN_DRIFT_READINGS, count * GAIN_DRIFT_S / interval_s)
        self._gain_db += total_db / (count + gain_memory)

    def refit(self) -> None:
        """Update what is pooled over the site: the typical noise, and level against length."""
        stream = np.flatnonzero(self.streams["weight"] > 0)
        if len(stream):
            noise_db2 = self.streams["noise_db2"][stream]
            self.typical_noise_db2 = float(np.minimum(noise_db2, np.quantile(noise_db2, 0.9)).mean())
            level_dbm = self.streams["level_dbm"][stream].astype(float)
            log_length = np.log(self._layout.length_m[self.pair_of(stream)])
            spread = log_length - log_length.mean()
            slope = float(spread @ level_dbm / (spread @ spread + 1e-9))
            self._path_loss = (float(level_dbm.mean() - slope * log_length.mean()), slope)

    def shifts(self, pairs: Flags) -> tuple[Indices, Floats, Flags]:
        """The learned streams of `pairs`, their present shifts in sigmas, and which of those are steady."""
        stream = self.streams_of(pairs)
        stream = stream[self.streams["weight"][stream] > 0]
        places = (self.streams["heard"][stream, None] - 1 - np.arange(STEADY_READINGS)) % HISTORY
        latest_dbm = self.streams["recent_dbm"][stream[:, None], places]
        sigma_db = np.sqrt(self._noise_db2(stream))
        shift = (np.median(latest_dbm, axis=1) - self.streams["level_dbm"][stream]) / sigma_db
        return stream, shift, np.ptp(latest_dbm, axis=1) <= OUTLIER_SIGMAS * sigma_db

    def streams_of(self, pairs: Flags) -> Indices:
        return np.flatnonzero(np.tile(np.repeat(pairs, 2), len(self._slots)))

    def forget(self, stream: Indices) -> None:
        self.streams[stream] = np.zeros(1, dtype=_STREAM)

    def accept_as_empty(self) -> None:
        """Take the latest readings for those of an empty site."""
        stream, shift, _ = self.shifts(np.ones(len(self._layout.ends), dtype=bool))
        self.forget(stream[np.abs(shift) > OUTLIER_SIGMAS / 2])
        self._start(np.flatnonzero(self.streams["weight"] == 0), known_empty=True)

    def _common_step_db(self, stream: Indices, rssi_dbm: Floats, ends: Indices) -> float:
        """A change in nearly all links at once, among many nodes, as when rain starts. No body does that."""
        if len(stream) < COMMON_STEP_READINGS or np.bincount(ends.ravel()).max() > 2 / 3 * len(stream):
            return 0.0
        change_db = rssi_dbm - self.streams["level_dbm"][stream]
        sigma_db = (self.typical_noise_db2 + ROUNDING_DB2) ** 0.5
        shared = max((change_db > sigma_db).mean(), (change_db < -sigma_db).mean())
        return float(np.median(change_db)) if shared >= COMMON_STEP_SHARE else 0.0

    def _share(self, values: Flags | Floats) -> Floats:
        """Each pair's mean over its learned streams."""
        return self._per_pair(values) / np.maximum(self._per_pair(self.streams["weight"] > 0), 1)

    def _per_pair(self, values: Flags | Floats) -> Floats:
        per_link: Floats = values.reshape(len(self._slots), self._layout.links).sum(axis=0, dtype=float)
        return per_link[::2] + per_link[1::2]

    def _noise_db2(self, stream: Indices) -> Floats:
        """The variance of a new reading about the baseline, the baseline's own error included."""
        weight = self.streams["weight"][stream].astype(float)
        pooled = weight * self.streams["noise_db2"][stream] + NOISE_PRIOR_READINGS * self.typical_noise_db2
        noise_db2: Floats = pooled / (weight + NOISE_PRIOR_READINGS) * (1 + 1.5 / weight) + ROUNDING_DB2
        return noise_db2

    def _remember(self, stream: Indices, rssi_dbm: Floats) -> None:
        order = np.argsort(stream, kind="stable")
        stream = stream[order]
        heard = self.streams["heard"][stream] + np.arange(len(stream)) - np.searchsorted(stream, stream)
        self.streams["recent_dbm"][stream, heard % HISTORY] = rssi_dbm[order]
        np.maximum.at(self.streams["heard"], stream, heard + 1)

    def _start(self, stream: Indices, known_empty: bool) -> None:
        """Give a first baseline to those of the streams that have been heard often enough.

        If the site was empty for only a reading or two, those give the level and the next few the noise.
        """
        streams = self.streams
        heard = np.minimum(streams["heard"][stream], HISTORY)
        if known_empty:
            streams["heard_empty"][stream] = heard
        empty = streams["heard_empty"][stream]
        needed = np.where(empty >= MIN_READINGS, 0, np.where(empty > 0, empty + MIN_READINGS, HISTORY))
        ready, for_level = heard >= needed, empty * (empty < heard)
        for count, few in np.unique(np.column_stack([heard, for_level])[ready], axis=0).tolist():
            group = stream[ready & (heard == count) & (for_level == few)]
            recent_dbm = streams["recent_dbm"][group, few:count]
            median_dbm = np.median(recent_dbm, axis=1, keepdims=True)
            change_db = recent_dbm - median_dbm
            # Somebody may have walked through. A sigma is about 1.5 times the median deviation.
            sigma_db = np.maximum(1.5 * np.median(np.abs(change_db), axis=1, keepdims=True), 1)
            change_db = change_db.clip(-OUTLIER_SIGMAS * sigma_db, OUTLIER_SIGMAS * sigma_db)
            level_dbm = streams["recent_dbm"][group, :few] if few else median_dbm + change_db
            streams["level_dbm"][group] = level_dbm.mean(axis=1)
            streams["noise_db2"][group] = change_db.var(axis=1, ddof=1)
            streams["weight"][group] = few or count
        if ready.any():
            self.refit()
