"""What a user can say about files of captions, where the files themselves do not."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    encoding: str | None = None
    """A codec's name, such as cp1250. None: detected."""
    image_column: str | None = None
    """A column's header or a record's key, or a column's number from 1. None: found by name."""
    caption_column: tuple[str, ...] = ()
    """Likewise. Each gives the image one more caption."""


@dataclass(frozen=True, kw_only=True)
class Annotations(ReadingOptions):
    annotations: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each split's files or globs. The store's other splits keep theirs."""
