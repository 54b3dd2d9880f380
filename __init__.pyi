from .api.captioner import Captioner, load
from .api.collection import caption_folder
from .api.dataset import StoreDataset
from .api.exporting import export_run
from .api.stages import (
    build_supervision,
    evaluate,
    extract_features,
    import_features,
    train,
    train_classifier,
)
from .errors import TracecapError
from .model.caption import Caption, Word
from .model.data.batch import Outputs
from .model.families.family import Family
from .model.networks.network import Network
from .store.regions import Regions

__version__: str
__all__ = [
    "Caption",
    "Captioner",
    "Family",
    "Network",
    "Outputs",
    "Regions",
    "StoreDataset",
    "TracecapError",
    "Word",
    "build_supervision",
    "caption_folder",
    "evaluate",
    "export_run",
    "extract_features",
    "import_features",
    "load",
    "train",
    "train_classifier",
]
