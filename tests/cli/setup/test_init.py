import os
import stat
import typing
from pathlib import Path
from types import SimpleNamespace

import pytest

from lorafix.cli.init import KINDS
from lorafix.cli.setup.checkup import is_for_a_node
from lorafix.config import load
from lorafix.config.radios import PacketRadio
from lorafix.config.schema import require_for_daemon
from lorafix.daemon.node.service import NodeService
from lorafix.errors import InputError

CONFIG = Path("config.toml")
CORNERS = ["--anchor", "1=0,0", "--anchor", "2=30.5,0", "--anchor", " 3 = -2, 20"]


@pytest.fixture
def plug(adapters, tmp_path):
    def plug(name, vid=0x1A86, serial=None, **links):
        adapters.append(
            SimpleNamespace(
                device=str(tmp_path / name), description="USB", vid=vid, pid=1, serial_number=serial
            )
        )
        for folder, link in links.items():
            path = tmp_path / "serial" / folder.replace("_", "-") / link
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(tmp_path / name)

    return plug


def test_with_no_options_it_writes_a_private_config_with_a_fresh_key(lorafix):
    outcome = lorafix("init")
    lorafix("init", "--config", "new/other.toml")
    key = load(CONFIG).network.key.get_secret_value()
    assert outcome.status == 0
    assert "lorafix check --config config.toml" in outcome.out
    assert stat.S_IMODE(CONFIG.stat().st_mode) == 0o600
    assert key != load(Path("new/other.toml")).network.key.get_secret_value()
    assert key not in outcome.out + outcome.err


def test_without_anchors_it_runs_and_its_example_cannot_become_a_position(lorafix):
    assert "lorafix edit --config config.toml" in lorafix("init", "--anchor", "2=5,5").out
    require_for_daemon(load(CONFIG), CONFIG)
    head, _, example = CONFIG.read_text().partition("#[[nodes]]")
    CONFIG.write_text(head + "[[nodes]]" + example.replace("#", ""))
    with pytest.raises(InputError):
        load(CONFIG)
    CONFIG.write_text(CONFIG.read_text().replace("[x, y]", "[1, 2]"))
    assert load(CONFIG).to_site().anchors == {"2": (5, 5), "1": (1, 2)}


@pytest.mark.parametrize(
    ("options", "address", "tls", "username"),
    [
        (["--kind", "chirpstack", "--broker", "pi"], ("pi", 1883), False, None),
        (["--kind", "things-stack"], ("127.0.0.1", 1883), False, None),
        (["--kind", "chirpstack", "--server", "lns"], ("lns", 1883), False, None),
        (["--kind", "chirpstack", "--server", "lns:8883"], ("lns", 8883), True, None),
        (["--kind", "things-stack", "--server", "lns", "--username", "a@ttn"], ("lns", 8883), True, "a@ttn"),
        (["--kind", "things-stack", "--server", "lns:1884"], ("lns", 1884), True, None),
        (["--kind", "things-stack", "--server", "lns", "--no-tls"], ("lns", 1883), False, None),
    ],
)
def test_a_lorawan_server_needs_no_port_key_or_anchor(lorafix, options, address, tls, username):
    assert lorafix("init", *options).status == 0
    settings = load(CONFIG)
    require_for_daemon(settings, CONFIG)
    broker = settings.radios[0].broker(settings.mqtt)
    assert (broker.address, broker.tls, broker.username) == (address, tls, username)
    assert (settings.network.key, settings.nodes) == (None, ())


def test_degrees_and_floors_come_from_a_file(lorafix):
    Path("a.csv").write_text(
        "node,latitude,longitude,floor\na,51.2194,4.4025,ground\nb,51.2195,4.4027,first\n"
    )
    assert lorafix("init", "--anchors", "a.csv").status == 0
    nodes = [(node.id, node.latitude, node.longitude, node.floor) for node in load(CONFIG).nodes]
    assert nodes == [("a", 51.2194, 4.4025, "ground"), ("b", 51.2195, 4.4027, "first")]


@pytest.mark.parametrize("kind", KINDS)
def test_options_make_a_config_that_the_daemon_takes(lorafix, kind):
    port = 'a "port" \\ ü'
    lorafix("init", "--kind", kind, "--port", port, "--site", "yard", "--broker", "[::1]:18830", *CORNERS)
    settings = load(CONFIG)
    require_for_daemon(settings, CONFIG)
    assert settings.to_site().anchors == {"1": (0, 0), "2": (30.5, 0), "3": (-2, 20)}
    assert [(radio.kind, radio.port) for radio in settings.radios] == [(kind, port)]
    assert (settings.site.id, settings.mqtt.address) == ("yard", ("::1", 18830))
    assert not is_for_a_node(settings)


