"""Configs as people save and mistype them."""

import random

import pytest

from lorafix.config import load
from lorafix.errors import InputError
from lorafix.limits import MAX_CONFIG_BYTES

KEY, PASSWORD = "a3f1c29b7d6e4f508192a3b4c5d6e7f8", "hunterzwei"
CLEAN = f"""\
[site]
id = "office"

[mqtt]
host = "broker.test"
username = "lorafix"
password = "{PASSWORD}"

[network]
key = "{KEY}"

[solver]
interval_s = 2.5

[[radios]]
kind = "rak3172"
port = "radio"

[[nodes]]
id = 1
name = "Küche"
position = [0.0, 37.5]
"""


@pytest.fixture
def config(tmp_path):
    def save(text=CLEAN, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return tmp_path / "config.toml"

    return save


def refusal(path):
    with pytest.raises(InputError) as raised:
        load(path)
    assert KEY[4:-4] not in str(raised.value)
    assert PASSWORD not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("[site]", "\ufeff[site]"),
        ("\n", " \t\n"),
        ("2.5", '"2.5"'),
        ("1\n", '"1"\n'),
    ],
)
def test_other_ways_to_save_it_give_the_same_settings(config, old, new):
    assert load(config(CLEAN.replace(old, new))) == load(config())


@pytest.mark.parametrize(
    ("old", "new", "place", "fix"),
    [
        ("[site]", "```toml\n[site]", "line 1", "code fence"),
        ("[site]", "My config\n[site]", "line 1", "a title or comment starts with #"),
        ("id = 1", "id\u00a0= 1", "line 20", "no-break"),
        ("id = 1", "\u200bid = 1", "line 20", "invisible"),
        ("id = 1", "id = 01", "line 20", "like 7"),
        ('"office"', "“office”", "line 2", "straight quotes"),
        ('"office"', '"office', "line 2", "Illegal character"),
        ('"office"', "", "line 2", "key = value"),
        ('"broker.test"', "192.0.2.1", "line 5", "in quotes"),
        (f'"{KEY}"', KEY, "line 10", "in quotes"),
        (f'"{KEY}"', "0" + KEY[1:], "line 10", "in quotes"),
        (f'"{PASSWORD}"', PASSWORD, "line 7", "in quotes"),
        (f'"{PASSWORD}"', "1234", "mqtt.password", "in quotes"),
        (f'"{PASSWORD}"', f'"{PASSWORD}\\q"', "line 7", "single quotes"),
        (f'key = "{KEY}"', f"{KEY} = true", "network.", "the keys here are key"),
        (KEY, KEY[1:], "network.key", "32 hex digits"),
        ("2.5", "2,5", "line 13", "decimal point"),
        ("2.5", ".5", "line 13", "0.5"),
        ("2.5", "2.5 s", "line 13", "no unit"),
        ("2.5", '"2.5 s"', "solver.interval_s", "no quotes or unit"),
        ("2.5", "0", "solver.interval_s", "0.05"),
        ("2.5", "2.5\nenabled = True", "line 14", "lower case"),
        ("2.5", "2.5\ninterval_s = 3", "line 14", "set twice"),
        ("interval_s", "interval", "solver.interval", "did you mean interval_s?"),
        ("[solver]", "[Solver]", "Solver", "did you mean solver?"),
        ("[solver]", "[site]", "line 12", "each [table] once"),
        ("[solver]", "[[solver]]", "solver", "single brackets"),
        ("[network]\n", "", "mqtt.key", "belongs under [network]"),
        ("[site]\n", "", "id", "belongs under [site]"),
        ("[[radios]]", "[radios]", "radios", "double brackets"),
        ('"rak3172"', '"RAK 3172"', "[[radios]] number 1", "'rak3172'"),
        ('port = "radio"', "", "[[radios]] number 1 port", "add this key"),
        ('"Küche"', '""', "[[nodes]] number 1 name", "remove the line"),
        ("0.0, 37.5", "0,0, 37,5", "[[nodes]] number 1 position", "decimal points"),
        ("0.0, 37.5", "0,0; 37,5", "line 22", "commas"),
        ("0.0, 37.5", "−1.0, 37.5", "line 22", "hyphen"),
        ("[0.0, 37.5]", "(0.0, 37.5)", "line 22", "brackets"),
        ("[0.0, 37.5]", "0, 37.5", "line 22", "brackets"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_fix(config, old, new, place, fix):
    message = refusal(config(CLEAN.replace(old, new, 1)))
    assert place in message
    assert fix in message


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(config, encoding):
    assert "save it again as UTF-8" in refusal(config(encoding=encoding))


def test_limits(config):
    assert "at most" in refusal(config("#" * (MAX_CONFIG_BYTES + 1)))
    assert "nested too deeply" in refusal(config("a = " + "[" * 100_000))


def test_the_environment_overrides_one_key_and_keeps_the_rest(config, monkeypatch):
    monkeypatch.setenv("LORAFIX_MQTT__PASSWORD", "1234")
    mqtt = load(config()).mqtt
    assert (mqtt.username, mqtt.password.get_secret_value()) == ("lorafix", "1234")


def test_variables_take_lists_and_whole_tables_as_json_and_all_else_as_text(config, monkeypatch):
    monkeypatch.setenv("LORAFIX_WEB__ALLOWED_HOSTS", '["map.example"]')
    monkeypatch.setenv("LORAFIX_MQTT", '{"keepalive_s": 7, "port": 1}')
    monkeypatch.setenv("lorafix_mqtt__port", "1884")
    monkeypatch.setenv("LORAFIX_MQTT__PASSWORD", '["1"]')
    monkeypatch.setenv("LORAFIX_HOME_ASSISTANT__ENABLED", "true")
    monkeypatch.setenv("LORAFIX_BOARD", "of the firmware")
    settings = load(config())
    mqtt = settings.mqtt
    assert (settings.web.allowed_hosts, settings.home_assistant.enabled) == (("map.example",), True)
    assert (mqtt.username, mqtt.keepalive_s, mqtt.port) == ("lorafix", 7, 1884)
    assert mqtt.password.get_secret_value() == '["1"]'


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("LORAFIX_WEB__ALLOWED_HOSTS", "not valid JSON"),
        ("LORAFIX_MQTT_PASSWORD", "as in LORAFIX_MQTT__PASSWORD"),
        ("LORAFIX_MQTT__PASWORD", "did you mean password?"),
        ("LORAFIX_MQTT__PORT", "whole number"),
        ("LORAFIX_RADIOS__0__PORT", "in the config"),
    ],
)
def test_a_mistaken_variable_is_named(config, monkeypatch, name, fix):
    monkeypatch.setenv(name, PASSWORD)
    message = refusal(config())
    assert name in message
    assert fix in message


def test_no_slip_of_the_keyboard_crashes_or_shows_a_secret(config):
    dice, refused = random.Random(1), []
    for _ in range(600):
        at = dice.randrange(len(CLEAN))
        typed = dice.choice(["", *"\n\"'[]{}=.,#\\\0 x1"])
        try:
            load(config(CLEAN[:at] + typed + CLEAN[at + dice.choice([0, 1, 1, 3, 12]) :]))
        except InputError as error:
            refused.append(str(error))
    assert len(refused) > 300
    assert not [message for message in refused if PASSWORD in message or KEY[8:20] in message]
