"""Plausibility of attributions: agreement with a planted sentence, or with the user's held-out review."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from recsys.core.modes import RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.data.synthetic import generate_sample
from recsys.evaluation.diagnostics.cache import (
    SAMPLE_PAIR_COUNT,
    CachedDiagnostic,
    build_review_inputs,
    sample_review_indices,
    shuffle_held_out_indices,
)
from recsys.evaluation.diagnostics.faithfulness import compute_sentence_attention, compute_sentence_attributions
from recsys.explain.faithfulness import RANDOM_SET_COUNT
from recsys.explain.recommendations import select_reasons
from recsys.inference.held_out import get_held_out_indices
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, RunContext, get_item_reviews
from recsys.runs.loaded_run import LoadedRun
from recsys.text.corpus import Corpus
from recsys.text.segmentation import split_words

ITEM_SIDE_INDEX = SIDES_BY_MODE[RANKING].index("item")


def find_planted_sentences(context: RunContext, planted: pd.DataFrame) -> dict[int, int]:
    """Map each held-out review index to the index of its sentence that equals `planted.decisive`, if it has one."""
    planted = planted[planted.decisive != ""]
    review_indices = context.data.find_pairs(planted.user_id, planted.item_id).target_indices
    held_out_indices = set(get_held_out_indices(context, REVIEW_GIVEN))
    return {
        review_index: sentence_index
        for review_index, text in zip(review_indices, planted.decisive, strict=True)
        if review_index in held_out_indices
        for sentence_index in context.corpus.get_review_sentences(np.array([review_index]))
        if context.corpus.get_sentence_text(sentence_index) == text
    }


def measure_planted_hits(
    model: Recommender, review_indices: np.ndarray, planted_sentences: dict[int, int]
) -> pd.DataFrame:
    """Test whether each review's planted sentence has the highest attribution.

    Args:
        model: A model that supports review-given mode.
        review_indices: Shape (B,).
        planted_sentences: The result of `find_planted_sentences`.

    Returns:
        For each review (`row`), 1 or 0 by `attention` and by absolute `effect`, and the hit probability at `random`.
    """
    inputs = build_review_inputs(model, REVIEW_GIVEN, review_indices)
    attributions = compute_sentence_attributions(model, inputs)
    rows = []
    for review_index, sentence_indices, pair in zip(review_indices, inputs.sentence_indices, attributions, strict=True):
        is_planted = (sentence_indices.flat[pair.slots] == planted_sentences[review_index]).astype(float)
        attention_hit = np.nan if pair.attention is None else is_planted[pair.attention.argmax()]
        rows.append((review_index, attention_hit, is_planted[np.abs(pair.effects).argmax()], is_planted.mean()))
    return pd.DataFrame(rows, columns=["row", "attention", "effect", "random"])


def build_planted_diagnostic(run: LoadedRun, model_name: str, mode: Mode) -> CachedDiagnostic | None:
    """Return None unless the run is of the synthetic sample and `mode` is review given."""
    if mode != REVIEW_GIVEN or not run.manifest.synthetic:
        return None

    @cache
    def get_planted_sentences() -> dict[int, int]:
        # An installed package has no sample_data/planted.csv, and the generator returns the same table.
        return find_planted_sentences(run.context, generate_sample().planted)

    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-planted",
        select_indices=lambda: np.array(list(get_planted_sentences()), int),
        measure_batch=lambda batch: measure_planted_hits(run.get_model(model_name), batch, get_planted_sentences()),
    )


def compute_rouge_1(candidate_words: Sequence[str], reference_words: Sequence[str]) -> float:
    """Return the unigram F1 score, without stemming or stop-word removal."""
    overlap_count = (Counter(candidate_words) & Counter(reference_words)).total()
    return 2 * overlap_count / (len(candidate_words) + len(reference_words))


def _has_item_and_target_text(corpus: Corpus, inputs: ModelInputs) -> np.ndarray:
    """Return a mask of the pairs that have both item sentences and a target review with text, shape (B,)."""
    has_item_text = (inputs.sentence_indices[:, ITEM_SIDE_INDEX] >= 0).any(1)
    return has_item_text & (corpus.sentence_counts[inputs.pairs.target_indices] > 0)


def _sample_words(corpus: Corpus, sentence_indices: np.ndarray, word_count: int, rng: np.random.Generator) -> list[str]:
    """Return the first `word_count` words of a random permutation of the sentences `sentence_indices`."""
    shuffled = rng.permutation(sentence_indices)
    sentence_count = np.searchsorted(np.cumsum(corpus.word_counts[shuffled]), word_count) + 1
    words = [word for index in shuffled[:sentence_count] for word in split_words(corpus.get_sentence_text(index))]
    return words[:word_count]


def measure_reason_overlap(model: Recommender, review_indices: np.ndarray) -> pd.DataFrame:
    """Compare the reason sentences of a recommendation with the held-out review.

    Args:
        model: A ranking model with sentence attention.
        review_indices: Shape (B,). Pairs without item text or without target text are omitted.

    Returns:
        For each review (`row`), the ROUGE-1 of the `reasons`, and of as many words of the item's sentences at `random`.
    """
    data, corpus = model.context.data, model.context.corpus
    inputs = build_review_inputs(model, RANKING, review_indices)
    attention = compute_sentence_attention(model, inputs)
    assert attention is not None
    rows = []
    for batch_index in np.flatnonzero(_has_item_and_target_text(corpus, inputs)):
        review_index, item_side = review_indices[batch_index], (batch_index, ITEM_SIDE_INDEX)
        reasons = select_reasons(model, inputs.sentence_indices[item_side], attention[item_side])
        reason_words = [word for reason in reasons for word in split_words(reason.text)]
        review_words = split_words(corpus.texts[review_index])
        item_reviews = get_item_reviews(data, data.item_indices[review_index], review_index)
        item_sentences, rng = corpus.get_review_sentences(item_reviews), np.random.default_rng(review_index)
        random_scores = [
            compute_rouge_1(_sample_words(corpus, item_sentences, len(reason_words), rng), review_words)
            for _ in range(RANDOM_SET_COUNT)
        ]
        rows.append((review_index, compute_rouge_1(reason_words, review_words), np.mean(random_scores)))
    return pd.DataFrame(np.array(rows).reshape(-1, 3), columns=["row", "reasons", "random"]).astype({"row": int})


def build_reason_diagnostic(
    run: LoadedRun, model_name: str, mode: Mode, pair_count: int = SAMPLE_PAIR_COUNT
) -> CachedDiagnostic | None:
    """Return None unless `mode` is ranking and the model has sentence attention."""
    if mode != RANKING:
        return None
    model, first_index = run.get_model(model_name), shuffle_held_out_indices(run.context, mode)[:1]
    if not len(first_index) or compute_sentence_attention(model, build_review_inputs(model, mode, first_index)) is None:
        return None
    is_usable = partial(_has_item_and_target_text, run.context.corpus)
    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-reasons-{pair_count}",
        select_indices=lambda: sample_review_indices(model, mode, is_usable, pair_count),
        measure_batch=partial(measure_reason_overlap, model),
    )
