"""Faithfulness of attributions: sentence and word deletion tests over a sample of held-out pairs.

Shapes: B pairs, D documents for each pair, S sentences for each document. A slot is an index into the flattened (D, S).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from recsys.core.modes import REVIEW_GIVEN, Mode
from recsys.core.ragged import build_length_mask
from recsys.data.cleaning import clean_text
from recsys.evaluation.diagnostics.cache import (
    SAMPLE_PAIR_COUNT,
    CachedDiagnostic,
    build_review_inputs,
    count_input_sentences,
    sample_review_indices,
    shuffle_held_out_indices,
)
from recsys.explain.assembly import convert_to_array
from recsys.explain.attribution import MaskedScorer, compute_removal_effects
from recsys.explain.explainer import get_large_effect
from recsys.explain.faithfulness import (
    MIN_SENTENCE_COUNT,
    classify_faithfulness,
    does_text_matter,
    get_deletion_count,
    sample_deletion_sets,
    select_top_fraction,
)
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs
from recsys.models.scoring import compute_ratings
from recsys.runs.loaded_run import LoadedRun
from recsys.text.corpus import Corpus
from recsys.text.segmentation import find_word_spans

MIN_WORD_COUNT = 5
WORD_REMOVAL_BATCH_SIZE = 25

WordAttributionMethod = Callable[[MaskedScorer], np.ndarray]  # returns an effect for each word of the review


@dataclass(frozen=True)
class SentenceAttributions:
    """The input sentences of one pair. Each array has an entry for each sentence."""

    slots: np.ndarray
    attention: np.ndarray | None
    effects: np.ndarray


@torch.no_grad()
def compute_sentence_attention(model: Recommender, inputs: ModelInputs) -> np.ndarray | None:
    """Return the attention weights, shape (B, D, S), or None if the model has no sentence attention."""
    return convert_to_array(model.score_batch(inputs).sentence_attention, *inputs.sentence_indices.shape)


def compute_sentence_attributions(model: Recommender, inputs: ModelInputs) -> list[SentenceAttributions]:
    """Return the attention and the leave-one-out effects of the sentences of each of the B pairs."""
    slots_by_pair = [np.flatnonzero(sentence_indices >= 0) for sentence_indices in inputs.sentence_indices]
    effects = compute_removal_effects(model, inputs, [list(slots[:, None]) for slots in slots_by_pair])
    attention = compute_sentence_attention(model, inputs)
    return [
        SentenceAttributions(slots, None if attention is None else attention[index].flat[slots], effects[index])
        for index, slots in enumerate(slots_by_pair)
    ]


def has_enough_sentences(inputs: ModelInputs) -> np.ndarray:
    """Return a mask of the pairs that have enough sentences for a deletion test, shape (B,)."""
    return count_input_sentences(inputs) >= MIN_SENTENCE_COUNT


def _compute_text_shapley_value(scorer: MaskedScorer) -> float:
    return sum(group.value for group in scorer.compute_shapley_values(scorer.score) if group.name == "text")


def _select_top_effects(effects: np.ndarray) -> np.ndarray:
    """Return the indices of the most positive or of the most negative fifth. Effects of mixed signs would cancel."""
    positive, negative = select_top_fraction(effects), select_top_fraction(-effects)
    return negative if abs(effects[negative].sum()) > abs(effects[positive].sum()) else positive


def _build_deletion_sets(attributions: SentenceAttributions, seed: int) -> list[np.ndarray]:
    """Return sets of slots: the top fifth by effect, the top fifth by attention if there is any, and random fifths."""
    slots = attributions.slots
    if len(slots) < MIN_SENTENCE_COUNT:
        return []
    deletion_sets = [slots[_select_top_effects(attributions.effects)]]
    if attributions.attention is not None:
        deletion_sets.append(slots[select_top_fraction(attributions.attention)])
    return deletion_sets + sample_deletion_sets(slots, seed)[get_deletion_count(len(slots))]


def measure_sentence_removal(model: Recommender, inputs: ModelInputs) -> pd.DataFrame:
    """Remove a fifth of each pair's sentences, selected in three ways.

    Returns:
        For each of the B pairs, the absolute score change for the selection by `attention`, by `effect` and at
        `random` (NaN if it is undefined), the `verdict` on the attention, and the review index `row`.
    """
    attributions = compute_sentence_attributions(model, inputs)
    deletion_sets = [_build_deletion_sets(pair, model.context.seed) for pair in attributions]
    score_changes = compute_removal_effects(model, inputs, deletion_sets)
    large_effect = get_large_effect(model, inputs.mode)
    rows: list[tuple[float, float, float, str | None]] = []
    for index, pair in enumerate(attributions):
        changes = np.abs(score_changes[index])
        if not len(changes):
            rows.append((np.nan, np.nan, np.nan, None if pair.attention is None else "too little text"))
        elif pair.attention is None:
            rows.append((np.nan, changes[0], changes[1:].mean(), None))
        else:
            effect_change, attention_change, random_change = changes[0], changes[1], changes[2:].mean()
            text_matters = does_text_matter(pair.effects, large_effect)
            if not text_matters:  # the Shapley value costs another model call, so it is computed only if it can decide
                shapley_value = _compute_text_shapley_value(MaskedScorer(model, inputs[[index]]))
                text_matters = does_text_matter([shapley_value], large_effect)
            verdict = classify_faithfulness(attention_change, random_change, text_matters=text_matters)
            rows.append((attention_change, effect_change, random_change, verdict))
    table = pd.DataFrame(rows, columns=["attention", "effect", "random", "verdict"])
    return table.assign(row=inputs.pairs.target_indices)


def build_sentence_diagnostic(
    run: LoadedRun, model_name: str, mode: Mode, pair_count: int = SAMPLE_PAIR_COUNT
) -> CachedDiagnostic:
    model = run.get_model(model_name)
    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-sentences-{pair_count}",
        select_indices=lambda: sample_review_indices(model, mode, has_enough_sentences, pair_count),
        measure_batch=lambda batch: measure_sentence_removal(model, build_review_inputs(model, mode, batch)),
    )


def _delete_spans(text: str, spans: np.ndarray) -> str:
    """Delete `spans`, which are ascending character offsets of shape (N, 2)."""
    for start, end in spans[::-1]:
        text = text[:start] + text[end:]
    return clean_text(text)


def delete_top_words(
    model: Recommender, review_index: int, peer_method: WordAttributionMethod | None = None
) -> dict[str, str]:
    """Return the review without a fifth of its input words, selected by "attention", "effect", "random" and "peer"."""
    corpus = model.context.corpus
    scorer = MaskedScorer(model, build_review_inputs(model, REVIEW_GIVEN, np.array([review_index])))
    output, gradients = scorer.compute_word_gradients()
    sentence_indices = scorer.inputs.sentence_indices.ravel()
    word_spans = np.concatenate(
        [
            corpus.sentence_spans[index, 0] + np.array(find_word_spans(corpus.get_sentence_text(index)))
            for index in sentence_indices
        ]
    )
    attention = convert_to_array(output.word_attention, len(sentence_indices), -1)
    sentence_attention = convert_to_array(output.sentence_attention, len(sentence_indices), -1)
    assert gradients is not None
    assert attention is not None
    if sentence_attention is not None:
        attention = attention * sentence_attention
    word_mask = build_length_mask(corpus.word_counts[sentence_indices])
    word_indices = np.nonzero(word_mask)
    # Effects of opposite signs would cancel, so words are ranked in the direction of the whole text's effect.
    direction = np.copysign(1, _compute_text_shapley_value(scorer))
    importances = {
        "attention": attention[word_indices],
        "effect": gradients[word_indices] * direction,
        "random": np.random.default_rng(review_index).random(len(word_spans)),
    }
    if peer_method:
        importances["peer"] = peer_method(scorer) * direction
    return {
        method: _delete_spans(corpus.texts[review_index], word_spans[np.sort(select_top_fraction(importance))])
        for method, importance in importances.items()
    }


def measure_word_removal(
    model: Recommender, review_indices: np.ndarray, peer_method: WordAttributionMethod | None = None
) -> pd.DataFrame:
    """Remove a fifth of each review's words. A mask cannot hide a word, so the shortened text is encoded again.

    Args:
        model: A model with word attention in review-given mode.
        review_indices: Shape (B,).
        peer_method: Another attribution method to measure, in the column `peer`.

    Returns:
        For each review, the absolute rating change for the selection by `attention`, by `effect` and at `random`,
        and its index `row`.
    """
    context, inputs = model.context, build_review_inputs(model, REVIEW_GIVEN, review_indices)
    texts = pd.DataFrame([delete_top_words(model, index, peer_method) for index in review_indices])
    corpus = Corpus.build(list(texts.to_numpy().ravel()), context.corpus.vocabulary)
    pairs = context.data.get_review_pairs(review_indices.repeat(len(texts.columns)))
    shortened_ratings = compute_ratings(model, model.build_inputs(pairs, REVIEW_GIVEN, corpus)).reshape(texts.shape)
    changes = shortened_ratings - compute_ratings(model, inputs)[:, None]
    return pd.DataFrame(np.abs(changes), columns=texts.columns).assign(row=review_indices)


def has_word_attention(model: Recommender, review_index: int) -> bool:
    """Return whether `model` attends to single words, which shows only in its output for a review."""
    scorer = MaskedScorer(model, build_review_inputs(model, REVIEW_GIVEN, np.array([review_index])))
    return scorer.compute_word_gradients()[1] is not None


def build_word_diagnostic(
    run: LoadedRun, model_name: str, mode: Mode, pair_count: int = SAMPLE_PAIR_COUNT
) -> CachedDiagnostic | None:
    """Return None unless the model has word attention in review-given mode and a review is long enough."""
    model = run.get_model(model_name)
    if mode != REVIEW_GIVEN or not model.capabilities.has_attention:
        return None
    review_indices = shuffle_held_out_indices(run.context, mode)
    review_indices = review_indices[run.context.corpus.text_lengths[review_indices] >= MIN_WORD_COUNT][:pair_count]
    if not len(review_indices) or not has_word_attention(model, review_indices[0]):
        return None
    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-words-{pair_count}",
        select_indices=lambda: review_indices,
        measure_batch=lambda batch: measure_word_removal(model, batch),
        batch_size=WORD_REMOVAL_BATCH_SIZE,
    )
