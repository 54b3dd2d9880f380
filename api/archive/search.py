class Index:
    pass


def search() -> None:
    raise NotImplementedError
