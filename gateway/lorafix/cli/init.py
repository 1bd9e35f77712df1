"""`lorafix init`."""

import math
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lorafix.cli.options import FILE, choice
from lorafix.cli.output import warn
from lorafix.cli.setup import board as boards
from lorafix.cli.setup import drafts
from lorafix.cli.setup.ports import serial_ports
from lorafix.config import load
from lorafix.config.radios import DEVICES
from lorafix.errors import InputError
from lorafix.files.sites import read_anchors
from lorafix.files.text import printable
from lorafix.limits import FEWEST_ANCHORS
from lorafix.site.model import Site, SiteNode

KINDS = ("rak3172", "rnode", "wio-e5", "rn2483", "framed", "text")
SERVERS = ("chirpstack", "things-stack")
USUAL_PORT = "/dev/ttyUSB0"
UNCHOSEN_PORT = "/dev/serial/by-id/CHOOSE-ONE"


@click.command()
@click.option("--config", type=FILE, help="The file to write.  [default: config.toml, or nodeID.toml]")
@click.option("--kind", type=choice(KINDS + SERVERS), help="A radio or LoRaWAN server.  [default: rak3172]")
@click.option("--port", help="Its serial port.  [default: the only USB adapter]")
@click.option(
    "--node", multiple=True, metavar="ID", help="Its id; with --board, ids such as 2-4,7.  [default: 1]"
)
@click.option(
    "--anchor", multiple=True, metavar="ID=X,Y", help="An anchor, in metres; or use `lorafix edit`."
)
@click.option("--anchors", type=FILE, help="Anchors from a CSV file with node, and x and y or degrees.")
@click.option("--site", metavar="ID", help="The site's name in topics.  [default: home]")
@click.option("--broker", metavar="HOST[:PORT]", help="The MQTT broker.  [default: 127.0.0.1]")
@click.option("--server", metavar="HOST[:PORT]", help="A LoRaWAN server's own broker.  [default: --broker]")
@click.option("--username", help="The login there. Its password goes into the file.")
@click.option(
    "--tls/--no-tls", default=None, help="For --server.  [default: on for things-stack or port 8883]"
)
@click.option("--join", type=FILE, help="Write a node's config, with this gateway config's key and channel.")
@click.option(
    "--board", type=choice(boards.BOARDS), help="With --join, write a folder to upload to each such board."
)
@click.option("--tag", multiple=True, metavar="IDS", help="Boards that only send, and sleep between.")
@click.option(
    "--interval",
    type=click.FloatRange(0.05, 86_400),
    metavar="SECONDS",
    help="Between a tag's beacons.  [default: the site's]",
)
@click.option("--bridge", is_flag=True, help="A board to be a USB radio of kind framed.")
@click.option("--no-steps", is_flag=True, help="Do not say what to do next.")
def command(no_steps: bool, **options: Any) -> None:
    """Write a config, with a fresh key if it is for radios, and list the serial ports.

    \b
    lorafix init --anchor 1=0,0 --anchor 2=30,0 --anchor 3=30,20 --anchor 4=0,20
    lorafix init --kind chirpstack --server chirpstack.local
    lorafix init --join config.toml --node 2
    lorafix init --join config.toml --board heltec-v3 --bridge --node 2-4 --tag 5-6
    """
    given = {name: value for name, value in options.items() if value or (name, value) == ("tls", False)}
    lorawan, ids = options["kind"] in SERVERS, boards.parse_ids("--node", options["node"])
    if given.keys() & {"server", "username", "tls"} and not (lorawan and "server" in given):
        raise InputError(f"--username and --tls go with --server, which needs --kind {' or '.join(SERVERS)}")
    if lorawan and given.keys() & {"port", "node", "join"}:
        fix = "its broker is --server HOST[:PORT]"
        raise InputError(f"--kind {given['kind']} takes no --port, --node or --join; {fix}")
    if "board" in given:
        steps = _write_boards(given, ids)
    elif len(ids) > 1 or given.keys() & {"tag", "bridge", "interval"}:
        names = ", ".join(boards.BOARDS)
        raise InputError(f"--tag, --interval, --bridge and several ids need --board: one of {names}")
    else:
        steps = _write_node(given, ids) if "join" in given else _write_gateway(given, ids)
    if not no_steps:
        click.echo("\n  ".join(["\nNext:", *steps]))


def _write_boards(given: dict[str, Any], ids: list[int]) -> list[str]:
    """This and the other two writers return what the user should do next."""
    if "join" not in given or given.keys() - {"board", "join", "node", "tag", "interval", "bridge"}:
        raise InputError("--board needs --join CONFIG, and takes only --node, --tag, --interval and --bridge")
    board, tags = boards.BOARDS[given["board"]], boards.parse_ids("--tag", given.get("tag", ()))
    gateway = load(given["join"])
    sketches = boards.plan_sketches(gateway, board, ids, tags, "bridge" in given, given.get("interval"))
    boards.write_folders(board, sketches, Path())
    for sketch in sketches:
        click.echo(f"Wrote {sketch.name}/: {sketch.job}.")
    if ids or tags:
        click.echo(f"A node's {boards.SETTINGS_FILE} holds the site's key, so keep these folders private.")
    return boards.upload_steps(board, sketches[0])


