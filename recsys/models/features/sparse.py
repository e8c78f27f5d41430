"""Sparse matrices over items, and products with a subset of their columns."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from recsys.data.dataset import Dataset

MIN_DENSE_FILL = 0.01  # above this fraction of non-zeros, a dense product is faster
MAX_DENSE_SIZE = 20_000_000
MIN_LARGE_CATALOGUE_SIZE = 10_000


def downcast_indices(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return `matrix` with 32-bit indices, which scipy does not select by itself."""
    return sparse.csr_array((matrix.data, *sparse.safely_cast_index_arrays(matrix)), matrix.shape)


def build_interaction_matrix(data: Dataset, dtype: type) -> sparse.csr_array:
    """Return a (user_count, item_count) matrix with a one for each training review."""
    coordinates = data.user_indices[data.train_indices], data.item_indices[data.train_indices]
    shape = len(data.user_ids), len(data.item_ids)
    return sparse.csr_array((np.ones(len(data.train_indices), dtype), coordinates), shape)


def build_item_review_matrix(data: Dataset) -> sparse.csr_array:
    """Return the (item_count, review_count) indicator matrix. Multiplying by it sums review rows by item."""
    review_count = len(data.item_indices)
    coordinates = data.item_indices, np.arange(review_count)
    return downcast_indices(sparse.csr_array((np.ones(review_count, "f4"), coordinates)))


def multiply_columns(
    left: sparse.csr_array, right: sparse.csr_array | np.ndarray, column_indices: np.ndarray
) -> np.ndarray:
    """Return `(left @ right)[:, column_indices]` as a dense array. The indices are sorted and distinct."""
    product = downcast_indices(left) @ right
    if len(column_indices) != product.shape[1]:
        product = product[:, column_indices]
    return product if isinstance(product, np.ndarray) else product.toarray()


class ItemMatrix:
    """A matrix with one column for each item. A product with a few columns costs the same in any catalogue.

    Args:
        min_large_size: From this number of items, the matrix stays sparse and is sliced before a product.
    """

    def __init__(self, matrix: sparse.csr_array, min_large_size: int = MIN_LARGE_CATALOGUE_SIZE) -> None:
        size = np.prod(matrix.shape)
        self.is_large = matrix.shape[1] >= min_large_size
        is_dense = not self.is_large and size < MAX_DENSE_SIZE and matrix.nnz > MIN_DENSE_FILL * size
        self.matrix = matrix.toarray() if is_dense else downcast_indices(matrix)

    @cached_property
    def _csc_matrix(self) -> sparse.csc_array:
        return sparse.csc_array(self.matrix)

    def multiply_columns(self, left: sparse.csr_array, item_indices: np.ndarray) -> np.ndarray:
        """Return `left @ matrix[:, item_indices]`, shape (B, N), for sorted and distinct `item_indices` (N,)."""
        if not self.is_large:
            return multiply_columns(left, self.matrix, item_indices)
        if len(item_indices) < self.matrix.shape[1]:
            return (downcast_indices(left) @ self._csc_matrix[:, item_indices]).toarray()
        # Long rows are summed faster directly into a dense row.
        rows = [left.data[start:end] @ self.matrix[left.indices[start:end]] for start, end in pairwise(left.indptr)]
        return np.stack(rows)
