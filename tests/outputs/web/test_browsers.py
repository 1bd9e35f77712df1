"""What browsers do differently: signing in, and SVG plans. In Chromium and in Debian's Firefox."""

import shutil
import socket
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Error

from lorafix.config import load
from tests.outputs.web.browsing import box_of, drag, on_plan, settle
from tests.outputs.web.firefox import Firefox
from tests.outputs.web.served import ONE_FLOOR, TOKEN, node, until

SIZES = 'viewBox="0 0 2000 1200" width="2000" height="1200"', 'viewBox="0 0 2000 1200"'
# Its walls turn white in a dark page, and its shape is not that of its corners. Script would remove them.
ADAPTIVE = """<svg xmlns="http://www.w3.org/2000/svg" {} style="color-scheme: light dark">
<rect x="1000" y="0" width="1000" height="600" style="fill: light-dark(black, white)"/>
<script>document.querySelector("rect").remove()</script></svg>"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on PATH")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        with Firefox(program, tmp_path_factory.mktemp("firefox"), refusing.getsockname()[1]) as firefox:
            yield firefox


@pytest.fixture(params=["chromium", "firefox"])
def dark_page(request):
    """Makes pages that share no cookies."""
    if request.param == "firefox":
        return request.getfixturevalue("firefox").new_page
    return lambda: request.getfixturevalue("new_page")(color_scheme="dark")


def wait_to_see(page, words):
    def is_seen():
        with suppress(Error):  # the page is being replaced
            return words in (page.evaluate("document.body?.innerText") or "")

    until(is_seen)


def press(page, name):
    button = (
        f"[...document.querySelectorAll('button')].find((b) => (b.ariaLabel ?? b.innerText) === {name!r})"
    )
    box = box_of(page, button)
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    settle(page)


def test_signing_in_keeps_the_node_in_the_address(dark_page, start):
    daemon, page = start(token=TOKEN), dark_page()
    page.goto(daemon.url + "#node=7")
    for token, outcome in ("a wrong guess", "That is not the token."), (TOKEN + " ", "Node 7"):
        until(lambda: page.evaluate("document.activeElement.id") == "token")
        page.keyboard.type(token)
        page.keyboard.press("Enter")
        wait_to_see(page, outcome)
    kiosk = dark_page()
    kiosk.goto(f"{daemon.url}?token={TOKEN.replace('+', '%2B')}#node=7")
    wait_to_see(kiosk, "All nodes")
    assert page.evaluate("location.href") == kiosk.evaluate("location.href") == daemon.url + "#node=7"


@pytest.mark.parametrize("size", SIZES, ids=["sized", "unsized"])
def test_an_svg_plan_is_stretched_to_its_corners_and_seen_in_the_dark(dark_page, start, tmp_path, size):
    (tmp_path / "plan.svg").write_text(ADAPTIVE.format(size))
    daemon, page = (
        start('[site]\nfloor_plan = "plan.svg"\nfloor_plan_corners = [[-1, -1], [31, 21]]\n'),
        dark_page(),
    )
    daemon.show(node("5", 2, 2))
    page.goto(daemon.url)
    (left, bottom), (right, top) = on_plan(page, 0, 0), on_plan(page, 1, 1)
    assert (right - left) / (bottom - top) == pytest.approx(32 / 22, 0.005)
    shot = np.array(Image.open(BytesIO(page.screenshot())).convert("L"))

    def is_lit(across, up):
        x, y = on_plan(page, across, up)
        return shot[round(y), round(x)] > 128

    assert [is_lit(0.51, 0.51), is_lit(0.99, 0.99), is_lit(0.49, 0.75), is_lit(0.75, 0.49)] == [1, 1, 0, 0]
    page.goto(daemon.url + "floor-plan")
    assert page.evaluate("document.querySelectorAll('rect').length") == 1


def test_an_svg_is_uploaded_scaled_and_drawn_on(dark_page, start, tmp_path):
    (plan := tmp_path / "drawing.svg").write_text(ADAPTIVE.format(SIZES[1]))
    daemon, page = start(ONE_FLOOR, token=TOKEN), dark_page()
    page.goto(daemon.output.passes.link())
    wait_to_see(page, "Upload a plan")
    page.set_input_files("[type=file]", plan)
    wait_to_see(page, "Mark one end")
    for across in 0.25, 0.75:
        page.mouse.click(*on_plan(page, across, 0.5))
    page.keyboard.type("1000 cm")
    page.keyboard.press("Enter")
    for name in "Rooms", "Draw rooms":
        press(page, name)
    drag(page, on_plan(page, 0.25, 0.25), on_plan(page, 0.5, 0.5))
    for name in "Add the room", "Save":
        press(page, name)
    wait_to_see(page, "Saved, and in use")
    site = load(daemon.config).to_site()
    assert site.floors[0].plan.corners[1] == pytest.approx((20, 12), abs=0.15)
    assert site.zones[0].polygon[2] == pytest.approx((10, 6), abs=0.15)
