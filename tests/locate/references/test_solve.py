"""What references do to positions, through the Python API."""

from dataclasses import replace

import numpy as np
import pytest

import lorafix
from benchmarks.references import drives, mesh, town
from lorafix.simulation.terrain import Terrain

TOWN, MESH = town(80, 600), mesh()


@pytest.fixture(scope="module", params=["town", "mesh"])
def site(request):
    return {"town": TOWN, "mesh": MESH}[request.param]


@pytest.fixture(scope="module")
def unaided_m(site):
    return site.located(0)[0].mean()


def test_many_references_cut_the_error_and_the_radius_holds(site, unaided_m):
    error_m, radius_m, _ = site.located(300)
    assert error_m.mean() < 0.7 * unaided_m
    assert np.mean(error_m <= radius_m) >= 0.88
    assert np.median(radius_m) < 3.5 * error_m.mean()


@pytest.mark.parametrize(("count", "wrong"), [(1, 0), (3, 0), (10, 0), (1, 1), (3, 3), (10, 3)])
def test_a_few_references_or_wrong_ones_do_no_harm(site, unaided_m, count, wrong):
    errors_m = [site.located(count, seed=seed, wrong=wrong)[0].mean() for seed in range(3)]
    assert np.mean(errors_m) < 1.05 * unaided_m


def test_wrong_references_are_named(site):
    assert "references do not fit" in " ".join(lorafix.locate(**site.inputs(40, wrong=10)).warnings)


def test_places_far_from_all_references_are_found_with_wider_radii():
    unaided_m, _, x = TOWN.located(0)
    error_m, radius_m, _ = TOWN.located(300, within=lambda places: places[:, 0] < 1000)
    far, near = x > 1800, x < 900
    assert error_m[far].mean() < 1.05 * unaided_m[far].mean()
    assert np.mean(error_m[far] <= radius_m[far]) >= 0.88
    assert np.median(radius_m[far]) > 1.3 * np.median(radius_m[near])


def test_references_still_serve_when_anchors_and_the_device_read_differently():
    links = TOWN.links.copy()
    surveyed = links[:, 0] >= TOWN.nodes
    links[surveyed, 2] += 8 + np.random.default_rng(0).normal(0, 5, 9)[links[surveyed, 1].astype(int)]
    assert replace(TOWN, links=links).located(300)[0].mean() < 0.8 * TOWN.located(0)[0].mean()


def test_newer_references_prevail_once_the_town_has_been_rebuilt():
    given = TOWN.inputs(600)
    links, references = given["links"], given["references"]
    visit = np.searchsorted(references["time"], links["time"])
    former_db = Terrain(9, 400, 7, 1).loss_db(np.c_[references["x"], references["y"]])
    links["rssi"] += former_db[visit, links["rx"].astype(int)] * (links["time"] > 0) * (visit < 400)
    assert TOWN.errors(lorafix.locate(**given).positions)[0].mean() < 1.2 * TOWN.located(200)[0].mean()


def test_the_order_of_rows_changes_nothing(site):
    given, random = site.inputs(20), np.random.default_rng(0)
    shuffled = {}
    for name, table in given.items():
        order = random.permutation(len(next(iter(table.values()))))
        shuffled[name] = {key: column[order] for key, column in table.items()}
    first, second = (site.errors(lorafix.locate(**each).positions) for each in (given, shuffled))
    assert second == pytest.approx(first, rel=1e-3)


def test_a_node_that_stood_at_its_reference_throughout_is_put_there(site):
    x, y, _ = site.places[site.anchors]
    result = lorafix.locate(**site.inputs(0), references={"node": [site.anchors], "x": [x], "y": [y]})
    row = result.positions[site.anchors]
    assert (row.x, row.y, row.status) == (x, y, "located")
    assert 0 < row.radius95 < 0.2 * site.located(0)[1, 0]


@pytest.mark.parametrize("xy", [(0, 0), (1500, 1500), (9e6, -9e6)], ids=["on an anchor", "middle", "far off"])
def test_references_all_at_one_wrong_place_do_no_harm(site, xy):
    given = site.inputs(20)
    given["references"] |= {"x": np.full(20, xy[0]), "y": np.full(20, xy[1])}
    aided, unaided = (lorafix.locate(**each).positions for each in (given, given | {"references": None}))
    assert site.errors(aided)[0].mean() < 1.05 * site.errors(unaided)[0].mean()


def test_a_surveyor_is_shown_at_its_last_reference(site):
    given = site.inputs(20)
    row = lorafix.locate(**given).positions[-1]
    assert (row.node, row.x, row.y) == (
        "surveyor",
        given["references"]["x"][-1],
        given["references"]["y"][-1],
    )


def test_tracking_gains_from_references_over_ten_towns():
    towns = [drives(hours=1, seed=seed) for seed in range(10)]
    aided_m = sum(lorafix.track(**given).score.mean_error for given in towns)
    unaided_m = sum(lorafix.track(**given | {"references": None}).score.mean_error for given in towns)
    assert aided_m < 0.85 * unaided_m


def test_tracking_with_references_uses_no_later_reading():
    given = drives(hours=1, seed=1)
    aided = lorafix.track(**given)
    early = {name: column[given["links"]["time"] < 600] for name, column in given["links"].items()}
    cut = lorafix.track(**given | {"links": early})
    assert [step for step in cut.positions if step.time < 500] == [
        step for step in aided.positions if step.time < 500
    ]
