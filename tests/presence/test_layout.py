import numpy as np

from lorafix.presence.layout import BAND_EXCESS_M, NOBODY, Layout, PlacedNode, choose_nodes
from tests.presence.room import scattered


def layout_of(xy):
    return Layout({f"n{k:03}": PlacedNode(x, y, 0.0) for k, (x, y) in enumerate(xy)}, None, 900)


def test_a_wobble_keeps_the_geometry_and_a_move_does_not():
    in_use = {"a": PlacedNode(0.0, 0.0, 1.0)}
    assert choose_nodes(in_use, {"a": PlacedNode(0.3, 0.3, 1.2)}, 9) == in_use
    assert choose_nodes(in_use, {"a": PlacedNode(3.0, 0.0, 1.2)}, 9) == {"a": PlacedNode(3.0, 0.0, 1.2)}


def test_a_node_near_the_radius_limit_does_not_come_and_go():
    assert choose_nodes({}, {"a": PlacedNode(0.0, 0.0, 1.7)}, 9) == {}
    assert "a" in choose_nodes({"a": PlacedNode(0.0, 0.0, 1.4)}, {"a": PlacedNode(0.0, 0.0, 1.7)}, 9)
    assert choose_nodes({}, {"a": PlacedNode(0.0, 0.0, float("nan"))}, 9) == {}


def test_bands_follow_the_excess_path_length():
    layout = layout_of(scattered(6, 8))
    to_nodes_m = np.linalg.norm(layout.xy[:, None] - layout.centres, axis=2)
    excess_m = to_nodes_m[layout.ends].sum(axis=1) - layout.length_m[:, None]
    ratio = excess_m.clip(BAND_EXCESS_M[0], BAND_EXCESS_M[-1]) / BAND_EXCESS_M[layout.bands]
    assert np.abs(np.log2(ratio)).max() <= 0.5 + 1e-9


def test_back_projection_sums_each_pairs_entry():
    layout = layout_of(scattered(14, 8))
    pairs = np.arange(0, len(layout.ends), 2)
    table = np.random.default_rng(0).normal(size=(len(pairs), NOBODY + 1))
    expected = sum(row[layout.bands[pair]] for pair, row in zip(pairs, table, strict=True))
    np.testing.assert_allclose(layout.back_project(pairs, table), expected, atol=1e-4)


def test_of_too_many_nodes_a_spread_is_used_and_then_kept():
    xy = scattered(200, 30)
    positions = {f"n{k}": PlacedNode(x, y, 0.0) for k, (x, y) in enumerate(xy)}
    chosen = choose_nodes({}, positions, 30)
    assert len(chosen) == 30
    assert np.linalg.norm(xy[:, None] - np.array(list(chosen.values()))[:, :2], axis=2).min(axis=1).max() < 5
    positions["far"] = PlacedNode(50.0, 50.0, 0.0)
    assert choose_nodes(chosen, positions, 30) == chosen


def test_nodes_in_one_place_make_no_pair():
    assert len(layout_of([(1, 1), (1, 1), (4, 1)]).ends) == 2
