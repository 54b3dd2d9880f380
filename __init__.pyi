from tracecap.api.captioner import Captioner, load
from tracecap.api.collection import caption_folder
from tracecap.api.dataset import StoreDataset
from tracecap.api.runs import evaluate, train
from tracecap.api.stages import (
    build_supervision,
    extract_features,
    import_features,
    train_classifier,
)
from tracecap.errors import TracecapError
from tracecap.model.caption import Caption, Word
from tracecap.store.regions import Regions

__version__: str
__all__ = [
    "Caption",
    "Captioner",
    "Regions",
    "StoreDataset",
    "TracecapError",
    "Word",
    "build_supervision",
    "caption_folder",
    "evaluate",
    "extract_features",
    "import_features",
    "load",
    "train",
    "train_classifier",
]
