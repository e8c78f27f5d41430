"""Explain one pair with one model, in three steps: resolve the request, attribute the score, assemble the record."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from recsys.core.errors import UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.data.cleaning import clean_text
from recsys.data.splitting import PARTITION_NAMES
from recsys.explain import assembly, notices
from recsys.explain.attribution import MaskedScorer, build_singleton_sets
from recsys.explain.counterfactual import find_counterfactual
from recsys.explain.faithfulness import build_deletion_sets, does_text_matter, run_deletion_test
from recsys.explain.record import Explanation, Faithfulness, GroupAttribution, Provenance, Unedited, list_text_effects
from recsys.models.base import ModelOutput, Recommender
from recsys.models.inputs import ModelInputs
from recsys.models.masks import InputMask, apply_mask
from recsys.models.registry import MODELS
from recsys.models.scoring import compute_ranks, compute_ratings, score_unseen_items
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names
from recsys.text.corpus import Corpus
from recsys.text.segmentation import has_words

LARGE_RANKING_EFFECT = 0.25  # in log-odds; for a rating it is half a rating unit
MAX_TEXT_LENGTH = 200_000  # characters


@dataclass(frozen=True)
class ExplanationRequest:
    """A pair to explain, with the analyst's edits. Drafts store these fields by name."""

    user_id: str
    item_id: str
    model: str | None = None  # None selects the run's default model for the mode
    mode: str | None = None  # None selects the mode from the model and the review
    text: str | None = None  # replaces the stored review
    without_sentences: tuple[int, ...] = ()  # indices into `Explanation.sentences`
    without_history: tuple[str, ...] = ()  # item ids

    def __post_init__(self) -> None:
        if self.mode is not None and self.mode not in SIDES_BY_MODE:
            raise UserError(f"There is no mode {self.mode!r}. Choose from {', '.join(SIDES_BY_MODE)}.")


@dataclass(frozen=True, kw_only=True)
class _ResolvedRequest:
    request: ExplanationRequest
    model_name: str
    model: Recommender
    mode: Mode
    stored_review: str  # empty if the data does not hold the pair
    review: str  # `stored_review`, or the cleaned `request.text`
    original_inputs: ModelInputs  # before the removals
    inputs: ModelInputs  # after the removals

    @property
    def is_review_emptied(self) -> bool:
        """Whether every sentence of the given review is removed, so that the model predicts from history only."""
        return self.mode == REVIEW_GIVEN and not (self.inputs.sentence_indices >= 0).any()

    @property
    def has_removals(self) -> bool:
        return not (
            np.array_equal(self.inputs.sentence_indices, self.original_inputs.sentence_indices)
            and np.array_equal(self.inputs.history_indices, self.original_inputs.history_indices)
        )


@dataclass(frozen=True, kw_only=True)
class _Attribution:
    scorer: MaskedScorer  # its cache holds the masks of the topics and the history too
    output: ModelOutput
    prediction: float
    sources: list[GroupAttribution]
    sentence_effects: dict[int, float]  # by slot
    word_effects: np.ndarray | None  # (D * S, MAX_SENTENCE_WORDS)
    text_matters: bool
    faithfulness: Faithfulness | None


@dataclass(frozen=True, kw_only=True)
class _Ranking:
    model_name: str | None  # None if the run has no ranking model
    rank: int | None  # None also for an unknown item
    catalogue_scores: np.ndarray  # (item_count,) with -inf for the items that the user has seen; empty without `rank`


def explain_pair(run: LoadedRun, request: ExplanationRequest) -> Explanation:
    """Explain a model's prediction for one user and one item.

    Args:
        run: The run that holds the data and the model.
        request: The pair, the model, the mode and the analyst's edits.

    Raises:
        UserError: If the run has no such model for the mode, `request.text` exceeds `MAX_TEXT_LENGTH`, or an index in
            `request.without_sentences` is out of range.
    """
    resolved = _resolve_request(run, request)
    return _assemble_explanation(run, resolved, _attribute_score(resolved))


