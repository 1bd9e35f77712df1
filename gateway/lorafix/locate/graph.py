"""Algorithms on a graph given as the two ends of each edge."""

import numpy as np

from lorafix.arrays import Floats, Indices

SWEEPS = 8  # that split values on edges into a part for each end


def sums(index: Indices, values: Floats, size: int) -> Floats:
    """For each of `size` indices, the sum of its values."""
    return np.bincount(index, values, size).astype(float, copy=False)


def components(size: int, a: Indices, b: Indices) -> Indices:
    """For each node, the lowest index that it is joined to."""
    label = np.arange(size)
    while (apart := label[a] != label[b]).any():
        a, b = a[apart], b[apart]
        np.minimum.at(label, np.maximum(label[a], label[b]), np.minimum(label[a], label[b]))
        while ((root := label[label]) != label).any():
            label = root
    return label


def shortest_paths(size: int, a: Indices, b: Indices, length: Floats, sources: Indices) -> Floats:
    """(sources, size) path lengths, by Bellman-Ford from the nodes that changed; infinite if none."""
    start, end, length = np.concatenate([a, b]), np.concatenate([b, a]), np.concatenate([length, length])
    order = np.argsort(start, kind="stable")
    end, length = end[order], length[order]
    degree = np.bincount(start, minlength=size)
    first = np.cumsum(degree) - degree
    paths = np.full(len(sources) * size, np.inf)
    changed = np.arange(len(sources)) * size + sources
    paths[changed] = 0
    while len(changed):
        node = changed % size
        edge = runs(first[node], degree[node])
        before = paths.copy()
        np.minimum.at(
            paths,
            np.repeat(changed - node, degree[node]) + end[edge],
            np.repeat(paths[changed], degree[node]) + length[edge],
        )
        changed = np.flatnonzero(paths < before)
    return paths.reshape(-1, size)


def runs(first: Indices, count: Indices) -> Indices:
    """The ranges first[k] ... first[k] + count[k] - 1, end to end."""
    indices: Indices = np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum())
    return indices


def far_apart(points: Floats, count: int) -> tuple[Indices, Indices]:
    """Up to `count` of the (2, n) points, each the farthest from those before, and every point's nearest."""
    x, y = points
    gap, nearest = np.full(len(x), np.inf), np.zeros(len(x), dtype=np.intp)
    chosen = [int(((x - x.mean()) ** 2 + (y - y.mean()) ** 2).argmax())]
    while True:
        squared = (x - x[chosen[-1]]) ** 2 + (y - y[chosen[-1]]) ** 2
        nearest[squared < gap] = len(chosen) - 1
        np.minimum(gap, squared, out=gap)
        if len(chosen) == count or not gap.any():
            return np.array(chosen), nearest
        chosen.append(int(gap.argmax()))
