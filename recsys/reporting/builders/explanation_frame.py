"""An Explanation as one rectangular table, with a row for each source, topic, sentence, word and text."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from recsys.explain.record import Explanation
from recsys.reporting.text.explanation import describe_edits, format_counterfactual, format_verdict, get_source_label

_PAIR_FIELDS = {"model", "mode", "user_id", "item_id", "title", "prediction", "actual", "rank", "split"}
_COLUMN_DTYPES = {
    "kind": "str",
    "number": "Int64",
    "side": "str",
    "name": "str",
    "text": "str",
    "attention": "float64",
    "effect": "float64",
    "effect_estimate": "float64",
    "share": "float64",
    "rating": "float64",
    "removed": "boolean",
    "review_id": "str",
    "start": "Int64",
    "end": "Int64",
}


def get_edit_columns(explanation: Explanation) -> dict[str, Any]:
    """Return the columns that distinguish an edited prediction from the unedited one, on every row."""
    unedited = explanation.unedited
    return {"edits": describe_edits(explanation), "unedited_prediction": unedited.prediction if unedited else None}


def build_explanation_frame(explanation: Explanation, note: str = "") -> pd.DataFrame:
    """Return the flat table. Its columns are the same for every explanation, so frames can be concatenated."""
    frame = pd.DataFrame(_iterate_rows(explanation, note), columns=list(_COLUMN_DTYPES)).astype(_COLUMN_DTYPES)
    return frame.assign(**explanation.model_dump(include=_PAIR_FIELDS), **get_edit_columns(explanation))


def _iterate_rows(explanation: Explanation, note: str) -> Iterator[dict[str, Any]]:
    for source in explanation.sources:
        text = get_source_label(explanation, source.name)
        yield {"kind": "source", "name": source.name, "text": text, "effect": source.value}
    for topic in explanation.topics:
        yield dict(topic, kind="topic", number=topic.topic, text=", ".join(topic.words))
    for number, sentence in enumerate(explanation.sentences, 1):
        yield dict(sentence, kind="sentence", number=number, name=sentence.title)
        for word in sentence.words:
            fields = dict(word, effect=None, effect_estimate=word.effect)
            yield dict(fields, kind="word", number=number, side=sentence.side, text=sentence.get_word_text(word))
    for number, item in enumerate(explanation.history, 1):
        yield dict(item, kind="history", number=number, name=item.title)
    texts = [
        ("note", note),
        ("verdict", format_verdict(explanation)),
        ("counterfactual", format_counterfactual(explanation)),
        *(("notice", notice) for notice in explanation.notices),
        ("review", explanation.review),
        ("actual_review", explanation.actual_review),
    ]
    yield from ({"kind": row_type, "text": text} for row_type, text in texts if text)
