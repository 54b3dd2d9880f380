def transcribe() -> None:
    raise NotImplementedError
