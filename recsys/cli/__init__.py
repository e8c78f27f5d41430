"""The `recsys` command."""

from recsys.cli.entry_point import main

__all__ = ["main"]
