from math import ceil

import pytest

from recsys import export
from recsys.data.indices import TEST
from recsys.explain.cases.case_study import build_case_studies
from recsys.explain.cases.store import list_saved_cases, save_case
from recsys.reporting.builders.cases.tables import NO_REVIEW, build_cases_document, build_word_table
from recsys.text.segmentation import split_words
from tests.export.readers import read_raw_text
from tests.reporting.builders.helpers import find_tables, get_cell_text, list_paragraphs


@pytest.fixture(scope="module")
def pair(run):
    test_indices = run.data.get_partition_indices(TEST)
    review = run.data.reviews.iloc[test_indices[run.loaded.context.corpus.sentence_counts[test_indices] >= 4][0]]
    return review.user_id, review.item_id


@pytest.fixture(scope="module")
def document(run, pair):
    return build_cases_document(run.loaded, [pair])


@pytest.fixture(scope="module")
def ranking(run, pair):
    return run.explain(*pair, mode="ranking")


@pytest.fixture(scope="module")
def user_sentences(ranking):
    return [sentence for sentence in ranking.sentences if sentence.side == "user"]


def get_only_row(document, column_title):
    [[row]] = find_tables(document, column_title)
    return row


def test_topic_table_lists_two_earlier_items(document, ranking):
    [case] = document.value["cases"]
    expected = [item.title for item in ranking.history[:2]]
    assert [item["title"] for item in case["earlier_items"]] == expected
    for title in expected:
        assert title in get_cell_text(get_only_row(document, "Earlier items")["Earlier items"])


def test_topic_table_highlights_five_topic_words_of_review(document, ranking):
    [case] = document.value["cases"]
    words = {span.text.lower() for span in get_only_row(document, "Review")["Review"] if span.bold and span.italic}
    assert words == {topic_word["word"] for topic_word in case["topic_words"]}
    assert len(words) == 5
    assert words <= set(split_words(ranking.actual_review))


def test_sentence_table_ranks_user_sentences_by_attention(document, user_sentences):
    [rows] = find_tables(document, "Sentence")
    expected = sorted(user_sentences, key=lambda sentence: -sentence.attention)[:5]
    assert [get_cell_text(row["Sentence"]) for row in rows] == [sentence.text for sentence in expected]
    strengths = [row["Sentence"][0].shade.strength for row in rows]
    assert strengths == sorted(set(strengths), reverse=True)


def test_word_table_highlights_most_attended_quarter(document, user_sentences):
    [rows] = find_tables(document, "Text")
    expected_text = " ".join(sentence.text for sentence in user_sentences)
    assert " ".join(get_cell_text(row["Text"]) for row in rows) == expected_text
    weights = [sentence.attention * word.attention for sentence in user_sentences for word in sentence.words]
    top_words = document.value["cases"][0]["top_words"]
    expected_weights = sorted(weights, reverse=True)[: ceil(len(weights) / 4)]
    assert [word["attention"] for word in top_words] == pytest.approx(expected_weights)
    highlighted = [span.text for row in rows for span in row["Text"] if span.bold]
    assert sorted(highlighted) == sorted(word["word"] for word in top_words)


def test_reason_table_is_separate_for_each_rating_mode(run_copy, pair):
    case = save_case(run_copy.loaded, run_copy.explain(*pair))
    document = build_cases_document(run_copy.loaded, [pair, case])
    history_title, review_title = "Rating by HNNER, history only", "Rating by HNNER, review given"
    history_row = get_only_row(document, history_title)
    expected = run_copy.explain(*pair, mode="history-only").prediction
    assert history_row[history_title].value == pytest.approx(expected, abs=1e-5)
    assert get_only_row(document, review_title)[review_title].value == case.explanation.prediction
    assert case.explanation.actual_review.startswith(get_cell_text(history_row["Real review"]).removesuffix("…"))


def test_reason_table_marks_complaints(run_copy, ranking):
    complaints = [sentence.model_copy(update={"complaint": True, "rating": 1.0}) for sentence in ranking.sentences]
    case = save_case(run_copy.loaded, ranking.model_copy(update={"sentences": complaints}))
    row = get_only_row(build_cases_document(run_copy.loaded, [case]), "Explanation")
    assert "[complaint, rated 1]" in get_cell_text(row["Explanation"])


@pytest.fixture
def edited_case(run_copy, pair, ranking):
    explanation = run_copy.explain(*pair, text=f"Sadly it broke. {ranking.actual_review}", without_sentences=[0])
    return save_case(run_copy.loaded, explanation, "Why?")


