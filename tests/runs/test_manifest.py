import pytest

from recsys import UserError
from recsys.runs.manifest import FORMAT_VERSION, MANIFEST_FILE, read_manifest


@pytest.mark.parametrize("content", ["{", "[]", '{"format_version": 1}'])
def test_read_manifest_suggests_retraining_when_damaged(tmp_path, content):
    (tmp_path / MANIFEST_FILE).write_text(content)
    with pytest.raises(UserError, match="damaged") as error:
        read_manifest(tmp_path)
    assert error.value.remedy.action == "retrain"


def test_read_manifest_suggests_upgrade_when_format_is_newer(tmp_path):
    (tmp_path / MANIFEST_FILE).write_text(f'{{"format_version": {FORMAT_VERSION + 1}}}')
    with pytest.raises(UserError, match="Upgrade"):
        read_manifest(tmp_path)
