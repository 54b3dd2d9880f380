"""The `train-classifier` command."""

import click


@click.command()
def train_classifier() -> None:
    """Fine-tune the classifier behind grid features and Grad-CAM."""
    raise click.ClickException("This command is not built yet.")
