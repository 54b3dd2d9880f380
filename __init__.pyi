from .api.archive.captioning import caption_folder
from .api.archive.search import Index, search
from .api.archive.sidecars import export_catalogue
from .api.captioner import Captioner, load
from .api.dataset import StoreDataset
from .api.exporting import export_run
from .api.narratives.locating import locate
from .api.narratives.transcribing import transcribe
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
    "Index",
    "Network",
    "Outputs",
    "Regions",
    "StoreDataset",
    "TracecapError",
    "Word",
    "build_supervision",
    "caption_folder",
    "evaluate",
    "export_catalogue",
    "export_run",
    "extract_features",
    "import_features",
    "load",
    "locate",
    "search",
    "train",
    "train_classifier",
    "transcribe",
]
