from tracecap.api.captioner import Captioner, load
from tracecap.errors import TracecapError
from tracecap.model.explanation import Caption, Word
from tracecap.store.regions import Regions

__version__: str
__all__ = ["Caption", "Captioner", "Regions", "TracecapError", "Word", "load"]
