from tracecap.api.captioner import Captioner, load
from tracecap.api.collection import caption_folder
from tracecap.errors import TracecapError
from tracecap.model.caption import Caption, Word
from tracecap.store.regions import Regions

__version__: str
__all__ = ["Caption", "Captioner", "Regions", "TracecapError", "Word", "caption_folder", "load"]
