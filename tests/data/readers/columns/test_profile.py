import numpy as np
import pandas as pd

from recsys.data.readers.columns.profile import Column


def test_determines_is_false_for_independent_columns():
    series = list(map(pd.Series, np.random.default_rng(0).integers(3, size=(2, 5000))))
    first, second = (Column("", column) for column in series)
    assert not first.determines(second)
    assert first.determines(Column("", series[0] % 2))
