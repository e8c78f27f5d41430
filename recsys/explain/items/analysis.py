"""The analysis of one item: sentence effects over its reviews, their themes, and their trend over time."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.core.modes import REVIEW_GIVEN
from recsys.data.dataset import Dataset
from recsys.data.indices import TRAIN
from recsys.explain.explainer import get_large_effect
from recsys.explain.items.attribution import compute_sentence_effects, subsample_within_budget
from recsys.explain.items.clustering import cluster_sentences
from recsys.explain.items.schema import Direction, ItemAnalysis, Period, SentenceAttribution, Theme
from recsys.explain.notices import SYNTHETIC
from recsys.explain.record import NEGLIGIBLE_FRACTION, Provenance
from recsys.models.inputs import RunContext
from recsys.runs.loaded_run import LoadedRun
from recsys.text.segmentation import split_words

MIN_RELIABLE_REVIEW_COUNT = 10
MIN_RELATIVE_EFFECT = 0.25  # of the largest effect in the same review
PERIOD_FORMATS = {"M": "%b %Y", "Q": "Q%q %Y", "Y": "%Y"}  # by pandas frequency, finest first
PERIOD_LIMIT_RANGE = (4, 16)  # bounds the maximum number of periods
MIN_REVIEWS_PER_PERIOD = 2  # on average


def _resolve_model_name(run: LoadedRun, model_name: str | None) -> str:
    """Return `model_name`, or the default for None, after validating that the model reads a given review."""
    supported_names = run.list_models(REVIEW_GIVEN)
    if not run.data.has_text.any():
        raise UserError("The reviews of this run have no text, so there are no themes to find.")
    if not supported_names:
        raise UserError(
            "Themes need a model that reads a given review, and this run has none.",
            remedy=Remedy("add_model", value="hnner"),
        )
    if model_name is not None and model_name not in supported_names:
        raise UserError(f"Themes need a model that reads a given review. Choose from {', '.join(supported_names)}.")
    return model_name or supported_names[0]


def _get_review_dates(data: Dataset, review_indices: np.ndarray) -> pd.Series:
    return pd.to_datetime(data.reviews.timestamp.iloc[review_indices], unit="s")


def _classify_direction(effect: float, min_effect: float) -> Direction | None:
    if abs(effect) < min_effect:
        return None
    return "lifts" if effect > 0 else "sinks"


def _build_attributions(context: RunContext, effects: dict[int, float], min_effect: float) -> list[SentenceAttribution]:
    """Build a record for each entry of `effects`, which is keyed by sentence index."""
    sentence_indices = list(effects)
    review_indices, spans = (
        context.corpus.sentence_review_indices[sentence_indices],
        context.corpus.sentence_spans[sentence_indices].tolist(),
    )
    # A neutral sentence dilutes a strong one in the same review, and so gets a small effect of the opposite sign.
    largest_effects = pd.Series(list(effects.values()), dtype=float).abs().groupby(review_indices).transform("max")
    reviews = context.data.reviews.iloc[review_indices].assign(
        date=_get_review_dates(context.data, review_indices).array,
        min_effect=(MIN_RELATIVE_EFFECT * largest_effects).clip(lower=min_effect).array,
    )
    return [
        SentenceAttribution(
            review_id=review.review_id,
            user_id=review.user_id,
            rating=review.rating,
            date=None if pd.isna(review.date) else review.date.date().isoformat(),
            start=start,
            end=end,
            text=review.text[start:end],
            effect=effect,
            direction=_classify_direction(effect, review.min_effect),
        )
        for review, (start, end), effect in zip(reviews.itertuples(), spans, effects.values(), strict=True)
    ]


def _iterate_themes(
    context: RunContext, sentence_indices: np.ndarray, attributions: list[SentenceAttribution], title: str
) -> Iterator[Theme]:
    """Cluster each direction separately, so that praise and complaints about one aspect do not cancel."""
    review_indices = context.corpus.sentence_review_indices[sentence_indices]
    effects = np.array([attribution.effect for attribution in attributions])
    # The item's title does not distinguish its themes, and a user id must not appear in a theme's name.
    ignored_words = {*split_words(title), *(attribution.user_id.lower() for attribution in attributions)}
    for direction in reversed(get_args(Direction)):
        indices = np.flatnonzero([attribution.direction == direction for attribution in attributions])
        for cluster in cluster_sentences(context, sentence_indices[indices], abs(effects[indices]), ignored_words):
            members = indices[cluster.members]
            member_reviews = np.unique(review_indices[members])
            yield Theme(
                name=", ".join(cluster.words),
                direction=direction,
                reviews=len(member_reviews),
                effect=effects[members].sum() / len(set(review_indices)),
                mean_rating=context.data.ratings[member_reviews].mean(),
                sentences=members.tolist(),
            )


def _iterate_periods(
    data: Dataset, review_indices: np.ndarray, sampled_reviews: np.ndarray, reviews_by_theme: list[np.ndarray]
) -> Iterator[Period]:
    """Yield months, quarters or years: the finest with `MIN_REVIEWS_PER_PERIOD`, within `PERIOD_LIMIT_RANGE`.

    Args:
        data: The run's data.
        review_indices: All reviews of the item, shape (N,).
        sampled_reviews: The indices of those whose sentence effects were computed.
        reviews_by_theme: For each theme, the indices of the reviews that mention it.
    """
    dates = _get_review_dates(data, review_indices)
    if dates.isna().all():
        return
    max_period_count = np.clip(len(review_indices) // MIN_REVIEWS_PER_PERIOD, *PERIOD_LIMIT_RANGE)
    ranges = {frequency: pd.period_range(dates.min(), dates.max(), freq=frequency) for frequency in PERIOD_FORMATS}
    frequency = next((frequency for frequency, periods in ranges.items() if len(periods) <= max_period_count), "Y")
    review_periods = dates.dt.to_period(frequency).array
    for period in ranges[frequency]:
        period_reviews = review_indices[review_periods == period]
        yield Period(
            name=period.strftime(PERIOD_FORMATS[frequency]),
            reviews=len(period_reviews),
            mean_rating=data.ratings[period_reviews].mean() if len(period_reviews) else None,
            read=np.isin(period_reviews, sampled_reviews).sum(),
            mentions=[np.isin(period_reviews, theme_reviews).sum() for theme_reviews in reviews_by_theme],
        )


def _iterate_notices(
    run: LoadedRun, text_review_count: int, sampled_reviews: np.ndarray, attributed_sentence_count: int
) -> Iterator[str]:
    sample_size = len(sampled_reviews)
    if run.manifest.synthetic:
        yield SYNTHETIC
    if not text_review_count:
        yield "No review of this item has text, so there are no themes to find."
        return
    if sample_size < text_review_count:
        yield (
            f"To answer promptly, {sample_size:,} of the {text_review_count:,} reviews with text were read, evenly "
            "spaced from the latest to the first. Themes, counts and search cover those."
        )
    elif sample_size < MIN_RELIABLE_REVIEW_COUNT:
        yield "This item has few reviews with text, so take its themes as hints."
    if unread_count := run.context.corpus.sentence_counts[sampled_reviews].sum() - attributed_sentence_count:
        yield f"The model stops before the end of a very long review. Sentences left unread: {unread_count:,}."
    if train_count := (run.data.partitions[sampled_reviews] == TRAIN).sum():
        yield (
            f"The model was trained on {train_count:,} of the {sample_size:,} reviews read. Effects say what moves "
            "its estimate of a rating, which need not be what moved the reviewer."
        )


def analyze_item(run: LoadedRun, item_id: str, *, model: str | None = None) -> ItemAnalysis:
    """Find the sentences and themes that raise and lower the predicted ratings of one item's reviews.

    Args:
        run: The run that holds the data and the model.
        item_id: The item to analyze.
        model: The name of a model that supports the review-given mode, or None for the run's default.

    Raises:
        UserError: If the run has no such item, no review text, or no such model.
    """
    data, context = run.data, run.context
    item_index = data.item_ids.get_indexer([str(item_id)])[0]
    if item_index < 0:
        raise UserError(f"This run has no item {item_id}.")
    model_name = _resolve_model_name(run, model)
    rating_model = run.get_model(model_name)
    title, review_indices = data.titles[item_index], data.reviews_by_item[item_index]

    text_reviews = review_indices[context.corpus.sentence_counts[review_indices] > 0]
    sampled_reviews = subsample_within_budget(rating_model, text_reviews)
    effects = compute_sentence_effects(rating_model, sampled_reviews)
    sentence_indices = np.array(list(effects), int)
    large_effect = get_large_effect(rating_model, REVIEW_GIVEN)
    attributions = _build_attributions(context, effects, NEGLIGIBLE_FRACTION * large_effect)
    themes = list(_iterate_themes(context, sentence_indices, attributions, title))
    reviews_by_theme = [context.corpus.sentence_review_indices[sentence_indices[theme.sentences]] for theme in themes]
    return ItemAnalysis(
        model=model_name,
        item_id=str(item_id),
        title=title,
        reviews=len(review_indices),
        read=len(sampled_reviews),
        mean_rating=data.ratings[review_indices].mean(),
        scale=data.scale,
        large_effect=large_effect,
        themes=themes,
        sentences=attributions,
        trend=list(_iterate_periods(data, review_indices, sampled_reviews, reviews_by_theme)),
        notices=list(_iterate_notices(run, len(text_reviews), sampled_reviews, len(sentence_indices))),
        provenance=Provenance(**run.provenance),
    )
