"""What each stage can be asked, with its defaults. A field is the flag of the same name."""

from dataclasses import dataclass
from pathlib import Path

from tracecap.errors import TracecapError, nearest
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.extractors.settings import DetectorSettings
from tracecap.pipeline.readers.annotations.options import Annotations
from tracecap.store.tau import milliseconds

SOURCES = ("trace", "gradcam", "locate")


@dataclass(frozen=True, kw_only=True)
class StageRequest(Workers):
    store: Path = Path("store")
    max_bad: float = 0.05
    """The share of records or images that may be skipped."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.max_bad <= 1:
            raise TracecapError(f"max_bad is a share from 0 to 1, not {self.max_bad}.")


@dataclass(frozen=True, kw_only=True)
class ExtractRequest(StageRequest, DetectorSettings):
    images: tuple[Path, ...] = ()
    max_bad: float = 0.5

    def __post_init__(self) -> None:
        StageRequest.__post_init__(self)
        DetectorSettings.__post_init__(self)

    @property
    def settings(self) -> DetectorSettings:
        """The part that a store and a run record."""
        names = DetectorSettings.__dataclass_fields__
        return DetectorSettings(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class ImportRequest(StageRequest):
    paths: tuple[Path, ...] = ()
    boxes: Path | None = None
    images: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.paths:
            raise TracecapError("`paths` is empty. Name the features' files or folders.")


@dataclass(frozen=True, kw_only=True)
class SupervisionRequest(StageRequest, Annotations):
    tau: float = 0.4
    source: str | None = None
    """Of the targets. None: gradcam for a classifier's features without traces, or else trace.
    Without `annotations`, it stays gradcam if those were built last. locate is trace, with a trace
    predicted for each caption that has none, and it stays until another source is named."""
    features: str | None = None
    encoder: str | None = None
    """locate only, as is `dino`: a hub id or a folder. None: as before, or the published one."""
    dino: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        milliseconds(self.tau)
        if self.source and self.source not in SOURCES:
            hint = nearest(self.source, SOURCES)
            raise TracecapError(f"There is no source '{self.source}'. {hint}")


@dataclass(frozen=True, kw_only=True)
class ClassifierRequest(StageRequest, Annotations):
    """The defaults are the attention-penalty paper's (§4.2)."""

    images: tuple[Path, ...] = ()
    weights: str = "timm/resnet101.a1_in1k"
    """Where training starts: a timm name, a hub id, a folder, a file, or another store."""
    concepts: Path | None = None
    """A word list. None: that of `weights` if they are a classifier's, or else COCO's."""
    head_only: bool = False
    epochs: int = 50
    batch_size: int = 32
    half: bool = DetectorSettings.half
    """Fine-tune and extract in half precision. It has no effect without a GPU."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.epochs, self.batch_size) < 1:
            raise TracecapError(
                f"epochs ({self.epochs}) and batch_size ({self.batch_size}) must be 1 or more."
            )
