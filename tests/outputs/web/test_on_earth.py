"""A site with latitude and longitude, in a real browser."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import numpy as np
import pytest
from PIL import Image as Picture
from PIL import ImageDraw
from playwright.sync_api import expect

from lorafix.config import load
from lorafix.site.geodesy import Origin
from tests.outputs.web.browsing import find, near, press, save, settle, visit
from tests.outputs.web.served import node, until

ATTRIBUTION = "<b>Tiles</b> by us"


def test_tiles_come_only_from_the_users_server_and_lie_where_they_belong(new_page, start):
    """The tile server paints a dot at one place on Earth, 13 km from the origin of a turned site."""
    latitude, longitude, asked = 51.3, 4.52, []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["referer"])
            zoom, column, row = map(int, self.path.strip("/").split("/"))
            x = 256 * (2**zoom * (longitude + 180) / 360 - column)
            y = 256 * (2**zoom * (1 - np.arcsinh(np.tan(np.radians(latitude))) / np.pi) / 2 - row)
            tile = Picture.new("RGB", (256, 256), "white")
            ImageDraw.Draw(tile).ellipse((x - 20, y - 20, x + 20, y + 20), fill="lime")
            tile.save(data := BytesIO(), "PNG")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(data.getvalue())

    def dot(page):
        shot = np.array(Picture.open(BytesIO(page.screenshot())).convert("RGB"), int)
        rows, columns = np.nonzero((shot[..., 1] - shot[..., 0] > 200) & (shot[..., 2] < 50))
        return len(rows) > 700 and [(columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2]

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tiles = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}"
        daemon = start(
            "[site]\nlatitude = 51.2\nlongitude = 4.42\nbearing = 30\n",
            tiles=tiles,
            tiles_attribution=ATTRIBUTION,
        )
        x, y = Origin(51.2, 4.42, 30).to_metres(latitude, longitude).tolist()
        daemon.show(node("5", x, y), node("6", x + 300, y - 200, status="ambiguous"))
        visit(page := new_page(), daemon)
        assert until(lambda: dot(page)) == pytest.approx(find(page, "located"), abs=3)
        expect(page.locator("#attribution")).to_have_text(ATTRIBUTION)
        assert set(asked) == {daemon.url}
        server.shutdown()


def test_an_anchor_is_typed_in_degrees_and_stays_in_degrees(page, start):
    masts = {"a": (51.2, 4.4), "b": (51.21, 4.4), "c": (51.2, 4.42)}
    daemon = start(
        "".join(f'[[nodes]]\nid = "{k}"\nlatitude = {y}\nlongitude = {x}\n' for k, (y, x) in masts.items())
    )
    page.goto(daemon.output.passes.link())
    press(page, "Nodes")
    page.click(".items [data-key=b] .node")
    expect(page.get_by_label("Latitude")).to_have_value("51.21")
    for label, typed in ("Latitude", "512"), ("Latitude", "51,2194°"), ("Longitude", "4.4025"):
        page.get_by_label(label).fill(typed)
        page.keyboard.press("Enter")
        settle(page)
    save(page, daemon.config)
    written = [(each.latitude, each.longitude) for each in load(daemon.config).nodes]
    assert np.array(written) == near([masts["a"], (51.2194, 4.4025), masts["c"]], 1e-7)
