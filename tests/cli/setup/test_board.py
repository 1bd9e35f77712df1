"""`lorafix init --join --board`. tests/firmware_protocol/test_sketches.py builds and runs what it writes."""

import configparser
import re
import stat
from pathlib import Path

import pytest

from lorafix.cli import init
from lorafix.cli.setup.board import BOARDS
from lorafix.config import load

KEY = "3f" + "00" * 14 + "a2"
GATEWAY = (
    f'[network]\nkey = "{KEY}"\n[mqtt]\nusername = "u"\npassword = "broker secret"\n'
    '[[radios]]\nkind = "framed"\nport = "p"\nnode = 1\nbeacon = true\n'
)
SLOTTED = "[air]\nfrequency_mhz = 869.85\ntx_power_dbm = 7\n[beacon]\ninterval_s = 2\nslots = 10\n"


@pytest.fixture
def join(lorafix):
    def run(options, tables=""):
        Path("gateway.toml").write_text(GATEWAY + tables)
        return lorafix("init", "--join", "gateway.toml", *options.split())

    return run


def settings_in(folder):
    return dict(re.findall(r"#define LORAFIX_(\w+) (.*)", Path(folder, "lorafix_settings.h").read_text()))


def folders():
    return sorted(path.parent.name for path in Path().glob("*/lorafix.h"))


def test_one_command_writes_a_private_folder_for_each_board(join):
    outcome = join("--board heltec-v3 --bridge --node 2-3,9 --tag 5 --tag 6 --interval 120")
    assert outcome.status == 0, outcome.err
    assert folders() == ["bridge", "node2", "node3", "node5", "node6", "node9"]
    for folder in map(Path, folders()):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert [path.name for path in folder.glob("*.ino")] == [f"{folder}.ino"]  # as the Arduino IDE demands
        assert not any("broker secret" in path.read_text() for path in folder.iterdir())
    key = "{0x3f, " + "0x00, " * 14 + "0xa2}"
    assert settings_in("node9").items() >= {"ID": "9", "KEY": key, "INTERVAL_MS": "30000"}.items()
    assert settings_in("node5").items() >= {"ID": "5", "LISTENS": "false", "INTERVAL_MS": "120000"}.items()
    assert settings_in("bridge")["KEY"] == "{0}"
    project = configparser.ConfigParser()
    project.read("node2/platformio.ini")
    assert project["env:heltec_wifi_lora_32_V3"]["lib_deps"].startswith("jgromes/RadioLib")
    assert "upload -d node2" in outcome.out
    assert "3f" not in outcome.out


def test_a_tag_on_a_site_with_time_slots_keeps_a_pace_that_a_battery_can_bear(join):
    assert join("--board rak3172 --node 2 --tag 12", SLOTTED).status == 0
    paces = [(settings_in(folder)["INTERVAL_MS"], settings_in(folder)["SLOTS"]) for folder in folders()]
    assert paces == [("30000", "0"), ("2000", "10")]


def test_power_is_lowered_to_what_the_board_has(join):
    join("--board xiao-s3 --node 2", "[air]\nfrequency_mhz = 869.525\ntx_power_dbm = 27\n")
    assert settings_in("node2").items() >= {"TX_POWER_DBM": "22", "RADIATED_DBM": "22"}.items()


@pytest.mark.parametrize(
    ("options", "tables", "advice"),
    [
        ("--board heltec-v3", "", "needs --node IDS"),
        ("--board heltec-v3 --node 1-3", "", "gateway's own radio"),
        ("--board heltec-v3 --node 2-4 --tag 4", "", "4 is given twice"),
        ("--board heltec-v3 --node 4-2", "", "such as 2 or 2-4,7"),
        ("--board heltec-v3 --tag kitchen", "", "--tag 'kitchen'"),
        ("--board heltec-v3 --node 70000", "", "0 to 65535"),
        ("--board heltec-v3 --node 0-65535", "", "the most that a site may have"),
        ("--board heltec-v3 --node 2 --tag 3 --interval 1", "", "use an interval of"),
        ("--board heltec-v3 --tag 3 --interval nan", "", "interval"),
        ("--board heltec-v3 --node 2 --interval 60", "", "--interval is for --tag"),
        ("--board heltec-v3 --node 2,11", SLOTTED, "nodes 1 and 11 would share"),
        ("--board heltec-v3 --node 2 --kind rnode", "", "takes only"),
        ("--board rak3172 --bridge", "", "needs no bridge"),
        ("--board rak3172 --tag 2", "[air]\ntx_power_dbm = 2\n", "tx_power_dbm = 5 or more"),
        ("--node 2-4", "", "need --board"),
        ("--node 2 --tag 3", "", "need --board"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(join, options, tables, advice):
    outcome = join(options, tables)
    assert (outcome.status, folders()) == (2, [])
    assert advice in outcome.err


def test_an_existing_folder_is_never_touched(join):
    Path("node3").mkdir()
    outcome = join("--board heltec-v3 --node 2-4")
    assert (outcome.status, folders()) == (2, [])
    assert "node3 exists" in outcome.err


def test_without_a_board_it_still_writes_a_nodes_config(join):
    assert join("--node 2").status == 0
    assert (load(Path("node2.toml")).radios[0].node, folders()) == ("2", [])


def test_the_command_offers_every_board():
    [option] = [option for option in init.command.params if option.name == "board"]
    assert tuple(option.type.choices) == tuple(BOARDS)
