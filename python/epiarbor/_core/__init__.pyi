from contextvars import ContextVar
from pathlib import Path

from . import bbi as bbi
from . import bits as bits
from . import changes as changes
from . import counting as counting
from . import depth as depth
from . import hmm as hmm
from . import intervals as intervals
from . import likelihood as likelihood
from . import motifs as motifs
from . import overlaps as overlaps
from . import search as search
from . import sequence as sequence
from . import text as text
from . import tree as tree
from . import zones as zones

VERSION: str
THREAD_LIMIT: ContextVar[int]

def cpu_levels() -> list[str]: ...
def set_cpu_level(name: str) -> None: ...
def exchange(first: Path, second: Path) -> bool: ...
def give_back_memory() -> None: ...
def thread_count() -> int: ...
