"""Looking at the page and pointing at it, as a person does."""

import numpy as np
import pytest
from playwright.sync_api import expect

from lorafix.config import load
from tests.outputs.web.served import until

# The middle of the pixels that are close to one of the style sheet's colours, or null if there are none.
_FIND_COLOUR = """(canvas, [name, opacity]) => {
  const {width, height} = canvas, box = canvas.getBoundingClientRect();
  const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
  const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
  let x = 0, y = 0, n = 0;
  for (let k = 0; k < width * height; k++) {
    if (data[4 * k + 3] > opacity && wanted.every((value, c) => Math.abs(data[4 * k + c] - value) < 8)) {
      x += k % width + 0.5, y += Math.floor(k / width) + 0.5, n++;
    }
  }
  return n > 10 ? [box.x + x / n, box.y + y / n, n] : null;
}"""
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def visit(page, daemon, fragment=""):
    page.goto(daemon.url + fragment)
    expect(page.locator("#link-state")).to_have_text("Live")


def settle(page):
    page.evaluate(_TWO_FRAMES)


def _colour_on(page, canvas, colour, opacity):
    """It waits for the canvas, which the page makes some time after it has loaded."""
    settle(page)
    return page.locator(f"#{canvas}").evaluate(_FIND_COLOUR, [colour, opacity])


def find(page, colour, canvas="drawing"):
    found = _colour_on(page, canvas, colour, 150)
    return found and found[:2]


def painted(page, colour, opacity):
    """How many pixels have that colour, at more than an opacity out of 255."""
    return (_colour_on(page, "drawing", colour, opacity) or [0])[-1]


def scale_px_per_m(page):
    width, text = page.locator("#scale").evaluate("bar => [bar.getBoundingClientRect().width, bar.innerText]")
    length, unit = text.split()
    return width / float(length) / (1000 if unit == "km" else 1)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def box_of(page, element):
    """Of the element that a JavaScript expression gives, once there is one."""
    return until(lambda: page.evaluate(f"{element}?.getBoundingClientRect().toJSON()"))


def on_plan(page, across, up):
    """The point of the screen at these shares of the plan's width and height, from its lower left."""
    settle(page)
    box = box_of(page, "document.querySelector('#sheet #floor-plan')")
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    settle(page)
    page.mouse.up()
    settle(page)


def swipe(page, *strokes):
    """One (start, end) for each finger."""
    screen = page.context.new_cdp_session(page)
    for kind, share in ("touchStart", 0), *(("touchMove", share) for share in (0.3, 0.6, 1, 1)):
        fingers = [np.add(start, share * np.subtract(end, start)) for start, end in strokes]
        touches = [{"x": float(x), "y": float(y), "id": k} for k, (x, y) in enumerate(fingers)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        settle(page)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def answer(page, text):
    expect(page.locator("dialog input[type=text]")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    settle(page)


def save(page, config):
    press(page, "Save")
    expect(page.locator("#save-state")).to_have_text("Saved, and in use")
    return load(config).to_site()


def near(points, within_m=0.1):
    return pytest.approx(np.array(points, float), abs=within_m)
