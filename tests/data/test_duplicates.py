from recsys.data.duplicates import compute_duplicate_groups
from tests.data.helpers import build_review_table


def test_duplicates_are_grouped_when_case_changes_length():
    texts = [
        "İyi ürün, hızlı kargo. " * 3,
        "iyi ürün, hızlı kargo. " * 3,
        "İYİ ÜRÜN, HIZLI KARGO. " * 3,
        "Größe",
        "GRÖSSE",
    ]
    rows = [(0, item, text, 0) for item, text in enumerate([*texts, texts[0] + "Ama pahalı."])]
    assert compute_duplicate_groups(build_review_table(rows)).tolist() == [0, 0, 0, 1, 1, 2]
