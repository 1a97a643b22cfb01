"""Cell-type trees from chromatin data, and replication-timing states from tracks."""

import lazy_loader

from epiarbor import _core
from epiarbor.runtime import forking

__version__ = _core.VERSION
# The public names are listed in __init__.pyi, and imported on first use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = _load(name)
    return globals().setdefault(name, found if isinstance(found, type) else forking.checked(found))