def test_it_offers_every_serial_kind():
    assert set(KINDS) == {"text", *typing.get_args(PacketRadio.model_fields["kind"].annotation)}


def test_anchors_and_heights_come_from_a_file(lorafix):
    Path("a.csv").write_text("node,x,y,z\n007,0,0,2\nhall,1e-7,4,\ntag,,,1\n")
    lorafix("init", "--kind", "text", "--anchors", "a.csv")
    nodes = [(node.id, node.position, node.height) for node in load(CONFIG).nodes]
    assert sorted(nodes) == [("007", (0, 0), 2), ("hall", (1e-7, 4), None), ("tag", None, 1)]


def test_it_overwrites_no_file_and_follows_no_link(lorafix):
    CONFIG.write_text("mine")
    Path("link.toml").symlink_to("elsewhere")
    for name in (CONFIG, "link.toml"):
        outcome = lorafix("init", "--config", name)
        assert (outcome.status, "never overwritten" in outcome.err) == (2, True)
    assert CONFIG.read_text() == "mine"
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--anchor", "1=0,5,2,5"], "decimal points"),
        (["--anchor", "0,0"], "ID=X,Y"),
        (["--anchor", "1=nan,0"], "ID=X,Y"),
        (["--anchor", "1=0,0", "--anchor", "1=1,1"], "another position"),
        (["--broker", "mqtt://broker.test"], "only the broker's name"),
        (["--site", "a\nb"], "control characters"),
        (["--server", "lns"], "needs --kind chirpstack"),
        (["--kind", "chirpstack", "--port", "1883"], "--server HOST"),
        (["--join", "gateway.toml"], "needs --node"),
    ],
)
def test_a_bad_option_writes_nothing(lorafix, options, message):
    outcome = lorafix("init", *options)
    assert (outcome.status, message in outcome.err) == (2, True)
    assert not list(Path().glob("*.toml"))


def test_a_node_shares_key_and_channel_but_no_password(lorafix):
    lorafix("init", "--kind", "wio-e5")
    text = CONFIG.read_text().replace("868.1", "868.5").replace("30.0", "45.0")
    CONFIG.write_text(text.replace('#username = ""\n#password = ""', 'username = "u"\npassword = "sesame"'))
    assert lorafix("init", "--join", CONFIG, "--node", 2).status == 0
    gateway, node = load(CONFIG), load(Path("node2.toml"))
    NodeService(node)
    assert (node.network, node.air, node.beacon) == (gateway.network, gateway.air, gateway.beacon)
    assert [(radio.kind, radio.node) for radio in node.radios] == [("wio-e5", "2")]
    assert is_for_a_node(node)
    assert "sesame" not in Path("node2.toml").read_text()
    assert "gateway's own" in lorafix("init", "--join", CONFIG, "--node", 1).err


def test_the_only_adapter_is_taken_by_its_stable_name(lorafix, plug, tmp_path):
    plug("ttyAMA0", vid=None)
    plug("ttyUSB0", by_id="usb-rak", by_path="socket1")
    assert "ttyAMA0" in lorafix("init").out
    assert load(CONFIG).radios[0].port == str(tmp_path / "serial/by-id/usb-rak")


def test_twin_adapters_are_listed_by_socket_and_neither_is_guessed(lorafix, plug):
    plug("ttyUSB0", by_path="socket1")
    plug("ttyUSB1", by_id="usb-ch340", by_path="socket2")
    out = lorafix("init").out
    assert ("socket1" in out, "socket2" in out, "usb-ch340" in out) == (True, True, False)
    assert load(CONFIG).radios[0].port.endswith("CHOOSE-ONE")


def test_the_config_belongs_to_the_owner_of_its_folder(lorafix, tmp_path):
    owner = os.geteuid() or 4321
    os.chown(tmp_path, owner, -1)
    lorafix("init")
    assert CONFIG.stat().st_uid == owner


def test_numbered_floors_keep_their_gaps_and_a_guessed_order_is_named(lorafix):
    Path("a.csv").write_text("node,x,y,floor\na,0,0,0\nb,9,9,2\n")
    lorafix("init", "--anchors", "a.csv")
    assert [floor.elevation for floor in load(CONFIG).to_site().floors] == [0, 6]
    Path("a.csv").write_text("node,x,y,floor\na,0,0,red\nb,9,9,blue\n")
    assert (
        "'red', 'blue' from the bottom up" in lorafix("init", "--config", "b.toml", "--anchors", "a.csv").err
    )
