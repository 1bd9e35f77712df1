"""`lorafix edit`."""

import http.client
import socket
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from lorafix.config import load
from lorafix.errors import InputError
from lorafix.outputs.web.passes import LIFETIMES_S, PASS_HEADER, Passes, key_path
from lorafix.system.storage import state_directory

TIMEOUT_S = 10


@click.command()
@click.option("--config", required=True, type=click.Path(path_type=Path), help="The running daemon's config.")
def command(config: Path) -> None:
    """Print a short-lived link that opens the map for editing."""
    settings = load(config, check_site=False)
    if not (settings.web.enabled and settings.solver.enabled):
        raise InputError(f"{config}: this gateway serves no page; enable [web] and [solver], and restart it")
    path = key_path(state_directory(), settings.site.id)
    start = f"start it with `lorafix run --config {config}` or `sudo systemctl start lorafix`"
    try:
        passes = Passes.load(path)
    except PermissionError:
        raise InputError(f"{path}: only the daemon's user may edit; run this as that user") from None
    except (OSError, ValueError):
        raise InputError(
            f"no daemon of site {settings.site.id!r} serves a page with its state in {path.parent}; {start}, "
            "and run this as the same user"
        ) from None
    if not _is_accepted(passes):
        raise InputError(f"the daemon does not answer on port {passes.port}; {start}")
    click.echo(passes.link())
    note, minutes = partial(click.echo, err=True), LIFETIMES_S["ticket"] // 60
    note(f"\nOpen this within {minutes} minutes. Until then, whoever has it can edit the site.")
    machine = socket.gethostname().partition(".")[0]
    if passes.host != passes.local_host:
        note(f"From another machine: {passes.link(f'{machine}.local')}")
    elif settings.web.loopback:
        tunnel = f"ssh -L {passes.port}:localhost:{passes.port} USER@{machine}.local"
        note(f"From another machine, first run this there: {tunnel}")


def _is_accepted(passes: Passes) -> bool:
    """A daemon that was killed leaves its key behind."""
    try:
        with closing(http.client.HTTPConnection(passes.local_host, passes.port, TIMEOUT_S)) as connection:
            connection.request("POST", "/api/edit/session", headers={PASS_HEADER: passes.issue("ticket")})
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
