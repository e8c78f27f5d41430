from recsys.explain.selection import select_distinct_sentences


def test_select_distinct_sentences_keeps_first_occurrences_up_to_max_count():
    assert select_distinct_sentences(["b", "B", "a", "c"], str.casefold, 2) == ["b", "a"]
