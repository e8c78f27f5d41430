import pytest

from recsys.data.readers.reviews import read_reviews


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    """A function that writes text or bytes to one file with no suffix, and returns its path."""
    path = tmp_path_factory.mktemp("files") / "reviews"

    def write_content(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_content(write_file):
    return lambda content, **options: read_reviews(write_file(content), **options)
