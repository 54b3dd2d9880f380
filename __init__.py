"""Controllable, grounded image captioning. The names in `__init__.pyi` are the public interface.

Each is imported on first use: torch takes seconds, and neither `--help` nor most workers need it.
"""

import lazy_loader as _lazy

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
