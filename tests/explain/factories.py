"""Explanations with fixed values, for tests that need no model."""

from recsys.explain import record
from recsys.explain.record import GroupAttribution
from recsys.text.segmentation import find_sentence_spans, find_word_spans

REVIEW = (
    "These strings have a warm, bright tone that lasts for weeks. I put them on my old acoustic last spring. "
    "Sadly the high E snapped on the second day. Shipping took a week. Still a great set for the price!"
)
WORD_EFFECTS = {"warm": 0.08, "bright": 0.05, "great": 0.125, "Sadly": -0.05, "snapped": -0.125, "buzz": -0.09}


def build_sentences(text, side="review", *, max_count=40, **fields):
    spans = find_sentence_spans(text)[:max_count]
    sentences = []
    for start, end in spans:
        word_spans = [
            (start + word_start, start + word_end) for word_start, word_end in find_word_spans(text[start:end])
        ]
        effects = [WORD_EFFECTS.get(text[word_start:word_end], 0.0) for word_start, word_end in word_spans]
        weights = [0.01 + abs(effect) for effect in effects]
        words = [
            record.Word(start=word_start, end=word_end, attention=weight / sum(weights), effect=effect)
            for (word_start, word_end), weight, effect in zip(word_spans, weights, effects, strict=True)
        ]
        defaults = {
            "review_id": "feedbeef01",
            "user_id": "A2USER007",
            "item_id": "B0ITEM1",
            "title": "Phosphor Bronze Strings",
            "rating": 4,
            "attention": (end - start) / spans[-1][1],
            "effect": 3 * sum(effects),
        }
        location = {"side": side, "start": start, "end": end, "text": text[start:end], "words": words}
        sentences.append(record.Sentence(**defaults | location | fields))
    return sentences


def build_explanation(text=REVIEW, **fields):
    sources = {"base": 4.1, "ids and factors": 0.12, "topics": -0.08, "text": 0.27, "clipping": 0.0}
    defaults = {
        "model": "hnner",
        "mode": "review-given",
        "user_id": "A2USER007",
        "item_id": "B0ITEM1",
        "title": "Phosphor Bronze Strings",
        "prediction": 4.41,
        "rating": 4.41,
        "rating_model": "hnner",
        "rank": 7,
        "ranked": 1716,
        "rank_model": "dlur",
        "actual": 4,
        "split": "test",
        "scale": (1, 5),
        "large_effect": 0.5,
        "sources": [GroupAttribution(name=name, value=value) for name, value in sources.items()],
        "topics": [
            record.Topic(topic=3, name="Tone", share=0.6, effect=0.11, words=["tone", "warm", "sound"]),
            record.Topic(topic=1, name="Durability", share=0.4, effect=-0.19, words=["broke", "weeks"]),
        ],
        "sentences": build_sentences(text),
        "history": [],
        "co_attention": None,
        "review": text,
        "actual_review": text,
        "faithfulness": record.Faithfulness(top_k=2, removed_top=0.31, removed_random=0.1, verdict="supported"),
        "counterfactual": record.Counterfactual(sentences=[0], prediction=3.9, rank=None, smallest=True),
        "notices": ["The data is synthetic."],
        "provenance": record.Provenance(run="demo", data_sha256="c0de" * 16, split="last", seed=0, version="0.1.0"),
    }
    return record.Explanation(**defaults | fields)


def build_ranking_explanation():
    capo = {"item_id": "B0ITEM2", "title": "Quick-Change Capo for Six-String Guitars", "rating": 2}
    other_review = {"user_id": "A9OTHER42", "review_id": "feedbeef02"}
    return build_explanation(
        model="dlur",
        mode="ranking",
        review=None,
        sentences=[
            *build_sentences("It makes every string buzz. I want a warm sound.", "user", complaint=True, **capo),
            *build_sentences("A great set with a bright top end. Mine came in two days.", "item", **other_review),
            *build_sentences("Bought for my son.", "item", removed=True, attention=None, effect=0, **other_review),
        ],
        history=[
            record.HistoryItem(**capo, attention=1, effect=-0.21, disliked=True),
            record.HistoryItem(item_id="B0ITEM3", title="Tuner", rating=5, attention=None, effect=0, removed=True),
        ],
        counterfactual=record.Counterfactual(sentences=[1, 2], prediction=3.2, rank=14, smallest=False),
        notices=["User 'A2USER007' has few reviews."],
    )
