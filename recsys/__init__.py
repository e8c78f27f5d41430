"""ReviewLens: `train` or `load` a run, then predict, recommend, explain and evaluate."""

from typing import TYPE_CHECKING, Any

from recsys.core.errors import UserError
from recsys.core.imports import import_without_gc

if TYPE_CHECKING:
    from recsys.api import Run, load, train

__version__ = "0.1.0"
__all__ = ["Run", "UserError", "load", "train"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `recsys --help` must not wait for it.
    if name not in __all__:
        raise AttributeError(f"module 'recsys' has no attribute {name!r}")
    return getattr(import_without_gc("recsys.api"), name)
