"""Starting worker processes from someone else's program, and leaving that program as it was."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec


@contextmanager
def sparing_the_script() -> Iterator[None]:
    """Workers started within do not run the caller's script again, so it needs no main guard.

    multiprocessing runs it in every new process, unless its module's spec is named `__main__`.
    Dask also sets the workers' variables in this process, and OMP_NUM_THREADS=1 would hold a later
    `train` to one core.
    """
    main, environment = sys.modules["__main__"], dict(os.environ)
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
