import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.text.segmentation import MAX_SENTENCE_WORDS, find_sentence_spans, find_word_spans, split_words

PROPERTY_SETTINGS = settings(max_examples=300, deadline=None, derandomize=True)
FRAGMENTS = ["good", "It", "don't", "4.5", "café", "👍🏽", "好", "<b>", "Dr", " ", " ", ". ", ".", "!", "\n", '"', ")"]
ARBITRARY_TEXTS = st.one_of(st.text(max_size=60), st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
ASCII_TEXTS = st.one_of(st.text(st.characters(max_codepoint=127), max_size=60), st.text("aZ9'_- ", max_size=12))
PROSE_TEXTS = st.lists(
    st.tuples(
        st.sampled_from(["Good stuff", "it broke", "Paid 20", "Ask Dr. Lee", "Very " + "long " * 100 + "one"]),
        st.sampled_from([". ", "!", ".", "... ", "\n", "?) "]),
    ).map("".join),
    max_size=6,
).map("".join)


def split_sentences(text):
    return [text[start:end] for start, end in find_sentence_spans(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It works. but not well!! Why?", ["It works.", "but not well!!", "Why?"]),
        ("Quite affordable.I like it", ["Quite affordable.", "I like it"]),
        ("Dr. Dre paid $4.50 at shop.com, e.g. today.", ["Dr. Dre paid $4.50 at shop.com, e.g. today."]),
        ('He said "no." Fine\nNext line', ['He said "no."', "Fine", "Next line"]),
        ("很好。不贵！", ["很好。", "不贵！"]),
        ("... !!!", []),
    ],
)
def test_find_sentence_spans_splits_at_sentence_boundaries(text, expected):
    assert split_sentences(text) == expected


def test_split_words_keeps_accents_contractions_scripts_and_emoji():
    assert split_words("Cafe\u0301 ISN’T अच्छा 👍🏽 <b>") == ["caf\u00e9", "isn't", "अच्छा", "👍🏽", "b"]


@PROPERTY_SETTINGS
@given(ARBITRARY_TEXTS)
def test_find_sentence_spans_partitions_words_in_order(text):
    spans = find_sentence_spans(text)
    bounds = [bound for span in spans for bound in span]
    assert bounds == sorted(bounds)
    word_spans = [
        (start + word_start, start + word_end)
        for start, end in spans
        for word_start, word_end in find_word_spans(text[start:end])
    ]
    assert word_spans == find_word_spans(text)
    assert all(0 < len(split_words(sentence)) <= MAX_SENTENCE_WORDS for sentence in split_sentences(text))


@PROPERTY_SETTINGS
@given(PROSE_TEXTS)
def test_find_sentence_spans_keeps_other_sentences_when_one_is_deleted(text):
    words_by_sentence = [split_words(sentence) for sentence in split_sentences(text)]
    for index, (start, end) in enumerate(find_sentence_spans(text)):
        expected = words_by_sentence[:index] + words_by_sentence[index + 1 :]
        assert [split_words(sentence) for sentence in split_sentences(text[:start] + text[end:])] == expected


@PROPERTY_SETTINGS
@given(ASCII_TEXTS)
def test_ascii_word_pattern_matches_unicode_pattern(text):
    assert split_words(f"{text} é") == [*split_words(text), "é"]
    assert find_word_spans(f"{text} é")[:-1] == find_word_spans(text)