def get_large_effect(model: Recommender, mode: Mode) -> float:
    """Return the effect size that counts as large, in the units of the model's score."""
    return LARGE_RANKING_EFFECT if mode == RANKING else model.context.data.rating_unit / 2


def build_item_removal_mask(model: Recommender, inputs: ModelInputs, item_ids: Collection[str]) -> InputMask:
    """Return one mask that removes `item_ids` from the history of the single pair in `inputs`."""
    data = model.context.data
    mask = InputMask.build_unmasked(inputs, 1)
    is_removed = np.isin(data.item_indices[inputs.history_indices], data.item_ids.get_indexer(list(item_ids)))
    mask.history[is_removed & (inputs.history_indices >= 0)] = False
    return mask


# Step 1: resolve the model, the mode and the inputs.


def _resolve_request(run: LoadedRun, request: ExplanationRequest) -> _ResolvedRequest:
    if request.text and len(request.text) > MAX_TEXT_LENGTH:
        raise UserError(f"A review may have {MAX_TEXT_LENGTH:,} characters, and this one has {len(request.text):,}.")
    pairs = run.data.find_pairs([request.user_id], [request.item_id])
    target_index = int(pairs.target_indices[0])
    stored_review = run.data.reviews.text.array[target_index] if target_index >= 0 else ""
    review = stored_review if request.text is None else clean_text(request.text)
    model_name, mode = _resolve_model_and_mode(run, request, review)
    model = run.get_model(model_name)

    typed_corpus = None
    if mode == REVIEW_GIVEN and review != stored_review:
        typed_corpus = Corpus.build([review], run.context.corpus.vocabulary)
    original_inputs = model.build_inputs(pairs, mode, typed_corpus)
    return _ResolvedRequest(
        request=request,
        model_name=model_name,
        model=model,
        mode=mode,
        stored_review=stored_review,
        review=review,
        original_inputs=original_inputs,
        inputs=_apply_removals(model, original_inputs, request),
    )


def _is_rating_request(run: LoadedRun, request: ExplanationRequest) -> bool:
    if request.mode:
        return request.mode != RANKING
    if request.model:
        return run.get_model(request.model).capabilities.can_rate
    return bool(run.get_default_model_name(HISTORY_ONLY))


def _resolve_model_and_mode(run: LoadedRun, request: ExplanationRequest, review: str) -> tuple[str, Mode]:
    """Return the model's name and the mode. A rating is from history only unless the model can read `review`."""
    if not _is_rating_request(run, request):
        return run.resolve_model_name(request.model, RANKING), RANKING
    model_name = run.resolve_model_name(request.model, HISTORY_ONLY)
    supports_review = REVIEW_GIVEN in run.get_model(model_name).capabilities.modes
    if request.mode != HISTORY_ONLY and supports_review and has_words(review):
        return model_name, REVIEW_GIVEN
    return model_name, HISTORY_ONLY


def _apply_removals(model: Recommender, inputs: ModelInputs, request: ExplanationRequest) -> ModelInputs:
    slots = np.flatnonzero(inputs.sentence_indices >= 0)
    for index in request.without_sentences:
        if not 0 <= index < len(slots):
            raise UserError(f"There is no sentence at position {index}: the model read {len(slots)}.")
    mask = build_item_removal_mask(model, inputs, request.without_history)
    mask.sentences.flat[slots[list(request.without_sentences)]] = False
    return apply_mask(model.context, inputs, mask)


# Step 2: attribute the score to the input groups, the sentences and the words.


