"""Importing large libraries with the garbage collector paused."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def import_without_gc(name: str) -> ModuleType:
    """Import module `name`. The collector would traverse a large library's objects repeatedly, and free none."""
    if name in sys.modules or not gc.isenabled():
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        if not gc.get_freeze_count():  # objects that the application has frozen must stay frozen
            gc.freeze()
            gc.unfreeze()  # together, these move the new objects to the oldest generation without a traversal
        gc.enable()
