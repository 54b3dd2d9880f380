"""An experiment, as a recipe describes it: the rows of one table."""

from typing import Annotated, Any

import msgspec

from tracecap.errors import nearest
from tracecap.evaluation.measures.measure import MEASURES
from tracecap.evaluation.metrics.standard import METRICS

Some = msgspec.Meta(min_length=1)


class Row(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    run: str
    """The run's folder, less `-seedN`. Rows may share one."""
    preset: str | None = None
    """If not the recipe's own."""
    set: dict[str, Any] = {}
    evaluate: dict[str, Any] = {}
    """Flags of `evaluate`."""
    paper: dict[str, float] = {}
    """Published figures, shown in columns of their own."""
    against: str | None = None
    """The name of another row, for a paired comparison."""


class Experiment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    table: str
    """The Markdown file to write."""
    columns: Annotated[list[str], Some]
    rows: Annotated[list[Row], Some]
    seeds: Annotated[list[int], Some] = msgspec.field(default_factory=lambda: [0])
    note: str = ""
    headline: str = "CIDEr-D"
    """The score that is shown by seed, and by which rows are compared."""

    def __post_init__(self) -> None:
        names = [row.name for row in self.rows]
        settings: dict[str, dict[str, Any]] = {}
        for row in self.rows:
            if names.count(row.name) > 1:
                raise ValueError(f"two rows are named '{row.name}'")
            if row.against not in (None, *names):
                raise ValueError(f"'{row.name}' is set against '{row.against}', which is no row")
            if settings.setdefault(row.run, row.set) != row.set and row.set:
                raise ValueError(
                    f"'{row.name}' shares the run {row.run} but not its `set`. To decode it "
                    "differently, put the `set` under `evaluate`"
                )
        published = (name for row in self.rows for name in row.paper)
        for name in [*self.columns, *published, self.headline]:
            if name not in (*METRICS, *MEASURES):
                hint = nearest(name, (*METRICS, *MEASURES))
                raise ValueError(f"'{name}' is not a score. {hint}".rstrip("."))
        if self.headline.startswith(("BLEU", "METEOR")) and any(row.against for row in self.rows):
            raise ValueError(f"{self.headline} is pooled over all captions, so it has no interval")
