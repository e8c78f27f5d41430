from recsys.explain.document import Figures, Number
from recsys.reporting.builders.explanation import build_explanation_document, build_word_spans
from recsys.reporting.shading import Shading
from tests.explain.factories import build_explanation, build_ranking_explanation, build_sentences
from tests.reporting.builders.helpers import find_tables, get_cell_text, list_headings, list_paragraphs, list_texts


def test_word_spans_concatenate_to_sentence():
    explanation = build_ranking_explanation()
    for sentence in explanation.sentences:
        spans = build_word_spans(sentence, Shading(explanation, "effect"))
        assert "".join(span.text for span in spans) == sentence.text
        assert {span.strike for span in spans} == {sentence.removed}


def test_document_names_items_by_title():
    document = build_explanation_document(build_ranking_explanation())
    [rows] = find_tables(document, "Item")
    expected = ["Quick-Change Capo for Six-String Guitars (disliked)", "Tuner"]
    assert [get_cell_text(row["Item"]) for row in rows] == expected
    assert [text for text in [document.title, *list_texts(document)] if "B0ITEM" in text] == []


def test_document_has_no_attention_column_when_model_has_no_attention():
    explanation = build_explanation(sentences=build_sentences("A great set.", attention=None), faithfulness=None)
    document = build_explanation_document(explanation)
    assert find_tables(document, "Attention") == []
    assert "Not tested: this model has no attention over sentences." in list_paragraphs(document)


def test_document_has_only_prediction_and_sources_when_model_reads_no_text():
    explanation = build_explanation("", topics=[], faithfulness=None, counterfactual=None, actual=None, rank=None)
    document = build_explanation_document(explanation)
    assert Figures([("Predicted rating", Number(4.41))]) in document.blocks
    assert list_headings(document) == ["Where the predicted rating comes from"]
    assert [text for text in list_texts(document) if "None" in text] == []
