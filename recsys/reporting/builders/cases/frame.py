"""The data behind the case tables: one flat frame for CSV and spreadsheets, and nested values for JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from recsys.explain.cases.case_study import CaseStudy
from recsys.reporting.builders.explanation_frame import get_edit_columns
from recsys.reporting.text.cases import list_case_remarks
from recsys.reporting.text.explanation import format_verdict

_PAIR_FIELDS = ("user_id", "item_id", "title", "model", "mode", "prediction", "rank", "actual", "split")
_SENTENCE_FIELDS = {"text", "title", "attention", "effect", "rating", "complaint"}
_COLUMN_DTYPES = {
    "case": "Int64",
    "kind": "str",
    "place": "Int64",
    "name": "str",
    "text": "str",
    "attention": "float64",
    "effect": "float64",
    "rating": "float64",
    "complaint": "boolean",
}


def _collect_table_entries(study: CaseStudy) -> dict[str, list[dict[str, Any]]]:
    """Return the entries of the four tables by row type, each list in rank order."""
    return {
        "earlier_item": [dict(item) for item in study.background.earlier],
        "topic_word": [dict(topic_word) for topic_word in study.background.topic_words],
        "top_sentence": [sentence.model_dump(include=_SENTENCE_FIELDS) for sentence in study.top_sentences],
        "top_word": [
            {"word": sentence.get_word_text(word), "attention": attention}
            for sentence, word, attention in study.top_words
        ],
        "reason": [sentence.model_dump(include=_SENTENCE_FIELDS) for sentence in study.reasons],
    }


def serialize_case(study: CaseStudy) -> dict[str, Any]:
    return {
        **study.model_dump(mode="json", include={"number", "note", "saved", "outdated"}),
        **{f"{row_type}s": entries for row_type, entries in _collect_table_entries(study).items()},
        "explanation": study.explanation.model_dump(mode="json"),
    }


def _iterate_rows(study: CaseStudy) -> Iterator[dict[str, Any]]:
    explanation = study.explanation
    yield {
        "kind": "predicted_rating",
        "name": explanation.rating_model,
        "text": study.rating_mode,
        "rating": explanation.rating,
    }
    for row_type, entries in _collect_table_entries(study).items():
        for rank, entry in enumerate(entries, 1):
            yield {"kind": row_type, "place": rank, "name": entry.get("title"), "text": entry.get("word"), **entry}
    texts = [
        ("note", study.note),
        ("review", explanation.review),
        ("actual_review", explanation.actual_review),
        *(("removed_sentence", sentence.text) for sentence in explanation.sentences if sentence.removed),
        *(("removed_item", item.title) for item in explanation.history if item.removed),
        ("verdict", format_verdict(explanation)),
        *(("notice", notice) for notice in (*list_case_remarks(study), *explanation.notices)),
    ]
    yield from ({"kind": row_type, "text": text} for row_type, text in texts if text)


def build_cases_frame(studies: Sequence[CaseStudy]) -> pd.DataFrame:
    rows = [
        {**row, "case": study.number, **study.explanation.model_dump(include=set(_PAIR_FIELDS))}
        | get_edit_columns(study.explanation)
        for study in studies
        for row in _iterate_rows(study)
    ]
    columns = [*_COLUMN_DTYPES, *_PAIR_FIELDS, "edits", "unedited_prediction"]
    return pd.DataFrame(rows, columns=columns).astype(_COLUMN_DTYPES | {"rank": "Int64"})
