"""What the page and its editor cost in Chromium, and in the daemon. Exits 1 if a budget is missed.

python -m benchmarks.page

The server and the page are the real ones. The positions are made up, and every one changes in each update.
"""

import logging
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from lorafix.cli import output
from tests.outputs.web.browsing import middle, press, settle, visit
from tests.outputs.web.served import Daemon, node

SIZES, BUDGETED_SIZE = (20, 500, 2000), 500
FRAME_BUDGET_MS, UPDATE_BUDGET_MS = 1000 / 30, 100  # with no graphics card, the same thread paints
ROOMS_ACROSS, ROOMS_UP, ROOM_M = 10, 5, 10
STEPS = 40


def site():
    """A floor of 50 rooms, with an anchor at every other corner."""

    def box(x, y, across, up):
        return [[x, y], [x + across, y], [x + across, y + up], [x, y + up]]

    text = f"[site]\noutline = {box(0, 0, ROOMS_ACROSS * ROOM_M, ROOMS_UP * ROOM_M)}\n"
    for x in range(0, ROOMS_ACROSS * ROOM_M, ROOM_M):
        for y in range(0, ROOMS_UP * ROOM_M, ROOM_M):
            text += f'[[zones]]\nid = "{x}-{y}"\npolygon = {box(x, y, ROOM_M, ROOM_M)}\n'
            if not (x % (2 * ROOM_M) or y % (2 * ROOM_M)):
                text += f'[[nodes]]\nid = "anchor-{x}-{y}"\nposition = [{x}, {y}]\n'
    return text


def scattered(count, chance):
    for number in range(count):
        x, y = chance.uniform(0, ROOMS_ACROSS * ROOM_M), chance.uniform(0, ROOMS_UP * ROOM_M)
        zone = "-".join(str(int(value // ROOM_M * ROOM_M)) for value in (x, y))
        yield node(str(number), x, y, zone=zone, zone_probability=0.9, radius95=chance.uniform(2, 8))


def measure(page, daemon, count):
    """In milliseconds of CPU: of the page's main thread, and last of the server's process."""
    chance, meter = random.Random(0), page.context.new_cdp_session(page)
    meter.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_ms():
        metrics = meter.send("Performance.getMetrics")["metrics"]
        return 1e3 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def each_ms(step, steps):
        before = busy_ms()
        for number in range(steps):
            step(number)
            settle(page)
        return (busy_ms() - before) / steps

    def drag_ms(x, y):
        page.mouse.move(x, y)
        page.mouse.down()
        spent_ms = each_ms(lambda number: page.mouse.move(x + 5 + number, y + 5), STEPS)
        page.mouse.up()
        return spent_ms

    def update(number):
        daemon.show(node("first", 1, 1, name=f"A {number}"), *scattered(count - 1, chance))
        while page.text_content("#node-list b") != f"A {number}":
            time.sleep(0.3)

    def server_ms(method, path, body):
        began = time.process_time()
        assert daemon.edit(method, path, body).status == 200
        return 1e3 * (time.process_time() - began)

    visit(page, daemon)
    update(-1)
    spent = [drag_ms(300, 300), each_ms(update, 5)]
    spent.append(each_ms(lambda number: page.fill("#search", "node 12"[: number % 7 + 1]), 14))
    page.goto(daemon.output.passes.link())
    press(page, "Nodes")
    spent.append(drag_ms(*middle(page.get_by_label("Anchor anchor-40-20"))))
    page.close()
    saved = daemon.edit("GET", "site").json
    draft = saved["site"]
    draft["nodes"] += [{"id": str(number), "name": f"Thing {number}"} for number in range(count)]
    spent.append(server_ms("POST", "prediction", {"site": draft, "floor": None}))
    server_ms("PUT", "site", {"version": saved["version"], "site": draft})
    draft["nodes"][0]["name"] = "Renamed"
    spent.append(
        server_ms("PUT", "site", {"version": daemon.edit("GET", "site").json["version"], "site": draft})
    )
    return spent


def main(folder):
    logging.disable()
    rows = {}
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for count in SIZES:
            daemon = Daemon(folder, site()).start()
            try:
                rows[count] = measure(
                    browser.new_page(viewport={"width": 1280, "height": 780}), daemon, count
                )
            finally:
                daemon.stop()
    heads = ("nodes", "pan, a frame", "update", "search, a key", "drag, a frame", "accuracy", "save")
    print("Milliseconds of CPU")
    output.print_table(heads, [(count, *(round(ms, 1) for ms in spent)) for count, spent in rows.items()])
    pan, update, search, drag, *_ = rows[BUDGETED_SIZE]
    return 0 if max(pan, drag) < FRAME_BUDGET_MS and max(update, search) < UPDATE_BUDGET_MS else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
