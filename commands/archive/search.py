import click


@click.command()
def search() -> None:
    raise NotImplementedError
