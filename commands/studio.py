"""The command that serves the studio."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.errors import TracecapError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from tracecap import Captioner


@click.command()
@options.run
@click.option("--store", type=PATH, help="A store to browse.  [default: the run's]")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", help="Any other address lets other machines in.")
@click.option("--weights", help="The detector's weights, if they have moved since training.")
@options.decode
@options.config
def studio(run: Path, store: Path | None, port: int, host: str, **flags: Any) -> None:
    """Draw on a photograph in a browser, and read a caption."""
    from tracecap.studio.guards import is_loopback
    from tracecap.studio.server import address_of, listen, serve

    # First, so that a busy port is reported before the model takes its seconds to load.
    with listen(host, port) as listener:
        from tracecap import load

        app = _app(load(run, weights=flags["weights"], decode=flags["changes"]), store, host)
        if not is_loopback(listener.getsockname()[0]):
            click.echo(
                f"There is no password: whoever can reach {host} can use the studio, and see the "
                "store's photographs and narratives.",
                err=True,
            )
        click.echo(f"The studio is at {address_of(listener)}  (Ctrl-C stops it)")
        serve(app, listener)


def _app(captioner: Captioner, store: Path | None, host: str) -> ASGIApp:
    from tracecap.store.reader import Store
    from tracecap.studio.app import create_app

    try:
        return create_app(captioner, Store(store or captioner.run.store), host)
    except TracecapError as error:
        if store:
            raise
        if not captioner.reads_photographs:
            raise TracecapError(
                f"{captioner.run.folder} was trained on imported features, so it can caption only "
                f"the images of a store. {error}"
            ) from None
        click.echo(f"Going on without the run's store. {error}", err=True)
        return create_app(captioner, None, host)
