def locate() -> None:
    raise NotImplementedError