def _write_node(given: dict[str, Any], ids: list[int]) -> list[str]:
    if not ids or given.get("kind") == "text" or given.keys() - {"join", "node", "config", "port", "kind"}:
        raise InputError("--join needs --node ID, and takes only --config, --port and a modem's --kind")
    gateway, config = load(given["join"]), given.get("config", Path(f"node{ids[0]}.toml"))
    kind = given.get("kind") or next((radio.kind for radio in gateway.packet_radios), KINDS[0])
    radio = {"kind": kind, "port": given.get("port", USUAL_PORT), "node": ids[0]}
    name = _save(config, drafts.node_config(gateway, radio), radio)
    check, run = (f"lorafix {verb} --config {name}" for verb in ("check", "node"))
    return ["Copy it to the node, privately. There:", check, run]


def _write_gateway(given: dict[str, Any], ids: list[int]) -> list[str]:
    site, kind = _site(given.get("anchor", ()), given.get("anchors")), given.get("kind", KINDS[0])
    radio = {"kind": kind}
    if "server" in given:
        radio |= _address(given["server"])
        usually = radio.get("port") == 8883 or (kind == "things-stack" and radio.get("port") != 1883)
        radio["tls"] = given.get("tls", usually)
        radio |= {"username": given["username"], "password": ""} if "username" in given else {}
    elif kind not in SERVERS:
        radio["port"] = _choose_port(given.get("port"))
        radio |= {"node": ids[0] if ids else 1, "beacon": True} if kind in DEVICES else {}
    broker = _address(given.get("broker", "127.0.0.1"))
    text = drafts.gateway_config(given.get("site", "home"), broker, radio, site)
    name = _save(given.get("config", Path("config.toml")), text, radio)
    check, run, edit = (f"lorafix {verb} --config {name}" for verb in ("check", "run", "edit"))
    steps = [check, run]
    if kind not in SERVERS and len(site.anchors) < FEWEST_ANCHORS:
        steps = [run, f"{edit}    (place three anchors or more on the map)", check]
    if kind in DEVICES:
        steps.append(f"lorafix init --join {name} --node ID    (a config for each other node)")
        steps.append(
            f"lorafix init --join {name} --board heltec-v3 --node IDS    (or a folder for each board)"
        )
    return steps


def _save(config: Path, text: str, radio: dict[str, Any]) -> str:
    """Returns its name, as a shell needs it."""
    drafts.save_new(config, text)
    if radio["kind"] in SERVERS:
        click.echo(
            f"Wrote {config}: uplinks from {radio['kind']}, on {radio.get('host', 'the [mqtt] broker')}."
        )
    else:
        role = f"node {radio['node']}, kind {radio['kind']}," if "node" in radio else "text lines"
        click.echo(f"Wrote {config}: {role} on {radio['port']}.")
    if "username" in radio:
        click.echo("Put the password or API key into it, under [[radios]].")
    if radio.get("port") == UNCHOSEN_PORT:
        click.echo("Set its port to the radio's, from the list above.")
    return shlex.quote(str(config))


def _choose_port(given: str | None) -> str:
    """Among several adapters it does not guess, since another may be a Zigbee stick or a UPS."""
    ports = serial_ports()
    click.echo("Serial ports:" if ports else "No serial ports found.")
    for port in ports:
        click.echo(printable(f"  {port.path}  ({port.description})"))
    adapters = [port.path for port in ports if port.usb] or [USUAL_PORT]
    return given or (adapters[0] if len(adapters) == 1 else UNCHOSEN_PORT)


def _site(given: tuple[str, ...], file: Path | None) -> Site:
    site = read_anchors(file, warn) if file else Site()
    if given and (site.origin or site.has_floors):
        raise InputError(f"--anchor cannot add to {file}, which has degrees or floors; add a row there")
    nodes = dict(site.nodes)
    for text in given:
        node, _, place = (part.strip() for part in text.rpartition("="))
        try:
            x, y = map(float, place.split(","))
        except ValueError:
            x = y = math.nan
        if not (node and math.isfinite(x + y)):
            raise InputError(f"--anchor {text!r}: write ID=X,Y with decimal points, such as 2=12.5,0")
        known = nodes.get(node, SiteNode())
        if known.position not in (None, (x, y)):
            raise InputError(f"--anchor {text!r}: that id already has another position; keep one")
        nodes[node] = replace(known, position=(x, y))
    return replace(site, nodes=nodes)


def _address(text: str) -> dict[str, Any]:
    """Anything odd is passed on as the host, for the settings to refuse."""
    if parts := re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?", text):
        return {"host": parts[1] or parts[2], "port": parts[3] and int(parts[3])}
    return {"host": text}
