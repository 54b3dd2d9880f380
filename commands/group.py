"""The group of commands, and how their failures reach the user."""

import io
import logging
import signal
import sys
from typing import Any

import click

from tracecap import __version__
from tracecap.commands import concepts, projects, recipes, scores, stages, stores, studio
from tracecap.commands.archive import captions, search, sidecars
from tracecap.commands.narratives import locate, transcribe
from tracecap.errors import Stopped, TracecapError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """What a Latin-1 terminal cannot show, such as τ, is printed as an escape."""
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        """One message and no traceback, for all that a user can mend."""
        try:
            return super().invoke(ctx)
        except Stopped as stop:
            click.echo(stop, err=True)
            ctx.exit(128 + stop.signal)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept: the same command goes on.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except TracecapError as error:
            raise click.ClickException(str(error)) from None
        except UnicodeEncodeError as error:
            mend = "Rename it" if error.encoding == "utf-8" else "Set PYTHONUTF8=1"
            cause = f"{error.object!a} is not valid {error.encoding.upper()}"
            raise click.ClickException(f"{cause}. {mend}.") from None
        except MemoryError:
            raise click.ClickException("Out of memory. Close other programs.") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from None


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__)
@click.option("--config", metavar="FILE", help="Settings, over those of ./tracecap.yaml.")
def tracecap(config: str | None) -> None:
    """Controllable, grounded image captioning.

    Settings come from flags, then from --config FILE, then from ./tracecap.yaml.
    """
    logger = logging.getLogger("tracecap")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)


for command in (
    captions.caption,
    search.search,
    studio.studio,
    sidecars.export,
    transcribe.transcribe,
    locate.locate,
    projects.init,
    concepts.propose_concepts,
    stages.train_classifier,
    stages.extract_features,
    stages.import_features,
    stages.build_supervision,
    stages.train,
    scores.evaluate,
    stages.export_run,
    scores.score,
    scores.compare,
    stores.inspect,
    stores.status,
    stores.verify,
    stores.prune,
    recipes.run,
    projects.demo,
):
    tracecap.add_command(command)
