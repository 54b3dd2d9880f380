def export_catalogue() -> None:
    raise NotImplementedError
