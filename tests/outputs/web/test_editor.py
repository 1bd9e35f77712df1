"""Whole tasks in the editor, in a real browser."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from lorafix.config import load
from lorafix.outputs.web import passes
from lorafix.simulation.planning.forecast import forecast
from tests.outputs.web.browsing import (
    answer,
    drag,
    find,
    middle,
    near,
    on_plan,
    painted,
    press,
    save,
    settle,
    swipe,
    visit,
)
from tests.outputs.web.served import ONE_FLOOR, TWO_FLOORS, node, until

PLAN = 'floor_plan = "plan.svg"\nfloor_plan_corners = [[0, 0], [20, 12]]\n'
BLANK_SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 20 12"/>'
HALL = '[[zones]]\nid = "hall"  # by the door\nname = "Hall"\npolygon = [[2, 2], [8, 2], [8, 8], [2, 8]]\n'


@pytest.fixture
def planned(start, tmp_path):
    (tmp_path / "plan.svg").write_text(BLANK_SVG)
    return start(ONE_FLOOR + PLAN + HALL)


def open_editor(page, daemon, step="Rooms"):
    page.goto(daemon.output.passes.link())
    press(page, step)


def at(page, x, y):
    return on_plan(page, x / 20, y / 12)


def test_reshape_undo_and_redo(page, planned):
    open_editor(page, planned)
    page.mouse.click(*at(page, 4, 4))
    drag(page, at(page, 8, 5), at(page, 12, 6))  # a wall stays square
    drag(page, at(page, 2, 2), at(page, 0.1, 0.1))  # a corner snaps to the outline's
    page.mouse.click(*at(page, 7, 8))
    drag(page, at(page, 7, 8), at(page, 7, 10))  # a new corner
    hall = [[0, 0], [12, 2], [12, 8], [7, 10], [2, 8]]
    assert np.array(save(page, planned.config).zones[0].polygon) == near(hall)
    press(page, "Delete Hall")
    assert not save(page, planned.config).zones
    for _ in range(5):
        page.keyboard.press("Control+z")
    press(page, "Redo")
    assert np.array(save(page, planned.config).zones[0].polygon) == near([[2, 2], [12, 2], [12, 8], [2, 8]])


def test_by_keyboard_alone(page, planned):
    def tab_to(name):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText") == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)
            settle(page)

    planned.show(node("7", None, None))
    page.goto(planned.output.passes.link())
    expect(page.locator("#steps")).to_be_visible()
    tab_to("Place Node 7")
    keys("Enter", "ArrowLeft", "Enter")
    tab_to("Rooms")
    keys("Enter")
    tab_to("Draw rooms")
    keys("Enter", "Enter", "Enter", *["ArrowRight"] * 5, *["ArrowUp"] * 6, "Enter", "Enter")
    answer(page, "Den")
    keys("Escape")
    tab_to("Reshape Hall")
    keys("Enter", "ArrowLeft", "ArrowLeft", "Shift+ArrowUp", "Tab", "Delete", "Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved, and in use")
    site = load(planned.config).to_site()
    assert site.zones[0].polygon == ((1.8, 2.01), (8, 8), (2, 8))
    assert (site.zones[1].name, len(site.zones[1].polygon)) == ("Den", 4)
    assert np.array(site.anchors["7"]) == near([10, 6], 1.5)


def test_by_touch_on_a_phone(phone, planned):
    planned.show(node("7", None, None))
    open_editor(phone, planned)
    phone.get_by_role("button", name="Draw rooms").tap()
    swipe(phone, (at(phone, 11, 4), at(phone, 17, 10)))
    answer(phone, "Den")
    for corner in (11, 0), (20, 0), (20, 4):
        phone.touchscreen.tap(*at(phone, *corner))
    phone.get_by_role("button", name="Finish").tap()
    answer(phone, "Nook")
    phone.get_by_role("button", name="Done").tap()
    phone.touchscreen.tap(*at(phone, 4, 4))
    swipe(phone, (at(phone, 2, 8), at(phone, 0.3, 11.7)))
    phone.get_by_role("button", name="Nodes", exact=True).tap()
    swipe(phone, (middle(phone.get_by_role("button", name="Place Node 7")), at(phone, 15, 6)))
    site = save(phone, planned.config)
    assert site.zones[0].polygon[3] == (0, 12)
    assert np.array(site.zones[1].polygon) == near([[11, 4], [17, 4], [17, 10], [11, 10]], 0.2)
    assert np.array(site.zones[2].polygon) == near([[11, 0], [20, 0], [20, 4]], 0.2)
    assert np.array(site.anchors["7"]) == near([15, 6], 0.2)
    assert phone.evaluate("document.documentElement.scrollWidth") == 375


def test_floors_are_added_filled_and_deleted(page, planned):
    open_editor(page, planned, "Plan")
    corner = at(page, 5, 5)
    press(page, "Add a floor")
    answer(page, "Attic")
    press(page, "Nodes")
    press(page, "Place Node 7")
    page.mouse.click(*corner)
    site = save(page, planned.config)
    assert [(f.name, bool(f.plan), bool(f.outline)) for f in site.floors] == [
        ("Ground floor", True, True),
        ("Attic", False, True),
    ]
    assert (site.zones[0].floor, site.nodes["7"].floor) == (0, 1)
    press(page, "Plan")
    press(page, "Delete this floor")
    press(page, "Delete the floor")
    site = save(page, planned.config)
    assert (len(site.floors), site.anchors, "# by the door" in planned.config.read_text()) == (1, {}, True)


def test_a_plan_is_turned_lined_up_and_scaled_with_its_rooms(page, planned):
    open_editor(page, planned, "Plan")
    press(page, "Set the scale")
    page.mouse.click(*at(page, 2, 6))
    page.mouse.click(*at(page, 12, 6))
    answer(page, "1,500")
    expect(page.locator("dialog [role=alert]")).to_contain_text("no mark between thousands")
    page.fill("dialog input[type=text]", "16' 4.85\"")
    page.keyboard.press("Enter")
    site = save(page, planned.config)
    assert np.array(site.zones[0].polygon) == near([[1, 1], [4, 1], [4, 4], [1, 4]], 0.05)
    press(page, "Line up")
    page.mouse.click(*on_plan(page, 0.5, 0.5))
    page.mouse.click(*on_plan(page, 0.005, 0.005))
    press(page, "Turn")
    expect(page.locator("#plan-size")).to_contain_text("6.0 m by")
    plan = save(page, planned.config).floors[0].plan
    assert np.array(plan.corners) == near([[-5, -3], [1, 7]])
    assert Image.open(plan.path).size == (1800, 3000)


def test_a_photo_that_was_held_askew_is_straightened_by_its_known_length(page, daemon):
    sheet = Image.new("RGB", (800, 600), "white")
    ImageDraw.Draw(sheet).line((100, 500, 700, 458), fill="black", width=5)
    sheet.save(data := io.BytesIO(), "JPEG")
    open_editor(page, daemon, "Plan")
    page.set_input_files(
        "[type=file]", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": data.getvalue()}
    )
    expect(page.locator("#tool")).to_contain_text("Mark one end")
    page.mouse.click(*on_plan(page, 100 / 800, 100 / 600))
    page.mouse.click(*on_plan(page, 700 / 800, 142 / 600))
    answer(page, "12")
    expect(page.locator("#plan-size")).to_be_visible()
    plan = save(page, daemon.config).floors[0].plan
    stored = Image.open(plan.path).convert("L")
    rows, columns = np.nonzero(np.array(stored) < 100)
    assert np.ptp(rows) < 10
    assert np.ptp(columns) / stored.width * np.ptp(plan.corners, axis=0)[0] == pytest.approx(12, abs=0.1)


def test_an_anchor_that_is_here_now_moves_and_a_near_miss_lands_on_the_wall(page, start, tmp_path):
    (tmp_path / "plan.svg").write_text(BLANK_SVG)
    daemon = start(ONE_FLOOR + PLAN + '[[nodes]]\nid = "1"\nposition = [0, 0]\n')
    open_editor(page, daemon)
    page.goto(daemon.url + "#node=1")
    press(page, "It is here now")
    page.mouse.move(*at(page, 5, 6))
    expect(page.locator("#pointer")).to_have_text("x 5.0 m, y 6.0 m")
    page.mouse.click(*at(page, -0.15, 6))
    assert save(page, daemon.config).anchors["1"] == (0, pytest.approx(6, abs=0.05))
    assert "reference" not in dict(daemon.requests)


def test_the_error_to_expect_follows_the_draft_and_is_that_of_plan(page, planned):
    planned.show(*(node(name, None, None) for name in "abcd"))
    planned.latest = None
    open_editor(page, planned, "Accuracy")
    expect(page.locator("#forecast")).to_contain_text("too few anchors")
    for count, corner in enumerate([(0.5, 0.5), (19.5, 0.5), (0.5, 11.5), (19.5, 11.5)], start=1):
        press(page, "Nodes")
        press(page, f"Place Node {'abcd'[count - 1]}")
        page.mouse.click(*at(page, *corner))
        if count >= 3:
            press(page, "Accuracy")
            shown = page.locator("#forecast[aria-busy=false] b").all_inner_texts
            expected = forecast(save(page, planned.config))
            figures = [
                f"{error:.1f}\xa0m" for error in (expected.mean_error_m, expected.mean_error_with_next_m)
            ]
            until(lambda: shown() == figures)  # noqa: B023
            assert find(page, "located") == pytest.approx(at(page, *expected.next_anchor), abs=130)


def test_a_file_that_is_no_image_is_refused_in_words(page, daemon):
    open_editor(page, daemon, "Plan")
    page.set_input_files("[type=file]", {"name": "plan.png", "mimeType": "image/png", "buffer": b"<html>"})
    expect(page.locator("#save-state")).to_contain_text("not a whole PNG, JPEG, WebP or SVG image")


def test_a_mistake_is_shown_at_its_place_and_nothing_is_saved(page, start):
    daemon = start(TWO_FLOORS)
    before = daemon.config.read_text()
    open_editor(page, daemon)
    press(page, "Reshape Kitchen")
    drag(page, middle(page.get_by_label("Corner 1")), middle(page.get_by_label("Wall 2")) + np.array([80, 0]))
    press(page, "Upstairs")
    press(page, "Nodes")
    press(page, "Save")
    expect(page.locator("[data-key=kitchen] .mistake")).to_contain_text("cross")
    assert painted(page, "bad", 200) > 500
    assert daemon.config.read_text() == before


def test_changes_by_hand_and_in_another_tab_are_never_overwritten_silently(new_page, start):
    def names():
        return [zone.name for zone in load(daemon.config).zones]

    daemon, first, second = start(TWO_FLOORS), new_page(), new_page()
    for page, room in (first, "kitchen"), (second, "workshop"):
        open_editor(page, daemon)
        page.get_by_label(f"Name of room {room}").fill(f"My {room}")
    save(first, daemon.config)
    press(second, "Save")
    expect(second.locator("dialog")).to_contain_text("both can be kept")
    assert names() == ["My kitchen", "Workshop", "Office"]
    press(second, "Combine both")
    save(second, daemon.config)
    press(second, "Undo")
    save(second, daemon.config)
    assert names() == ["My kitchen", "Workshop", "Office"]  # undo takes back only its own change

    first.get_by_label("Name of room kitchen").fill("Galley")
    daemon.config.write_text(daemon.config.read_text().replace("My kitchen", "Scullery"))
    press(first, "Save")
    expect(first.locator("dialog")).to_contain_text("You both changed Galley")
    press(first, "Discard mine")
    expect(first.get_by_label("Name of room kitchen")).to_have_value("Scullery")
    assert names()[0] == "Scullery"


def test_a_node_is_renamed_and_forgotten(page, planned):
    open_editor(page, planned)
    page.goto(planned.url + "#node=7")
    press(page, "Rename or forget")
    page.keyboard.type("Trolley <b>7</b>")
    assert save(page, planned.config).nodes["7"].name == "Trolley <b>7</b>"
    press(page, "Forget")
    press(page, "Forget it")
    assert ("forget", {"node": "7"}) not in planned.requests
    assert not save(page, planned.config).nodes
    assert ("forget", {"node": "7"}) in planned.requests


def test_a_draft_outlives_its_pass(page, planned, monkeypatch):
    open_editor(page, planned)
    page.get_by_label("Name of room hall").fill("Lobby")
    with monkeypatch.context() as later:
        later.setitem(passes.LIFETIMES_S, "edit", 0)
        press(page, "Save")
        expect(page.locator("#save-state")).to_contain_text("run lorafix edit")
    open_editor(page, planned)
    assert save(page, planned.config).zones[0].name == "Lobby"


def test_without_a_good_link_the_page_only_says_how_to_get_one(page, daemon):
    visit(page, daemon, "#edit")
    expect(page.locator("#editor")).to_contain_text("sudo lorafix edit")
    page.goto(daemon.output.passes.link()[:-1])
    expect(page.locator("#editor [role=alert]")).to_contain_text("That link has run out")
    until(lambda: page.url == daemon.url + "#edit")
    expect(page.locator("#editor button")).to_have_count(0)
