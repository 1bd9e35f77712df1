"""Write the example files beside this script: a simulated L-shaped floor with 14 nodes, 5 of them anchors."""

import csv
from pathlib import Path

import numpy as np

from firmware_protocol import AirProfile
from lorafix.simulation.channel import Channel, Conditions

OUTLINE = [(0, 0), (30, 0), (30, 12), (16, 12), (16, 20), (0, 20)]
ANCHORS = {
    "door": (0.5, 0.5),
    "stairs": (29.5, 0.5),
    "kitchen": (29.5, 11.5),
    "desk": (15.5, 19.5),
    "window": (0.5, 19.5),
}
TAGS = [(4, 5), (11, 2.5), (19, 4), (25, 6.5), (20, 10), (13, 9), (6, 11), (11, 15), (4.5, 16.5)]
ROUNDS, INTERVAL_S = 4, 30.0


def write(name, header, rows):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main():
    truth = ANCHORS | {f"tag{k}": xy for k, xy in enumerate(TAGS, 1)}
    names = list(truth)
    channel = Channel(np.array(list(truth.values())), AirProfile(), Conditions(), seed=1)
    links = []
    for beacon in range(ROUNDS * len(names)):
        sender, time_s = beacon % len(names), round(beacon * INTERVAL_S / len(names), 1)
        receptions = channel.receptions(channel.transmit(sender, 64, time_s))
        links += [(time_s, names[sender], names[heard.radio], int(heard.rssi_dbm)) for heard in receptions]
    write("links.csv", ("time", "tx", "rx", "rssi"), links)
    write("anchors.csv", ("node", "x", "y"), [(name, *xy) for name, xy in ANCHORS.items()])
    write("truth.csv", ("node", "x", "y"), [(name, *xy) for name, xy in truth.items()])
    write("outline.csv", ("x", "y"), OUTLINE)


if __name__ == "__main__":
    main()