def _attribute_score(resolved: _ResolvedRequest) -> _Attribution:
    model, mode, inputs = resolved.model, resolved.mode, resolved.inputs
    scorer = MaskedScorer(model, inputs)
    output, word_effects = scorer.compute_word_gradients()
    attention = assembly.convert_to_array(output.sentence_attention, -1)
    deletion_sets = build_deletion_sets(scorer, attention)
    scorer.prefetch_scores(
        {
            "sentences": [*build_singleton_sets(scorer.slots), *deletion_sets],
            "topics": build_singleton_sets(assembly.select_main_topics(inputs.topic_distributions[0])),
            "history": build_singleton_sets(scorer.history_slots),
        }
    )

    prediction = scorer.score if mode == RANKING else float(np.clip(scorer.score, *model.context.data.scale))
    source_scorer = scorer
    if resolved.is_review_emptied:
        source_scorer = MaskedScorer(model, model.build_inputs(inputs.pairs, HISTORY_ONLY))
    sources = source_scorer.compute_shapley_values(prediction)
    sentence_effects = scorer.compute_leave_one_out_effects("sentences", scorer.slots)
    text_effects = list_text_effects(sentence_effects.values(), sources)
    text_matters = does_text_matter(text_effects, get_large_effect(model, mode))
    return _Attribution(
        scorer=scorer,
        output=output,
        prediction=prediction,
        sources=sources,
        sentence_effects=sentence_effects,
        word_effects=word_effects,
        text_matters=text_matters,
        faithfulness=None if attention is None else run_deletion_test(scorer, deletion_sets, text_matters=text_matters),
    )


# Step 3: assemble the record, with the predictions and the notices that accompany the attribution.


def _assemble_explanation(run: LoadedRun, resolved: _ResolvedRequest, attribution: _Attribution) -> Explanation:
    data, request, model, mode = run.data, resolved.request, resolved.model, resolved.mode
    scorer, output, original_inputs = attribution.scorer, attribution.output, resolved.original_inputs
    item_index, target_index = int(scorer.inputs.pairs.item_indices[0]), int(scorer.inputs.pairs.target_indices[0])
    title = data.titles[item_index] if item_index >= 0 else request.item_id
    original_slots = np.flatnonzero(original_inputs.sentence_indices >= 0).tolist()
    index_by_slot = {slot: index for index, slot in enumerate(original_slots)}

    rating_model_name, rating = _predict_rating(run, resolved, attribution.prediction)
    ranking = _predict_ranking(run, resolved)
    is_reranked = None
    if mode == RANKING and ranking.rank and model.candidate_count:
        is_reranked = ranking.rank <= model.candidate_count

    topics = assembly.build_topics(scorer, load_topic_names(run))
    sentences = assembly.build_sentences(
        run.context,
        original_inputs,
        output,
        sentence_effects=attribution.sentence_effects,
        word_effects=attribution.word_effects,
        user_id=request.user_id,
        item_id=request.item_id,
        title=title,
    )
    return Explanation(
        model=resolved.model_name,
        mode=mode,
        user_id=request.user_id,
        item_id=request.item_id,
        title=title,
        prediction=attribution.prediction,
        rating=rating,
        rating_model=rating_model_name,
        rank=ranking.rank,
        ranked=int(np.isfinite(ranking.catalogue_scores).sum()) or None,
        rank_model=ranking.model_name,
        actual=data.ratings[target_index] if target_index >= 0 else None,
        split=PARTITION_NAMES[data.partitions[target_index]] if target_index >= 0 else None,
        scale=data.scale,
        large_effect=get_large_effect(model, mode),
        sources=attribution.sources,
        topics=topics,
        sentences=sentences,
        history=assembly.build_history(scorer, original_inputs, output),
        co_attention=assembly.build_attention_matrix(scorer, index_by_slot, output, topics),
        review=resolved.review if mode == REVIEW_GIVEN else None,
        actual_review=resolved.stored_review or None,
        faithfulness=attribution.faithfulness,
        counterfactual=find_counterfactual(
            scorer, attribution.sentence_effects, index_by_slot, ranking.rank, ranking.catalogue_scores
        ),
        notices=list(_iterate_notices(run, resolved, attribution, is_reranked)),
        provenance=Provenance(**run.provenance),
        unedited=_predict_unedited(run, resolved) if _is_edited(run, resolved) else None,
        reranked=is_reranked,
    )


