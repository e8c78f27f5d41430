import numpy as np
import pytest

from recsys.data.preparation import validate_scale
from tests.data.helpers import catch_error


@pytest.mark.parametrize("scale", [(5, 1), (1, np.inf), (1, 3, 5), (1, 3), (3, 5)])
def test_validate_scale_rejects_scale_that_does_not_enclose_ratings(scale):
    assert catch_error(validate_scale, scale, 2, 4).remedy.option == "scale"
