from types import SimpleNamespace

import pandas as pd
import pytest

from recsys.core.errors import UserError
from recsys.data.readers import table
from recsys.data.readers.reviews import read_reviews
from recsys.data.splitting import filter_users
from tests.data.readers.formats import CONTENT_BY_FORMAT, JSON_LINES


@pytest.mark.parametrize("name", ["csv", "late field", "parquet", "xlsx"])
def test_sample_is_independent_of_batch_size(write_file, monkeypatch, name):
    path = write_file(
        (CONTENT_BY_FORMAT | {"late field": '{"user_id":"x","item_id":"y","rating":1}\n' * 3 + JSON_LINES})[name]
    )
    full = read_reviews(path)
    expected, filtered_counts = filter_users(full.table, min_review_count=1, sample=2, seed=1)
    monkeypatch.setattr(table, "BATCH_ROW_COUNT", 2)
    sampled = read_reviews(path, sample=2, seed=1)
    pd.testing.assert_frame_equal(sampled.table, expected.reset_index(drop=True))
    assert sampled.table["text"].any()
    assert sampled.dropped == full.dropped | filtered_counts


@pytest.fixture
def oversized_csv(monkeypatch):
    """A CSV text as large as the machine's memory, which is patched."""
    content = "user,item,rating,text\n" + "".join(f"u{index},i,5,{'word ' * 2000}\n" for index in range(100))
    monkeypatch.setattr(table, "BATCH_ROW_COUNT", 20)
    monkeypatch.setattr(table.psutil, "virtual_memory", lambda: SimpleNamespace(total=len(content)))
    return content


def test_file_is_rejected_from_first_batches_when_too_large_for_memory(read_content, oversized_csv):
    with pytest.raises(UserError, match="GB of memory") as error:
        read_content(oversized_csv + '"a damaged end, which is never reached')
    assert error.value.remedy.option == "sample"


def test_sample_is_read_when_file_is_too_large_for_memory(read_content, oversized_csv):
    assert read_content(oversized_csv, sample=3).table.text.str.len().tolist() == [9999] * 3
