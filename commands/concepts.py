"""The `propose-concepts` command."""

import click


@click.command()
def propose_concepts() -> None:
    """Propose a word list from your captions, to edit."""
    raise click.ClickException("This command is not built yet.")
