"""Whole tasks in a real browser, on a real daemon."""

import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests.outputs.web.browsing import (
    answer,
    drag,
    middle,
    near,
    on_plan,
    press,
    save,
)
from tests.outputs.web.served import TOKEN
from tests.support import daemon as real
from tests.support.broker import free_port
from tests.support.lorawan import GATEWAYS, uplink_at
from tests.support.terminal import Terminal
from tests.support.uplinks import encode

TURN_RIGHT = 6  # EXIF's orientation for a phone held upright


def edit_link(daemon):
    command = [sys.executable, "-m", "lorafix", "edit", "--config", daemon.config]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def photo():
    """A sheet of 24 by 30 m with a red mark at its top left, stored on its side and with the place."""
    sheet = Image.new("RGB", (960, 1200), "white")
    ImageDraw.Draw(sheet).rectangle((80, 320, 880, 1120), outline="black", width=8)
    ImageDraw.Draw(sheet).rectangle((0, 0, 60, 60), fill="red")
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = TURN_RIGHT, "taken at 12 Secret Street"
    sheet.transpose(Image.Transpose.ROTATE_90).save(data := io.BytesIO(), "JPEG", exif=exif)
    return {"name": "IMG_0001.JPG", "mimeType": "image/jpeg", "buffer": data.getvalue()}


def test_from_a_photo_to_named_rooms_on_a_real_daemon(page, broker, tmp_path):
    def on_site(x, y):
        return on_plan(page, (x + 2) / 24, (y + 2) / 30)

    port = free_port()
    with Terminal(tmp_path / "radio") as radio:
        text = real.config(
            broker.port, radio.path, "# mine", anchors={}, web=f'port = {port}\ntoken = "{TOKEN}"'
        )
        daemon, chatter = real.Daemon(tmp_path, text), real.Chatter(radio, real.ANCHORS | real.THINGS)
        try:
            daemon.until(lambda: daemon.logged("serving the map"))
            page.goto(edit_link(daemon))
            expect(page).to_have_url(f"http://127.0.0.1:{port}/#edit")
            page.click("#map-tab")
            expect(page.locator("#banner")).to_contain_text("anchor")
            page.get_by_role("link", name="Start setting up").click()

            with page.expect_file_chooser() as chooser:
                press(page, "Upload a plan")
            chooser.value.set_files(photo())
            expect(page.locator("#tool")).to_contain_text("Mark one end")
            page.mouse.click(*on_site(0, 0))
            page.mouse.click(*on_site(20, 0))
            answer(page, "20,0 m")

            press(page, "Next: Rooms ›")
            press(page, "Draw the outline")
            drag(page, on_site(0, 0), on_site(20, 20))
            press(page, "Draw rooms")
            drag(page, on_site(0.2, -0.2), on_site(10, 10))
            answer(page, "Kitchen")
            for corner in (10.2, 0.1), (19.8, 0.2), (20, 20.2), (0.2, 20), (0, 10.2), (9.8, 10.2), (10, 0):
                page.mouse.click(*on_site(*corner))
            answer(page, "Große Stube")
            press(page, "Done")

            press(page, "Next: Nodes ›")
            for name, place in real.ANCHORS.items():
                drag(page, middle(page.locator(f".items [data-key='{name}'] .node")), on_site(*place))
            page.click(".items [data-key='5'] .node")
            page.fill("#node-name", "Keys")
            site = save(page, daemon.config)

            kitchen, parlour = site.zones
            assert [(zone.id, zone.name) for zone in site.zones] == [
                ("kitchen", "Kitchen"),
                ("grosse-stube", "Große Stube"),
            ]
            assert np.array(site.outline) == near([[2, 2], [22, 2], [22, 22], [2, 22]], 0.2)
            assert set(parlour.polygon) == {*site.outline[1:], *kitchen.polygon[1:]}  # all snapped
            assert np.array(list(site.anchors.values())) == near(site.outline, 0.2)
            assert daemon.config.read_text().count("# mine") == daemon.config.read_text().count(TOKEN) == 1
            stored = Image.open(site.floors[0].plan.path)
            assert (stored.size, stored.getpixel((20, 20))) == (
                (960, 1200),
                pytest.approx((255, 0, 0), abs=9),
            )
            assert b"Secret" not in site.floors[0].plan.path.read_bytes()

            page.click("#map-tab")
            page.get_by_role("link", name="Keys").click()
            expect(page.locator("#whereabouts")).to_contain_text("In the Kitchen, very likely within")
            expect(page.locator("#banner")).to_be_hidden()
            expect(page.locator("#visits li").first).to_contain_text("Kitchen")

            press(page, "It is here now")
            page.mouse.click(*on_site(5, 5))
            expect(page.locator("#save-state")).to_contain_text("1 reference")
            press(page, "Accuracy")
            expect(page.locator("#references")).to_contain_text("Keys")
            press(page, "Remove the reference of Keys")
            expect(page.locator("#references li")).to_have_count(0)
        finally:
            chatter.close()
            daemon.kill()


def test_the_demo_has_two_floors_and_can_be_edited(page):
    command = [sys.executable, "-m", "lorafix", "demo", "--mqtt-port", "0", "--web-port", str(free_port())]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as demo:
        try:
            url = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            link = next(line for line in demo.stdout if "/edit#" in line).split()[-1]
            next(line for line in demo.stdout if "Trolley" in line)
            page.goto(url)
            page.get_by_role("link", name="Trolley").click()
            expect(page.locator("#whereabouts")).to_contain_text("very likely within")
            assert "lorafix_node_online{" in page.request.get(url + "metrics").text()
            assert page.request.get(url + "healthz").ok
            page.goto(link)
            press(page, "Upper floor")
            page.get_by_label("Name of room library").fill("Archive")
            press(page, "Save")
            expect(page.locator("#save-state")).to_have_text("Saved, and in use")
            page.click("#map-tab")
            page.get_by_label("Filter by room").select_option(label="Archive")
            expect(page.locator("#node-list")).to_contain_text("Anchor · Archive · Upper floor")
        finally:
            demo.terminate()


def test_drawing_on_a_lorawan_site_moves_nothing(page, broker, tmp_path):
    def mast():
        row = listener.positions()[next(iter(GATEWAYS))]
        return row["x"], row["y"], row["latitude"], row["longitude"]

    listener = broker.listen("lorafix/#")
    text = f'[mqtt]\nport = {broker.port}\n[web]\nport = {free_port()}\n[[radios]]\nkind = "chirpstack"\n'
    daemon = real.Daemon(tmp_path, text)
    try:
        daemon.until(lambda: daemon.logged("serving the map") and daemon.logged("radio connected"))
        listener.publish(*encode("chirpstack", uplink_at(1, (1500, 1400))))
        daemon.until(lambda: len(listener.positions()) > len(GATEWAYS))
        before = mast()
        page.goto(edit_link(daemon))
        press(page, "Rooms")
        press(page, "Draw rooms")
        drag(page, (420, 70), (690, 300))
        answer(page, "Harbour")
        save(page, daemon.config)
        daemon.until(lambda: any(row.get("zone") == "harbour" for row in listener.positions().values()))
        assert mast() == before
        assert daemon.config.read_text().count("{latitude = 51.2") == 4
        expect(page.get_by_label("Undo")).to_have_attribute("aria-disabled", "false")
    finally:
        daemon.kill()
