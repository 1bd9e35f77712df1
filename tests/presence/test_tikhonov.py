"""The paper's method against independent calculations."""

import numpy as np
import pytest
import pytikhonov

from lorafix.presence import tikhonov
from lorafix.presence.layout import Layout, PlacedNode
from lorafix.presence.tikhonov import Tikhonov, ellipse_weights
from lorafix.presence.tracker import PeopleTracker
from tests.presence.room import Room, errors_m, ring, stroll


def blurred(seed):
    """An ill-posed problem with a clear corner."""
    rows, cols = np.linspace(0, 1, 60), np.linspace(0, 1, 40)
    weights = np.exp(-((rows[:, None] - cols) ** 2) / 0.005)
    return weights, weights @ np.sin(3 * cols) + np.random.default_rng(seed).normal(0, 0.05, len(rows))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_the_solution_and_its_norms_match_the_normal_equations(shape, copies):
    random = np.random.default_rng(1)
    weights, y = random.normal(size=shape), random.normal(size=shape[0] * copies)
    full = np.repeat(weights, copies, axis=0)
    expected = np.linalg.solve(full.T @ full + 0.7**2 * np.eye(shape[1]), full.T @ y)
    solver = Tikhonov(weights, copies)
    rho, eta, _ = solver.trade_off(y, np.array([0.7]))
    np.testing.assert_allclose(solver.solve(y, 0.7), expected, atol=1e-10)
    np.testing.assert_allclose([rho[0], eta[0]], [((full @ expected - y) ** 2).sum(), expected @ expected])


@pytest.mark.parametrize("seed", range(3))
def test_the_curvature_matches_finite_differences(seed):
    weights, y = blurred(seed)
    solver, step = Tikhonov(weights), 1e-3
    for lam in np.geomspace(0.01, 3, 7):
        solutions = [solver.solve(y, lam * np.exp(k * step)) for k in (-1, 0, 1)]
        points = np.log([(np.linalg.norm(weights @ x - y), np.linalg.norm(x)) for x in solutions])
        (dx, dy), (ddx, ddy) = (points[2] - points[0]) / (2 * step), np.diff(points, 2, axis=0)[0] / step**2
        expected = (dx * ddy - ddx * dy) / (dx**2 + dy**2) ** 1.5
        assert solver.trade_off(y, np.array([lam]))[2][0] == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_corner_matches_pytikhonov(seed):
    weights, y = blurred(seed)
    family = pytikhonov.TikhonovFamily(weights, np.eye(weights.shape[1]), y)
    theirs = pytikhonov.lcorner(family)["opt_lambdah"]  # which multiplies ‖x‖², so it is our λ²
    assert Tikhonov(weights).curve(y).corner == pytest.approx(theirs**0.5, rel=0.02)


def test_few_links_and_many_pixels_give_no_corner_but_still_an_image():
    layout = Layout({str(k): PlacedNode(x, y, 0) for k, (x, y) in enumerate(ring(8, 8))}, None, 900)
    weights = ellipse_weights(layout)
    body = (layout.distance_m(np.array([4.0, 4.0])) < 0.5).astype(float)
    solver = Tikhonov(weights)
    curve = solver.curve(weights @ body)
    assert curve.corner is None
    assert layout.distance_m(np.array([4.0, 4.0]))[solver.solve(weights @ body, curve.chosen).argmax()] < 1


def test_a_ripple_in_the_curve_is_not_taken_for_a_corner():
    room = Room(ring(30, 20), fading_db=2, tracker=PeopleTracker("tikhonov"))
    room.run(20)
    assert np.median(errors_m(room.run(12, stroll(20))[4:])) < 1.5
    curve = room.tracker.l_curve()
    assert curve.corner is None
    assert curve.curvature.max() > 0


def test_no_change_gives_no_corner_and_a_blank_image():
    solver = Tikhonov(blurred(0)[0])
    curve = solver.curve(np.zeros(60))
    assert curve.corner is None
    assert not solver.solve(np.zeros(60), curve.chosen).any()


def test_it_factors_once_per_geometry(monkeypatch):
    geometries = []
    monkeypatch.setattr(tikhonov, "ellipse_weights", lambda at: geometries.append(at) or ellipse_weights(at))
    room = Room(ring(12, 8), tracker=PeopleTracker("tikhonov"))
    room.run(20)
    for _ in range(5):
        room.xy += room.random.normal(0, 0.02, room.xy.shape)
        room.tell(radius_m=0.2)
        assert room.run(5, stroll(8))[-1][0].people
    assert len(geometries) == 1
