import click


@click.command()
def locate() -> None:
    raise NotImplementedError
