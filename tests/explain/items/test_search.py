import pytest

from recsys.explain.items.search import Query


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ('"battery life"', "The Battery  life is short.", True),
        ("“battery life” short", "The battery-life is short.", True),
        ('"battery life', "The battery life is short.", True),
        ('"battery life"', "Life with this battery.", False),
        ("don't", "I don’t like it.", True),
        ("don’t", "I don't like it.", True),
        ("art", "It would not start.", False),
        ("string", "Good strings.", True),
        ('"string"', "Good strings.", False),
        ("$5 (used)", "Worth $5 (used).", True),
        ("STRASSE", "Die Straße ist laut.", True),
        ("电池", "这个电池很好。", True),
        ("منتج", "المنتج ممتاز", True),
    ],
)
def test_query_matches_phrases_apostrophes_and_word_prefixes(query, text, expected):
    assert Query(query).matches(text) is expected
