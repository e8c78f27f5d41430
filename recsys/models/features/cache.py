"""Feature tables that depend on a run's reviews only. A large run stores them with the model, to load quickly."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import save_file
from scipy import sparse

from recsys.core.io import read_arrays
from recsys.text.corpus import Corpus

Tables = dict[str, Any]  # arrays and CSR matrices, by name

# Below both, building the tables takes about half a second.
MIN_LARGE_REVIEW_COUNT = 100_000
MIN_LARGE_WORD_COUNT = 4_000_000
_CSR_ATTRIBUTES = ("data", "indices", "indptr", "shape")


def is_large_corpus(review_count: int, word_count: int) -> bool:
    return review_count >= MIN_LARGE_REVIEW_COUNT or word_count >= MIN_LARGE_WORD_COUNT


def _serialize_tables(tables: Tables) -> dict[str, np.ndarray]:
    arrays: dict[str, Any] = {}
    for name, table in tables.items():
        if sparse.issparse(table):
            arrays |= {f"{name}.{attribute}": getattr(table, attribute) for attribute in _CSR_ATTRIBUTES}
        else:
            arrays[name] = table
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def _deserialize_tables(arrays: dict[str, np.ndarray]) -> Tables:
    tables: Tables = {name: array for name, array in arrays.items() if "." not in name}
    for name in [name.removesuffix(".shape") for name in arrays if name.endswith(".shape")]:
        values, indices, indptr, shape = (arrays[f"{name}.{attribute}"] for attribute in _CSR_ATTRIBUTES)
        tables[name] = sparse.csr_array((values, indices, indptr), tuple(shape.tolist()))
        tables[name].check_format()  # scipy's products do not check the indices
    return tables


def _get_path(directory: Path, name: str) -> Path:
    return directory / f"derived-{name}.safetensors"


class FeatureCache:
    """Tables by name. The layout under a name must never change: existing runs have files under it.

    Attributes:
        is_persistent: Whether `save` writes the tables.
        directory: The checkpoint of a loaded model, whose files are read instead of building the tables.
    """

    def __init__(self, *, is_persistent: bool) -> None:
        self.is_persistent = is_persistent
        self.directory: Path | None = None
        self._tables: dict[str, Tables] = {}

    @classmethod
    def for_corpus(cls, corpus: Corpus) -> Self:
        return cls(is_persistent=is_large_corpus(len(corpus.texts), len(corpus.word_ids)))

    def get_tables(self, name: str, build_tables: Callable[[], Tables]) -> Tables:
        if self.directory and (path := _get_path(self.directory, name)).exists():
            return _deserialize_tables(read_arrays(path))
        if name not in self._tables:
            self._tables[name] = build_tables()
        return self._tables[name]

    def save(self, directory: Path) -> None:
        if self.is_persistent:
            for name, tables in self._tables.items():
                save_file(_serialize_tables(tables), _get_path(directory, name))
