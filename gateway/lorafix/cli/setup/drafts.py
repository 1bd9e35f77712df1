"""The text of a new config, and saving it."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from firmware_protocol import KEY_BYTES
from lorafix.config import Settings
from lorafix.config.loading import parse
from lorafix.config.radios import beacon_id
from lorafix.errors import InputError
from lorafix.limits import FEWEST_ANCHORS
from lorafix.site.model import Site

HEADING = """\
# lorafix {}. This file may hold a key or a password, so keep it private.
# config.example.toml explains every setting.
"""
ANCHOR_ADVICE = """\
# Anchors are nodes whose position you know. It takes three that are not in a line, and four at the corners of
# the site are better. Place them on the map with `lorafix edit`, or add a table like this one for each, with
# metres from any corner you like in place of x and y.
#[[nodes]]
#id = 1
#position = [x, y]
"""
GATEWAY_ADVICE = """\
# Gateways are anchors at the locations that the server gives. To give or correct one, add a table like this.
#[[nodes]]
#id = "its EUI"
#latitude = 51.2194
#longitude = 4.4025
"""
SERVER_ADVICE = {
    "chirpstack": """\
# If ChirpStack publishes to another broker than the one above:
#host = "chirpstack.example.org"
#username = ""
#password = ""
#tls = true
""",
    "things-stack": """\
# Unless its uplinks are bridged to the broker above, fill these in from the application's MQTT integration:
#host = "eu1.cloud.thethings.network"
#tls = true
#username = "my-application@ttn"
#password = "an API key that may read the application's traffic"
""",
}

Values = Mapping[str, object]  # of one table; None leaves a key out


def _table(header: str, values: Values) -> str:
    return f"{header}\n" + tomlkit.dumps({key: value for key, value in values.items() if value is not None})


def _air_tables(settings: Settings) -> list[str]:
    """Written out, so that a site keeps one channel even if its radios run different versions."""
    return [
        "# The same on every radio of the site. Beacons keep to the EU868 rules.\n"
        + _table("[air]", settings.air.model_dump()),
        _table("[beacon]", settings.beacon.model_dump()),
    ]


def gateway_config(site_id: str, broker: Values, radio: Values, site: Site) -> str:
    """The example of an anchor is in a form that cannot be taken for a position."""
    kind, radios = str(radio["kind"]), _table("[[radios]]", radio)
    parts = [HEADING.format("gateway"), _table("[site]", {"id": site_id})]
    parts.append(_table("[mqtt]", broker) + '#username = ""\n#password = ""\n')
    if kind in SERVER_ADVICE:
        parts.append(radios if "host" in radio else radios + SERVER_ADVICE[kind])
        return "\n".join([*parts, *_site_tables(site), GATEWAY_ADVICE])
    parts.append(_table("[network]", {"key": secrets.token_hex(KEY_BYTES)}))
    if kind != "text":
        parts += _air_tables(Settings.model_construct())
    advice = [ANCHOR_ADVICE] if len(site.anchors) < FEWEST_ANCHORS else []
    return "\n".join([*parts, radios, *_site_tables(site), *advice])


def _site_tables(site: Site) -> list[str]:
    """Anchors that were given in degrees are written in degrees."""
    floors = site.floors if site.has_floors else ()
    tables = [_table("[[floors]]", {"id": floor.id, "elevation": floor.elevation}) for floor in floors]
    for name, node in site.nodes.items():
        place: dict[str, object] = {"position": node.position and list(node.position)}
        if node.position and site.origin:
            latitude, longitude = site.origin.to_degrees(node.position).round(7).tolist()
            place = {"latitude": latitude, "longitude": longitude}
        floor = None if node.floor is None else site.floors[node.floor].id
        node_id = beacon_id(name) or name
        tables.append(_table("[[nodes]]", {"id": node_id, **place, "floor": floor, "height": node.height}))
    return tables


def site_key(gateway: Settings) -> bytes:
    if (key := gateway.network.key_bytes) is None:
        raise InputError("the gateway's config has no [network] key to share; `lorafix init` makes one")
    return key


def node_config(gateway: Settings, radio: Values) -> str:
    """It shares the gateway's key and channel, but not the broker's password."""
    node, key = radio["node"], _table("[network]", {"key": site_key(gateway).hex()})
    if any(getattr(own, "node", None) == str(node) for own in gateway.radios):
        raise InputError(f"{node} is the id of the gateway's own radio; give --node another")
    return "\n".join(
        [HEADING.format(f"node {node}"), key, *_air_tables(gateway), _table("[[radios]]", radio)]
    )


def save_new(path: Path, text: str) -> None:
    """Write a valid config that only its owner can read. An existing file, or a link, is never touched."""
    parse(text, Path(f"{path} (not written)"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        if os.path.lexists(path):
            fix = "edit it, or give another --config"
            raise InputError(f"{path} exists and is never overwritten; {fix}") from None
        raise InputError(f"cannot write {path} ({error.strerror}); give another --config") from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
            if os.geteuid() == 0:  # under sudo, it is the folder's owner who must read it
                folder = path.parent.stat()
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
    except OSError as error:
        path.unlink()
        raise InputError(f"cannot write {path} ({error.strerror}); check the disk") from None
