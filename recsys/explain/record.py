"""The Explanation record, which the dashboard, the notebook display and every export render.

An `attention` field is the model's attention weight, or None for a model without attention. An `effect` field is the
score minus the score without that input, before clipping. Saved cases and JSON exports store all fields by name.
"""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from recsys.core.modes import Mode, Side

Verdict = Literal["supported", "no better than random", "text barely matters", "too little text"]

NEGLIGIBLE_FRACTION = 0.1  # of a large effect


def are_effects_negligible(effects: Iterable[float], large_effect: float) -> bool:
    """Return whether no effect reaches `NEGLIGIBLE_FRACTION * large_effect` in magnitude."""
    return max(map(abs, effects), default=0) < NEGLIGIBLE_FRACTION * large_effect


def list_text_effects(sentence_effects: Iterable[float], sources: Iterable["GroupAttribution"]) -> list[float]:
    """Return `sentence_effects`, followed by the attribution of the text group if `sources` has one."""
    return [*sentence_effects, *(source.value for source in sources if source.name == "text")]


class Record(BaseModel):
    """An immutable model that rejects NaN and infinity, so that it always serializes to valid JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class GroupAttribution(Record):
    """One additive term of a prediction: the base value, an input group's Shapley value, or the clipping."""

    name: str  # "base", "ids and factors", "sequence", "topics", "text" or "clipping"
    value: float


class Topic(Record):
    topic: int  # 1-based, the same on every page
    name: str
    share: float  # the topic's proportion of the text
    effect: float | None  # None if the model has no topic input
    words: list[str]


class Word(Record):
    start: int  # offsets into the whole review, like the sentence's
    end: int
    attention: float | None  # sums to 1 within a sentence
    effect: float | None  # a first-order estimate


class Removable(Record):
    """An input that the analyst can remove. It then has no attention and no effect."""

    @model_validator(mode="before")
    @classmethod
    def _clear_effect_if_removed(cls, fields: Any) -> Any:
        """A saved case of format 1 stores an `effect` of 0.0 for a removed input."""
        return fields | {"effect": None} if isinstance(fields, dict) and fields.get("removed") else fields


class Sentence(Removable):
    side: Side
    review_id: str | None  # None for typed text
    start: int
    end: int
    text: str
    attention: float | None  # sums to 1 over the input sentences; in ranking mode, over each side
    effect: float | None
    words: list[Word]
    user_id: str  # this and the next three describe the review that the sentence is from
    item_id: str
    title: str
    rating: float | None
    complaint: bool = False  # that review's rating is below the middle of the scale
    removed: bool = False

    def get_word_span(self, word: Word) -> tuple[int, int]:
        """Return the start and end offsets of `word` within `text`."""
        return word.start - self.start, word.end - self.start

    def get_word_text(self, word: Word) -> str:
        start, end = self.get_word_span(word)
        return self.text[start:end]


class HistoryItem(Removable):
    item_id: str
    title: str
    rating: float
    attention: float | None
    effect: float | None
    disliked: bool = False
    removed: bool = False


class Matrix(Record):
    """Topics by sentences (co-attention), or the user's sentences by the item's (interaction)."""

    kind: Literal["topic-by-sentence", "user-by-item"]
    rows: list[int]  # indices into `topics` or `sentences`
    columns: list[int]  # indices into `sentences`
    values: list[list[float]]


class DeletionStep(Record):
    removed: int  # the number of sentences
    top: float  # absolute change in score without the most attended ones
    random: float  # the mean of that over seeded random sets


class Faithfulness(Record):
    """The deletion test: the absolute score changes without the `top_k` most attended, and random, sentences."""

    top_k: int
    removed_top: float
    removed_random: float
    verdict: Verdict
    curve: list[DeletionStep] = []


class Counterfactual(Record):
    """Sentences whose removal moves the rating by half a rating unit, or drops the item out of the top ten."""

    sentences: list[int]  # indices into `Explanation.sentences`
    prediction: float
    rank: int | None
    smallest: bool  # every smaller set was scored


class Unedited(Record):
    """The model's prediction without the analyst's edits."""

    prediction: float
    rank: int | None  # in ranking mode only


class Provenance(Record):
    run: str
    data_sha256: str
    split: str
    seed: int
    version: str


class Explanation(Record):
    """One model's prediction for one user and one item, with its attributions and their tests."""

    model: str
    mode: Mode
    user_id: str
    item_id: str
    title: str  # the item's title, or its id where none is known
    prediction: float  # a rating, or in ranking mode a score
    rating: float | None  # the predicted rating: from `rating_model` when `model` only ranks
    rating_model: str | None
    rank: int | None  # 1-based, among `ranked` items: from `rank_model` when `model` only rates
    ranked: int | None
    rank_model: str | None
    actual: float | None
    split: str | None  # the partition of the pair; None for a pair that the data does not hold
    scale: tuple[float, float]  # the lowest and highest rating
    large_effect: float  # an effect of this size is drawn in the full color
    sources: list[GroupAttribution]  # they sum to `prediction`
    topics: list[Topic]  # by descending `share`
    sentences: list[Sentence]  # by side, then in reading order
    history: list[HistoryItem]  # ranking only; the latest first
    co_attention: Matrix | None
    review: str | None  # the text of the "review" sentences, including any beyond the model's input limit
    actual_review: str | None
    faithfulness: Faithfulness | None  # None where the model has no attention over sentences
    counterfactual: Counterfactual | None
    notices: list[str]
    provenance: Provenance
    unedited: Unedited | None = None  # None if nothing was typed or removed
    reranked: bool | None = None  # whether a two-stage ranker reads this item's sentences to rank it

    @property
    def is_text_edited(self) -> bool:
        return self.review not in (None, self.actual_review)

    @property
    def reads_review(self) -> bool:
        """Whether the prediction comes from the pair's stored review or a typed one."""
        return any(sentence.side == "review" and not sentence.removed for sentence in self.sentences)

    @property
    def has_attention(self) -> bool:
        """Whether the model returned attention weights over sentences."""
        return self.faithfulness is not None

    @property
    def text_effects(self) -> list[float]:
        """The effects of the sentences that are not removed, and the attribution of the text group."""
        effects = (sentence.effect for sentence in self.sentences if sentence.effect is not None)
        return list_text_effects(effects, self.sources)

    @property
    def is_text_negligible(self) -> bool:
        """Whether the model read at least one sentence and all `text_effects` are negligible."""
        has_effects = any(sentence.effect is not None for sentence in self.sentences)
        return has_effects and are_effects_negligible(self.text_effects, self.large_effect)

    def _repr_html_(self) -> str:
        # Imported on use, because both modules are in higher layers than this one.
        from recsys.export.html import render_fragment
        from recsys.reporting.builders.explanation import build_explanation_document

        return render_fragment(build_explanation_document(self))
