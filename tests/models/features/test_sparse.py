import numpy as np
import pytest
from scipy import sparse

from recsys.models.features.sparse import ItemMatrix


@pytest.mark.parametrize("min_large_size", [0, 1000])
@pytest.mark.parametrize("item_indices", [np.arange(50), np.array([3, 7, 40])])
def test_multiply_columns_matches_dense_product(item_indices, min_large_size):
    left, right = (sparse.random_array(shape, density=0.1, format="csr", rng=0) for shape in ((30, 10), (10, 50)))
    assert not np.diff(left.indptr).all()  # a user with no history
    product = ItemMatrix(right, min_large_size).multiply_columns(left, item_indices)
    np.testing.assert_allclose(product, (left @ right).toarray()[:, item_indices])
