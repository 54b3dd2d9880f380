"""What `evaluate` can be asked, with its defaults. A field is the flag of the same name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError, nearest
from tracecap.files.digests import digest_of
from tracecap.pipeline.readers.annotations.options import ReadingOptions

CHECKPOINTS = ("best", "last", "likelihood")
PHOTOGRAPHS_ONLY = ("model", "images", "references", "save")
SPLIT_ONLY = ("tau", "reverse", "checkpoint", "html")


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest(ReadingOptions):
    run: Path | None = None
    model: str | None = None
    images: tuple[Path, ...] = ()
    references: Path | None = None
    store: Path | None = None
    split: str = "val"
    tau: float | None = None
    reverse: bool = False
    checkpoint: str | None = None
    instances: tuple[Path, ...] = ()
    decode: dict[str, Any] = field(default_factory=dict)
    """Those of `--set`. `beam` is short for `decode.beam`."""
    meteor: bool = True
    spice: Path | None = None
    html: Path | None = None
    save: Path | None = None

    def __post_init__(self) -> None:
        short = {key if "." in key else f"decode.{key}": v for key, v in self.decode.items()}
        object.__setattr__(self, "decode", short)
        if self.run is not None and self.model is not None:
            raise TracecapError("Give --run or --model, and not both.")
        if self.checkpoint and self.checkpoint not in CHECKPOINTS:
            hint = nearest(self.checkpoint, CHECKPOINTS)
            raise TracecapError(f"There is no checkpoint '{self.checkpoint}'. {hint}")
        if self.of_photographs:
            why = "is for a run on a split of its store, and not for photographs"
            self._refuse(why, *SPLIT_ONLY)
        else:
            why = "goes with --images. A run keeps its captions in its `evaluations` folder"
            self._refuse(why, "save")
        if self.images:
            why = "stands in for --images and --references, so it does not go with --images"
            self._refuse(why, "store", "split")

    @property
    def of_photographs(self) -> bool:
        """Whether photographs are captioned afresh, and not a split from its stored features."""
        return self.model is not None or bool(self.images) or self.references is not None

    @property
    def folder(self) -> Path:
        """That of the run whose split is evaluated."""
        return self.run or Path("run")

    def results_folder(self, other_store: Path | None = None) -> Path:
        """Each way of evaluating a run has its own."""
        parts = [self.split.replace("/", "_")]
        parts += [f"of-{digest_of(ascii(other_store.resolve()))[:8]}"] if other_store else []
        parts += [f"tau{self.tau:g}"] if self.tau is not None else []
        parts += ["reversed"] if self.reverse else []
        parts += [f"{key.removeprefix('decode.')}{v}" for key, v in sorted(self.decode.items())]
        parts += [self.checkpoint] if self.checkpoint else []
        parts += ["instances"] if self.instances else []
        return self.folder / "evaluations" / "-".join(parts)

    def _refuse(self, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(EvaluateRequest, name):
                raise TracecapError(f"--{name} {why}.")
