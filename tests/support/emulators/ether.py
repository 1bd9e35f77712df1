"""One simulated channel that joins emulated devices."""

import asyncio
import functools

from lorafix.simulation.channel import Channel


def join(devices, positions, profile, conditions, seed=0):
    """From now on each device hears the others, as far as distance and collisions allow."""
    channel, loop = Channel(positions, profile, conditions, seed), asyncio.get_running_loop()

    def start(sender, sent):
        transmission = channel.transmit(sender, len(sent.air_bytes), loop.time())
        loop.call_at(transmission.end_s, finish, transmission, sent)

    def finish(transmission, sent):
        if sent in devices[transmission.sender].aborted:
            return
        for radio, signal_dbm, snr_db in channel.receptions(transmission):
            devices[radio].hear(sent.air_bytes, signal_dbm, snr_db, sent.profile)

    for number, device in enumerate(devices):
        device.on_air = functools.partial(start, number)
