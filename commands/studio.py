"""The command that serves the studio."""

from __future__ import annotations

import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tracecap
from tracecap.commands import options
from tracecap.commands.options import PATH
from tracecap.errors import TracecapError

if TYPE_CHECKING:
    from fastapi import APIRouter
    from starlette.types import ASGIApp

    from tracecap.studio.loading import Model


@click.command()
@options.run_or_model
@click.option("--store", type=PATH, help="A store to browse.  [default: the run's]")
@click.option("--catalogue", type=PATH, help="A file from `caption --output`, to review.")
@click.option("--index", type=PATH, help="For searching the catalogue, as in `search`.")
@click.option("--encoder", metavar="NAME|FOLDER", help="For searching it too, as in `search`.")
@click.option("--record", type=PATH, help="A folder of photographs, to record narratives of.")
@click.option("--narratives", type=PATH, default="narratives.jsonl", help="Where --record saves.")
@click.option("--open", "browse", is_flag=True, help="Open the page in a browser.")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", help="Any other address lets other machines in.")
@click.option("--weights", help="The detector's weights, if they have moved or cannot be fetched.")
@options.decode
@options.config
def studio(store: Path | None, browse: bool, port: int, host: str, **flags: Any) -> None:
    """Draw on a photograph in a browser, review a catalogue, or record narratives."""
    from tracecap.studio.guards import is_loopback
    from tracecap.studio.loading import NoModel
    from tracecap.studio.server import address_of, listen, serve

    # First, so that a busy port is reported before a run takes its seconds to load.
    with listen(host, port) as listener:
        job = {
            name: flags.pop(name)
            for name in ("catalogue", "record", "narratives", "index", "encoder")
        }
        model = NoModel() if job["record"] and not options.typed("catalogue") else _model(**flags)
        app = _app(model, store, host, _job(model, **job))
        if not is_loopback(listener.getsockname()[0]):
            click.echo(
                f"There is no password: whoever can reach {host} can use the studio, and see the "
                "photographs and narratives. They can change a catalogue and add recordings too.",
                err=True,
            )
        click.echo(f"The studio is at {address_of(listener)}  (Ctrl-C stops it)")
        model.start()
        if browse:  # some browsers' commands last as long as their window
            threading.Thread(target=_browse, args=[address_of(listener)], daemon=True).start()
        serve(app, listener)


def _model(
    run: Path | None, model: str | None, weights: str | None, changes: dict[str, str]
) -> Model:
    from tracecap.studio.loading import Loading, Model
    from tracecap.vlm.published import model_files

    run, model = options.choose_model(run, model)
    keywords = options.for_loading(run, weights, changes)

    def load() -> tracecap.Captioner:
        return tracecap.load(run, model=model, **keywords)

    return Model(load()) if run else Loading(model_files(model), load)


def _job(
    model: Model, catalogue: Path | None, record: Path | None, narratives: Path, **search: Any
) -> APIRouter | None:
    """A flag wins over the settings."""
    if catalogue and record and options.typed("catalogue") == options.typed("record"):
        raise click.UsageError("Give --catalogue or --record, and not both.")
    if record and not options.typed("catalogue"):
        from tracecap.studio.recording import routes as recording

        return recording.routes(record, narratives)
    if catalogue:
        from tracecap.studio.review import routes as review

        return review.routes(model, catalogue, **search)
    return None


def _app(model: Model, store: Path | None, host: str, job: APIRouter | None) -> ASGIApp:
    from tracecap.store.reader import Store
    from tracecap.studio.app import create_app

    folder = store or (model.run.store if model.run and not model.run.exported else None)
    try:
        return create_app(model, Store(folder) if folder else None, host, job)
    except TracecapError as error:
        # A project's settings name its store before it is built, and a model can do without.
        if store and (model.run or options.typed("store")):
            raise
        if model.run and not model.reads_photographs:
            raise TracecapError(
                f"{model.run.folder} was trained on imported features, so it can caption only "
                f"the images of a store. {error}"
            ) from None
        click.echo(f"Going on without the store. {error}", err=True)
        return create_app(model, None, host, job)


def _browse(address: str) -> None:
    if not webbrowser.open(address):
        click.echo(f"No browser could be started. Open {address} in one yourself.", err=True)
