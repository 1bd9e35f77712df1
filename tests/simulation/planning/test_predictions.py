from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planning import L_SHAPE, box, design, rooms, simulated_error_m, simulated_loss
from firmware_protocol import KEY_BYTES, AirProfile, NodeConfig
from lorafix.errors import InputError
from lorafix.locate.types import Model
from lorafix.simulation.planning.accuracy import predict_accuracy
from lorafix.simulation.planning.battery import battery_lives
from lorafix.simulation.planning.forecast import forecast
from lorafix.simulation.planning.layout import spread_anchors
from lorafix.simulation.planning.traffic import predict_traffic
from lorafix.site.geometry import inside
from lorafix.site.model import Site


@pytest.mark.parametrize("shadowing_db", [1, 4])
def test_the_predicted_error_is_near_the_solvers(shadowing_db):
    site = design(box(30, 20), 20, shadowing_db=shadowing_db)
    assert predict_accuracy(site).mean_error_m == pytest.approx(simulated_error_m(site, 8), rel=0.3)


def test_the_predicted_loss_is_near_the_simulations():
    site = design(box(30, 20), 20)
    assert predict_traffic(site, 30).collision_loss == pytest.approx(simulated_loss(site, 30, 2_000), rel=0.2)


def test_the_lawful_interval_is_the_shortest_that_a_node_accepts():
    profile = AirProfile(spreading_factor=10)
    traffic = predict_traffic(replace(design(box(30, 20), 8), profile=profile), 1)
    assert traffic.interval_s == traffic.shortest_interval_s
    assert NodeConfig(1, bytes(KEY_BYTES), profile, traffic.interval_s).interval_s >= 100 * traffic.airtime_s
    with pytest.raises(ValueError, match="duty cycle"):
        NodeConfig(1, bytes(KEY_BYTES), profile, 0.99 * traffic.interval_s)


def test_the_quiet_interval_is_the_first_with_a_tenth_lost():
    site = design(box(30, 20), 45)
    quiet_s = predict_traffic(site, 30).quiet_interval_s
    assert (
        predict_traffic(site, quiet_s).collision_loss
        <= 0.1
        < predict_traffic(site, quiet_s - 1).collision_loss
    )


def test_the_next_anchor_goes_where_there_are_none():
    site = design(box(60, 20), 20, [(0, 0), (0, 20), (12, 10)])
    accuracy = predict_accuracy(site)
    assert accuracy.next_anchor[0] > 30  # the empty half
    assert accuracy.places[accuracy.error_m.argmax(), 0] > 40
    assert accuracy.mean_error_with_next_m < 0.9 * accuracy.mean_error_m


def test_the_map_fills_the_outline_and_is_best_beside_an_anchor():
    accuracy = predict_accuracy(site := design(L_SHAPE, 30, 6))
    assert inside(site.outlines[0], accuracy.places[:, :2]).all()
    assert len(accuracy.places) * accuracy.cell_m.prod() == pytest.approx(2_700, rel=0.1)
    assert np.linalg.norm(site.anchors - accuracy.places[accuracy.error_m.argmin()], axis=1).min() < 4


def test_moving_the_origin_changes_nothing():
    here, far = (predict_accuracy(design(np.add(box(30, 20), shift), 10)) for shift in (0, 5e6))
    assert far.mean_error_m == pytest.approx(here.mean_error_m, rel=1e-3)


def test_four_anchors_take_the_corners_of_a_corridor():
    assert set(map(tuple, spread_anchors(np.array(box(100, 8), dtype=float), 4))) == set(box(100, 8))


def test_tags_are_predicted_worse_than_a_mesh_and_near_the_solver():
    mesh, tags = (design(box(2000, 1500), 34, tags=n, exponent=2.8, shadowing_db=6) for n in (0, 30))
    predicted_m = predict_accuracy(tags).mean_error_m
    assert predicted_m > 1.5 * predict_accuracy(mesh).mean_error_m
    assert predicted_m == pytest.approx(simulated_error_m(tags, 6), rel=0.25)


def test_tags_send_short_beacons_and_keep_no_time_slots():
    traffic = predict_traffic(design(box(30, 20), 44, tags=40), 30, slots=4)
    assert traffic.beacon_bytes == 21
    assert traffic.collision_loss > 0.05


@pytest.mark.parametrize("tags", [0, 10])
def test_the_floor_that_lacks_anchors_is_the_worse(tags):
    plan = design(box(20, 12), 18, floors=2, tags=tags, zones=rooms(20, 12, 2, 3))
    kept = {name: node for name, node in plan.site.nodes.items() if int(name) < 5}
    plan = replace(
        plan, site=replace(plan.site, nodes=kept), nodes=15, conditions=replace(plan.conditions, floor_db=60)
    )
    accuracy = predict_accuracy(plan)
    if tags:  # a mesh is heard through the floor, and gains about as much from an anchor on either
        assert accuracy.next_anchor[2] == 1
    upstairs = accuracy.places[:, 2] == 1
    assert accuracy.error_m[upstairs].mean() > accuracy.error_m[~upstairs].mean()


def test_a_forecast_covers_the_outline_and_improves_with_each_suggested_anchor():
    anchors, means_m = {}, []
    for name in "abcd":
        result = forecast(Site.flat(anchors, outline=tuple(L_SHAPE)))
        anchors[name] = result.next_anchor
        means_m.append(result.mean_error_m)
        assert result.mean_error_with_next_m < result.mean_error_m
    assert means_m == sorted(means_m, reverse=True)
    assert np.isfinite(result.error_m).sum() * result.pixel_m**2 == pytest.approx(2_700, rel=0.1)
    assert np.isnan(result.error_m[-1, -1])
    assert np.nanmean(result.error_m) == pytest.approx(result.mean_error_m, rel=0.1)


def test_a_forecast_follows_the_fitted_model_and_needs_an_extent():
    site = design(box(30, 20), 5).site
    assert (
        forecast(site, 0, Model(-30, 3, 2)).mean_error_m
        < 0.6 * forecast(site, 0, Model(-30, 3, 8)).mean_error_m
    )
    for anchors in {}, {"a": (0, 0)}, {"a": (0, 0), "b": (9, 0)}:
        with pytest.raises(InputError, match="draw an outline"):
            forecast(Site.flat(anchors))


def test_battery_life_agrees_with_a_sum_by_hand():
    # 94.2 mA for 56.6 ms and 8 mA for 10 ms each minute, 1.7 uA asleep and 6.8 uA of self-discharge.
    days = battery_lives(2000, AirProfile(), predict_traffic(design(box(30, 20), 8), 60))["rak3172"]["tag"]
    assert days == pytest.approx(1600 / (0.0902 + 0.0017 + 0.0068) / 24, rel=0.01)
