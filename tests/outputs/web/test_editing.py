"""Who may edit, and what the editor's routes accept."""

import io
import stat
import struct
import time
import zlib

import pytest
from click.testing import CliRunner
from PIL import Image

from lorafix.cli import lorafix
from lorafix.errors import InputError
from lorafix.limits import MAX_PLAN_BYTES
from lorafix.outputs.web import plans
from lorafix.outputs.web.passes import LIFETIMES_S, PASS_HEADER, Passes
from tests.outputs.web.served import ONE_FLOOR, TOKEN

ROUTES = [("GET", "site"), ("PUT", "site"), ("POST", "plans"), ("POST", "prediction"), ("POST", "references")]
ROUTES += [("DELETE", "references/1"), ("POST", "session")]
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 1"><rect width="1" height="1"/></svg>'


def picture(kind, size=(64, 48)):
    Image.effect_noise(size, 60).convert("RGB").save(data := io.BytesIO(), kind)
    return data.getvalue()


def with_room(daemon, name="Den"):
    saved = daemon.edit("GET", "site").json
    saved["site"]["zones"].append({"id": name, "polygon": [[0, 0], [len(name), 0], [0, 4]]})
    return saved


def run_edit(daemon):
    return CliRunner().invoke(lorafix, ["edit", "--config", str(daemon.config)])


@pytest.mark.parametrize("web", [{}, {"token": TOKEN}], ids=["open", "token"])
def test_viewing_never_grants_editing(start, web):
    daemon = start(**web)
    passes, before = daemon.output.passes, daemon.config.read_text()
    signed_in = daemon.get("/", method="POST", body="token=" + TOKEN.replace("+", "%2B"))
    viewer = {
        "authorization": f"Bearer {TOKEN}",
        "cookie": (signed_in.headers["set-cookie"] or "").split(";")[0],
    }
    old = [passes.issue(kind, time.time() - LIFETIMES_S[kind] - 1) for kind in ("edit", "ticket")]
    foreign = [Passes.new("", 0).issue(kind) for kind in ("edit", "ticket")]
    for proof in "", TOKEN, "é.é", passes.issue("view"), *old, *foreign:
        for method, path in ROUTES:
            assert daemon.edit(method, path, **viewer, **{PASS_HEADER: proof}).status == 403, (proof, path)
    assert daemon.edit("POST", "session").status == 403  # so a pass cannot renew itself
    assert daemon.config.read_text() == before


def test_a_pass_works_only_from_our_own_page(start):
    daemon = start(allowed_hosts=["map.example"])
    body, own = with_room(daemon), daemon.url.rstrip("/")
    for origin in "http://other.example", "null", f"http://127.0.0.1:{daemon.port + 1}", own + ".example":
        assert daemon.edit("PUT", "site", body, origin=origin).status == 403
    assert daemon.edit("PUT", "site", body, **{"sec-fetch-site": "same-site"}).status == 403
    assert (
        "access-control-allow-origin"
        not in daemon.get("/api/edit/site", method="OPTIONS", origin=own).headers
    )
    assert [daemon.edit("GET", "site", origin=o).status for o in (own, "https://map.example")] == [200, 200]


def test_the_command_prints_a_link_that_also_lets_its_holder_look(start):
    daemon = start(token=TOKEN)
    result = run_edit(daemon)
    address, _, ticket = result.stdout.strip().partition("#")
    assert (address, "10 minutes" in result.stderr, "horse" in result.output) == (
        daemon.url + "edit",
        True,
        False,
    )
    assert [stat.S_IMODE(path.stat().st_mode) for path in daemon.state.iterdir()] == [0o600]
    session = daemon.edit("POST", "session", **{PASS_HEADER: ticket})
    assert daemon.get("/api/fit", cookie=session.headers["set-cookie"].split(";")[0]).status == 200
    assert daemon.edit("GET", "site", **{PASS_HEADER: session.json["pass"]}).status == 200
    daemon.stop()
    daemon.start()
    assert daemon.edit("POST", "session", **{PASS_HEADER: ticket}).status == 403


def test_the_command_says_when_no_daemon_runs(daemon):
    (key,) = daemon.state.iterdir()
    left_by_a_crash = key.read_bytes()
    daemon.stop()
    assert "no daemon of site 'home'" in str(run_edit(daemon).exception)
    key.write_bytes(left_by_a_crash)
    assert "does not answer" in str(run_edit(daemon).exception)


