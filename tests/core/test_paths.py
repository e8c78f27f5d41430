import pytest

from recsys import UserError
from recsys.core.paths import validate_run_name


@pytest.mark.parametrize("name", ["aux", "CON", "nul.old", "Com1", "lpt9 .a.b", "com²", "x" * 256, "é" * 128])
def test_validate_run_name_rejects_reserved_and_long_names(name):
    with pytest.raises(UserError, match=r"Windows reserves|255 bytes"):
        validate_run_name(name)


@pytest.mark.parametrize("name", ["auxiliary", "con-2", "com10", "my.aux", "x" * 255])
def test_validate_run_name_accepts_similar_names(name):
    validate_run_name(name)