def test_saved_case_shows_its_edits(run_copy, edited_case):
    document = build_cases_document(run_copy.loaded, [edited_case])
    assert [span.text for span in get_only_row(document, "Review")["Review"] if span.strike] == ["Sadly it broke."]
    assert "the review edited, 1 sentence taken out" in get_only_row(document, "Notes")["The model's answer"]


def test_saved_case_is_unchanged_and_outdated_after_retraining(run_copy, edited_case, pair, ranking, train, sample):
    ranking_case = save_case(run_copy.loaded, ranking)
    expected = build_cases_document(run_copy.loaded, [edited_case])
    retrained = train(run_copy.path, sample.reviews[sample.reviews.user_id != pair[0]], models="bias", overwrite=True)

    document = build_cases_document(retrained.loaded, list_saved_cases(retrained.loaded)[:1])
    assert document.blocks[2:] == expected.blocks[2:]
    assert "from an earlier training" in get_cell_text(get_only_row(document, "Notes")["Notes"])
    [case] = build_cases_document(retrained.loaded, [ranking_case]).value["cases"]
    assert [item["title"] for item in case["earlier_items"]] == [item.title for item in ranking.history[:2]]


def test_exports_contain_no_user_id_when_users_are_hidden(run_copy, pair):
    user_id = pair[0]
    other_user_id = next(other for other in run_copy.data.user_ids if other != user_id)
    for topic in range(1, run_copy.loaded.context.topics.topic_count + 1):
        run_copy.rename_topic(topic, f"Like {user_id} and {other_user_id}")
    explanation = run_copy.explain(*pair, text=f"I am {user_id} and I love it, as {other_user_id} does.")
    cases = [pair, save_case(run_copy.loaded, explanation, f"Unlike {other_user_id.upper()}, {user_id} was content")]
    assert user_id in read_raw_text(export.render(build_cases_document(run_copy.loaded, cases), "csv"))

    document = build_cases_document(run_copy.loaded, cases, hide_users=True)
    for format in export.FORMATS:
        content = read_raw_text(export.render(document, format)).lower()
        assert [user_id for user_id in run_copy.data.user_ids if user_id.lower() in content] == [], format
        assert "unlike" in content
        assert run_copy.manifest.data_sha256[:12] in content


def test_word_table_is_unchanged_when_users_are_hidden(run, pair):
    expected = list(build_word_table(build_case_studies(run.loaded, [pair])))
    assert list(build_word_table(build_case_studies(run.loaded, [pair], hide_users=True))) == expected


def test_topic_table_keeps_topic_words_when_review_is_truncated(run_copy, pair, ranking):
    case = save_case(run_copy.loaded, run_copy.explain(*pair, text="So it is. " * 1000 + ranking.actual_review))
    excerpt = get_only_row(build_cases_document(run_copy.loaded, [case]), "Review")["Review"]
    assert len(get_cell_text(excerpt)) < 900
    assert "…" in get_cell_text(excerpt)
    assert len({span.text.lower() for span in excerpt if span.bold}) == 5


def test_document_describes_unknown_pair(run):
    document = build_cases_document(run.loaded, [("<b>nobody", "nothing")])
    assert any("Unknown user" in text for text in list_paragraphs(document))
    assert get_cell_text(get_only_row(document, "Review")["Review"]) == NO_REVIEW
    assert b"&lt;b&gt;nobody" in export.render(document, "html")


def test_document_renders_in_every_format_when_no_case_is_selected(run):
    document = build_cases_document(run.loaded, [])
    assert list_paragraphs(document) == ["No case is selected."]
    for format in export.FORMATS:
        assert run.manifest.data_sha256[:12] in read_raw_text(export.render(document, format))


def test_default_case_uses_rating_model_when_no_ranking_model_has_attention(run, pair, monkeypatch):
    monkeypatch.setattr(run.loaded, "model_names", ["bias", "ease", "hnner"])
    row = get_only_row(build_cases_document(run.loaded, [pair]), "Explanation")
    assert get_cell_text(row["Explanation"]).endswith("Chosen by HNNER.")


def test_document_describes_missing_text_and_rating_when_run_has_only_ease(run, pair, monkeypatch):
    monkeypatch.setattr(run.loaded, "model_names", ["ease"])
    document = build_cases_document(run.loaded, [pair])
    assert "EASE read no text by this user." in list_paragraphs(document)
    assert get_only_row(document, "No rating model")["No rating model"].value is None
