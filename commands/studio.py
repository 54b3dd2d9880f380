"""The `studio` command."""

import click


@click.command()
def studio() -> None:
    """Draw on a photograph in your browser, and read the caption."""
    raise click.ClickException("This command is not built yet.")