def test_saving_applies_at_once_and_no_answer_holds_a_secret(start):
    daemon = start(ONE_FLOOR + '[mqtt]\nusername = "me"\npassword = "hunter2"\n', token=TOKEN)
    body = with_room(daemon)
    body["site"]["forget"] = ["7", "never heard"]
    answers = [daemon.edit("PUT", "site", body), daemon.edit("PUT", "site", body)]
    assert (answers[0].json["problem"], answers[1].status) == (None, 409)
    assert [zone.id for zone in daemon.output.site.zones] == ["Den"]
    assert daemon.requests[0] == ("forget", {"node": "7"})
    daemon.config.write_text(daemon.config.read_text().replace('"hunter2"', "hunter2"))
    answers += [daemon.edit("GET", "site"), daemon.edit("PUT", "site", body)]
    assert "not valid TOML" in answers[-1].json["message"]
    assert not [answer.text for answer in answers if "hunter2" in answer.text or "horse" in answer.text]


def test_a_change_by_hand_elsewhere_in_the_file_is_kept(daemon):
    body = with_room(daemon)
    daemon.config.write_text(daemon.config.read_text() + '\n# mine\n[log]\nlevel = "debug"\n')
    assert daemon.edit("PUT", "site", body).status == 200
    assert '# mine\n[log]\nlevel = "debug"\n' in daemon.config.read_text()


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[" * 100_000, b'{"version": "", "site": {"floors": []}}', b" " * (3 << 20)],
    ids=len,
)
def test_a_malformed_draft_is_refused(daemon, body):
    assert daemon.edit("PUT", "site", body).status == (413 if len(body) > 1 << 20 else 422)


def test_a_draft_can_set_nothing_but_the_site_nor_name_another_file(daemon, tmp_path):
    (tmp_path / "private.png").write_bytes(picture("PNG"))
    body, before = with_room(daemon), daemon.config.read_text()
    assert daemon.edit("PUT", "site", body | {"site": body["site"] | {"web": {"host": "::"}}}).status == 422
    for name in "private.png", "../private.png", "plans/plan-0123456789abcdef.png", "config.toml":
        body["site"]["floors"][0]["plan"] = {"file": name, "corners": [[0, 0], [1, 1]]}
        assert daemon.edit("PUT", "site", body).json["table"] == "floors"
        assert daemon.get(f"/floor-plan?file={name}").status == 404
    assert daemon.config.read_text() == before


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "SVG"])
def test_an_upload_is_served_as_what_it_is_and_in_a_sandbox(daemon, kind):
    data = SVG if kind == "SVG" else picture(kind)
    name = daemon.edit("POST", "plans", data, **{"content-type": "text/html"}).json["file"]
    response = daemon.get(f"/floor-plan?file={name}")
    assert response.headers["content-type"].startswith(f"image/{kind.lower()}")
    assert response.headers["content-security-policy"].endswith("sandbox")
    assert (daemon.config.parent / name).read_bytes() == data


@pytest.mark.parametrize("modes", [(0o600, 0o700), (0o644, 0o755)])
def test_an_upload_is_as_private_as_the_sites_file(daemon, modes):
    daemon.config.chmod(modes[0])
    path = daemon.config.parent / daemon.edit("POST", "plans", SVG).json["file"]
    assert tuple(stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)) == modes


def test_what_is_no_whole_image_or_too_large_is_refused_and_not_kept(daemon):
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 8, 2, 0, 0, 0)
    png = picture("PNG")
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    cut = [picture(kind)[:-400] for kind in ("PNG", "JPEG", "WEBP")]
    for data in b"", b"<html><svg/></html>", SVG[:-3], b"%PDF-1.7", picture("GIF"), png[:8] + b"text", *cut:
        assert "not a whole PNG" in daemon.edit("POST", "plans", data).json["message"]
    assert "million pixels" in daemon.edit("POST", "plans", huge).json["message"]
    assert daemon.edit("POST", "plans", SVG + b" " * MAX_PLAN_BYTES).status == 413
    assert not (daemon.config.parent / "plans").exists()


def test_unused_uploads_make_way_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "MAX_PLANS_BYTES", 2 * len(SVG) + 10)
    (config := tmp_path / "config.toml").touch()
    used, unused = plans.store(SVG, config), plans.store(SVG + b" ", config)
    config.write_text(used)
    newest = plans.store(SVG + b"  ", config)
    assert [(tmp_path / name).exists() for name in (used, unused, newest)] == [True, False, True]
    (tmp_path / "config.toml.previous").write_text(newest)
    with pytest.raises(InputError, match="together"):
        plans.store(SVG + b"   ", config)
