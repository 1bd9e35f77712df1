import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lorafix.cli import options
from lorafix.files import read_anchors

EXAMPLES = Path(__file__).parents[2] / "examples"
LINKS, ANCHORS, OUTLINE = (EXAMPLES / f"{name}.csv" for name in ("links", "anchors", "outline"))
TRUTH = read_anchors(EXAMPLES / "truth.csv").anchors


@pytest.fixture
def locate(lorafix, tmp_path):
    """Runs on the example files, after an edit to the text of either."""

    def locate(*words, links=str, anchors=str):
        for path, edit in ((LINKS, links), (ANCHORS, anchors)):
            (tmp_path / path.name).write_text(edit(path.read_text()), encoding="utf-8")
        return lorafix("locate", tmp_path / LINKS.name, "--anchors", tmp_path / ANCHORS.name, *words)

    return locate


def answer(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=pytest.fail)


def by_node(outcome):
    return {row["node"]: row for row in answer(outcome)["positions"]}


def test_json_places_the_example_within_its_radii(locate):
    result = answer(locate("--format", "json", "--outline", OUTLINE))
    assert list(result) == ["positions", "model", "warnings", "solve_ms"]
    assert list(result["model"]) == ["rssi_at_1m", "exponent", "sigma"]
    assert [row["node"] for row in result["positions"]] == sorted(TRUTH)
    tags = [row for row in result["positions"] if row["status"] != "anchor"]
    errors_m = [math.dist((row["x"], row["y"]), TRUTH[row["node"]]) for row in tags]
    assert len(tags) == 9
    assert np.mean(errors_m) < 3
    assert sum(error_m <= row["radius95"] for error_m, row in zip(errors_m, tags, strict=True)) >= 8


def test_the_three_formats_agree(locate):
    rows = by_node(locate("--format", "json"))
    as_csv = list(csv.DictReader(locate("--format", "csv").out.splitlines()))
    assert as_csv == [{key: str(value) for key, value in row.items()} for row in rows.values()]
    line = next(line for line in locate().out.splitlines() if line.startswith("tag1"))
    assert list(map(float, line.split()[1:3])) == pytest.approx(
        [rows["tag1"]["x"], rows["tag1"]["y"]], abs=0.006
    )


def test_a_spreadsheets_files_in_another_order_give_the_same_answer(locate):
    def european(text):
        header, *rows = text.replace(",", ";").replace(".", ",").splitlines()
        return "\r\n".join(["\ufeffSurvey", "", header.upper(), *reversed(rows), ";;"])

    assert locate("--format", "csv", links=european, anchors=european) == locate("--format", "csv")


@pytest.mark.parametrize("method", [["trilateration"], ["paper"], ["paper", "--optimizer", "nag"]])
def test_the_other_methods_use_a_given_model(locate, method):
    model = "--format", "json", "--rssi-at-1m", -27, "--exponent", 3
    result = answer(locate(*model, "--method", *method))
    assert (result["model"]["rssi_at_1m"], result["model"]["exponent"]) == (-27, 3)
    assert all(row["x"] is not None for row in result["positions"])
    assert result["positions"] != answer(locate(*model))["positions"]


def test_a_height_without_a_position_reaches_the_solver(locate):
    def tag(height_m):
        text = ANCHORS.read_text().replace("y\n", "y,z\n").replace("5\n", "5,4\n") + f"tag1,,,{height_m}\n"
        return by_node(locate("--format", "json", anchors=lambda _: text))["tag1"]

    assert tag(0)["status"] != "anchor"
    assert tag(0)["x"] != tag(4)["x"]


def test_an_island_has_no_position(locate):
    def island(text):
        return text + "0,p,q,-50\n"

    row = by_node(locate("--format", "json", links=island))["p"]
    assert row == {"node": "p", "x": None, "y": None, "radius95": None, "status": "unlocated"}
    assert "\np,,,,unlocated\n" in locate("--format", "csv", links=island).out


def test_an_anchor_that_no_link_mentions_is_named(locate):
    def mistyped(text):
        return text.replace("kitchen", "Kitchen")

    warning = "anchor 'Kitchen' is in no link; did you mean 'kitchen'?"
    assert warning in answer(locate("--format", "json", anchors=mistyped))["warnings"]
    outcome = locate("--format", "csv", anchors=mistyped)
    assert (outcome.err.count("Kitchen"), warning in outcome.err, "Warning" in outcome.out) == (
        1,
        True,
        False,
    )


def test_a_formula_stays_text_in_csv(locate):
    assert "\n'=1+1," in locate("--format", "csv", links=lambda text: text.replace("tag1", "=1+1")).out


@pytest.mark.parametrize(
    ("words", "edits", "message"),
    [
        ((), {"anchors": lambda text: "node,x,y\ndoor,0,0\ndesk,1,1\n"}, "at least three anchors"),
        ((), {"anchors": str.upper}, "mentions 0 of them: anchor 'DOOR' is in no link; did you mean 'door'?"),
        ((), {"links": lambda text: text + "1,a,b,loud\n"}, "links.csv, line 730: rssi 'loud'"),
        (("--outline", "absent.csv"), {}, "absent.csv: No such file"),
        (("--optimizer", "gd"), {}, "add --method paper"),
        (("--exponent", "nan"), {}, "'nan' is not a number"),
        (("--exponent", "0"), {}, "--exponent"),
        (("--plot", "map.csv"), {}, "end the name with one of .png"),
        (("--plot", "absent/map.png"), {}, "there is no folder absent"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(locate, words, edits, message):
    outcome = locate(*words, **edits)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_map_shows_names_as_text(locate, tmp_path):
    name = r"$\frac$<b>"
    outcome = locate(
        "--plot",
        tmp_path / "map.svg",
        "--outline",
        OUTLINE,
        links=lambda t: t.replace("tag1", name) + "0,p,q,-50\n",
    )
    assert outcome.status == 0
    drawn = (tmp_path / "map.svg").read_text()
    assert r"$\frac$&lt;b&gt;" in drawn
    assert "2 unlocated" in drawn


def test_plot_without_matplotlib_says_what_to_install(locate, monkeypatch):
    monkeypatch.setattr(options, "find_spec", lambda name: None)
    assert "lorafix[plot]" in locate("--plot", "map.png").err


def test_locate_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "lorafix", "locate", LINKS, "--anchors", ANCHORS]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "numpy" in packages
    assert not packages & {"pydantic", "matplotlib", "scipy", "asyncio"}


@pytest.mark.parametrize("command", [("locate", EXAMPLES / "links.csv"), ("plan", "--nodes", 9)])
@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ("door,8.54101,47.37601\nstairs,8.54139,47.37601\nwindow,8.54101,47.37618", "not in degrees"),
        ("door,500,500\nstairs,530,500\nwindow,500,520", "lies 672 m from the anchors"),
    ],
)
def test_coordinates_on_another_grid_are_refused(lorafix, tmp_path, command, anchors, message):
    (path := tmp_path / "anchors.csv").write_text(f"node,x,y\n{anchors}\n")
    outcome = lorafix(*command, "--anchors", path, "--outline", EXAMPLES / "outline.csv")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