def _predict_rating(run: LoadedRun, resolved: _ResolvedRequest, prediction: float) -> tuple[str | None, float | None]:
    """Return the rating model's name and its rating. In ranking mode that is the run's default, if it has one."""
    if resolved.mode != RANKING:
        return resolved.model_name, prediction
    model_name = run.get_default_model_name(HISTORY_ONLY)
    if model_name is None:
        return None, None
    model = run.get_model(model_name)
    return model_name, compute_ratings(model, model.build_inputs(resolved.inputs.pairs, HISTORY_ONLY))[0]


def _predict_ranking(run: LoadedRun, resolved: _ResolvedRequest) -> _Ranking:
    """Rank the item with the explained model in ranking mode, and otherwise with the run's default ranking model."""
    if resolved.mode == RANKING:
        return _rank_item(run, resolved.model_name, resolved.inputs)
    model_name = run.get_default_model_name(RANKING)
    if model_name is None:
        return _Ranking(model_name=None, rank=None, catalogue_scores=np.empty(0))
    return _rank_item(run, model_name, run.get_model(model_name).build_inputs(resolved.inputs.pairs, RANKING))


def _rank_item(run: LoadedRun, model_name: str, inputs: ModelInputs) -> _Ranking:
    if inputs.pairs.item_indices[0] < 0:
        return _Ranking(model_name=model_name, rank=None, catalogue_scores=np.empty(0))
    model = run.get_model(model_name)
    scores = score_unseen_items(model.context, inputs, model.score_for_target_rank)
    rank = int(compute_ranks(model.context, scores, inputs.pairs.item_indices)[0])
    return _Ranking(model_name=model_name, rank=rank, catalogue_scores=scores[0])


def _is_edited(run: LoadedRun, resolved: _ResolvedRequest) -> bool:
    """Return whether the request removes an input, or changes a review that the model reads."""
    if resolved.has_removals:
        return True
    if resolved.review == resolved.stored_review:
        return False
    # The concatenation has words if either text has, so that deleting a review counts as well as typing one.
    _, mode = _resolve_model_and_mode(run, resolved.request, resolved.review + resolved.stored_review)
    return mode == REVIEW_GIVEN


def _predict_unedited(run: LoadedRun, resolved: _ResolvedRequest) -> Unedited:
    """Score the pair with its stored review and no removals."""
    model_name, mode = _resolve_model_and_mode(run, resolved.request, resolved.stored_review)
    model = run.get_model(model_name)
    inputs = model.build_inputs(resolved.inputs.pairs, mode)
    if mode != RANKING:
        return Unedited(prediction=compute_ratings(model, inputs)[0], rank=None)
    return Unedited(prediction=model.compute_scores(inputs)[0], rank=_rank_item(run, model_name, inputs).rank)


def _iterate_notices(
    run: LoadedRun, resolved: _ResolvedRequest, attribution: _Attribution, is_reranked: bool | None
) -> Iterator[str]:
    request, mode, review = resolved.request, resolved.mode, resolved.review
    is_review_requested = request.mode == REVIEW_GIVEN or request.text is not None
    if run.manifest.synthetic:
        yield notices.SYNTHETIC
    if mode in MODELS[resolved.model_name].reconstructed_modes:
        yield notices.RECONSTRUCTION
    if is_review_requested and mode == HISTORY_ONLY and not has_words(review):
        yield notices.NO_REVIEW
    if is_review_requested and mode != REVIEW_GIVEN and has_words(review):
        yield notices.REVIEW_UNREAD
    if resolved.is_review_emptied:
        yield notices.ALL_REMOVED
    if attribution.sentence_effects and not attribution.text_matters:
        yield notices.TEXT_BARELY_MATTERS
    if is_reranked is False:
        yield notices.NOT_RERANKED
    if mode == REVIEW_GIVEN and (language_notice := notices.get_language_notice(resolved.model, review)):
        yield language_notice
    yield from notices.iterate_input_notices(resolved.model, resolved.original_inputs)
