import json
from pathlib import Path

import pytest

from lorafix.cli.demonstration import sites

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = "--nodes", 8, "--size", "30x20"
CONFIG = """
[site]
outline = [[0, 0], [40, 0], [40, 10], [0, 10]]
[air]
spreading_factor = 8
[beacon]
interval_s = 60
""" + "".join(f"[[nodes]]\nid = {k}\nposition = {xy}\n" for k, xy in enumerate([[0, 0], [40, 0], [20, 10]]))


@pytest.fixture
def plan(lorafix):
    def plan(*words):
        outcome = lorafix("plan", "--format", "JSON", *words)
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out, parse_constant=pytest.fail)

    return plan


def test_options_alone_are_enough(lorafix, plan, tmp_path):
    result = plan(*SMALL)
    assert (result["beacon_bytes"], result["airtime_s"], result["warnings"]) == (50, 0.0975, [])
    assert result["next_anchor"]["mean_error_m"] < result["mean_error_m"]
    text = lorafix("plan", *SMALL, "--plot", tmp_path / "plan.png").out
    assert f"{100 * result['collision_loss']:.1f} % with a beacon every 30 s" in text
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_files(plan):
    files = "--nodes", 14, "--anchors", EXAMPLES / "anchors.csv"
    result = plan(*files, "--outline", EXAMPLES / "outline.csv")
    assert result["anchors"][0] == {"node": "door", "x": 0.5, "y": 0.5}
    assert not any(cell["x"] > 16 and cell["y"] > 12 for cell in result["error_map"])
    assert any(cell["x"] > 16 and cell["y"] > 12 for cell in plan(*files)["error_map"])


def test_options_override_a_config(plan, tmp_path):
    (config := tmp_path / "config.toml").write_text(CONFIG)
    result = plan("--config", config, "--nodes", 8)
    assert (len(result["anchors"]), result["interval_s"]) == (3, 60)
    changed = plan("--config", config, "--nodes", 8, "--spreading-factor", 7, "--anchor-count", 5)
    assert (len(changed["anchors"]), changed["interval_s"]) == (5, 60)
    assert changed["airtime_s"] < 0.6 * result["airtime_s"]


def test_a_config_with_floors_and_zones_needs_no_working_radio(lorafix, plan, tmp_path):
    text = sites.office(1883, 8868, 0).replace('kind = "simulated"', 'kind = "rak3172"')
    (config := tmp_path / "config.toml").write_text(text)
    result = plan("--config", config, "--tags", 8, "--interval", 60, "--plot", tmp_path / "plan.png")
    assert (result["nodes"], result["tags"], result["beacon_bytes"]) == (18, 8, 21)
    assert {cell["floor"] for cell in result["error_map"]} == {"ground", "upper"}
    assert result["battery_days"]["rak3172"]["tag"] > 50 * result["battery_days"]["rak3172"]["listener"]
    walled = plan("--config", config, "--tags", 8, "--wall-loss", 10)
    assert walled["mean_error_m"] < result["mean_error_m"]  # a wall tells which room
    assert "(0.0, 0.0, ground)" in lorafix("plan", "--config", config).out


def test_floors_need_no_config(lorafix, plan):
    result = plan("--tags", 9, "--size", "20x10", "--floors", 3)
    assert [anchor["floor"] for anchor in result["anchors"]] == list("000011112222")
    assert {cell["floor"] for cell in result["error_map"]} == set("012")
    refused = lorafix("plan", "--tags", 9, "--anchors", EXAMPLES / "anchors.csv", "--floors", 3)
    assert "give those their floors" in refused.err


def test_any_number_of_tags_is_predicted(plan):
    assert plan("--tags", 3000, "--size", "30x20")["mean_error_m"] > plan(*SMALL)["mean_error_m"]


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ((*SMALL, "--interval", 2), "breaks the duty cycle"),
        (("--nodes", 8, "--size", "9000x9000"), "hears only"),
        (("--nodes", 4, "--size", "100000x100000", "--exponent", 8, "--shadowing", 0), "one gateway cannot"),
        (("--nodes", 8, "--size", "200x2"), "nearly in a line"),
        (("--nodes", 5000, "--size", "30x20"), "collisions take"),
        (("--tags", 8, "--size", "5000x5000"), "fewer than three listeners"),
        (("--nodes", 501, "--size", "30x20"), "up to 500 nodes"),
    ],
)
def test_warnings(plan, words, warning):
    assert warning in " ".join(plan(*words)["warnings"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "lorafix plan --nodes 20 --size 30x20"),
        (("--size", "30x20"), "give --nodes, as in"),
        (("--nodes", 8), "give --size or --outline, as in"),
        (("--nodes", 2.5), "not a valid whole number"),
        (("--nodes", 8, "--size", "large"), "such as 30x20"),
        (("--nodes", 8, "--size", "30x0"), "measures 30 by 0 m"),
        ((*SMALL, "--anchor-count", 8), "leave nothing to locate"),
        ((*SMALL, "--outline", EXAMPLES / "outline.csv"), "only one of --size and --outline"),
        ((*SMALL, "--tags", 5), "more than --nodes 8"),
        ((*SMALL, "--tx-power", 22), "allows 14 dBm at most"),
        ((*SMALL, "--frequency", 915), "no one EU868 sub-band"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(lorafix, words, message):
    outcome = lorafix("plan", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_anchors_in_degrees_are_measured_from_the_configs_origin(lorafix, tmp_path):
    config, anchors = tmp_path / "site.toml", tmp_path / "anchors.csv"
    config.write_text("[site]\nlatitude = 52.004\nlongitude = 5.004\noutline = [[0, 0], [70, 0], [0, 112]]\n")
    anchors.write_text("node,latitude,longitude\na,52.004,5.004\nb,52.004,5.005\nc,52.005,5.004\n")
    outcome = lorafix("plan", "--config", config, "--anchors", anchors, "--tags", 2, "--format", "json")
    assert json.loads(outcome.out)["anchors"][0] == {"node": "a", "x": 0, "y": 0}
