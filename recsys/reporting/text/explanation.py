"""Sentences about an Explanation, for the pages and the exports. All are literal text, never markup."""

from collections.abc import Sequence

from recsys.core.formatting import pluralize
from recsys.core.metrics import TOP_K
from recsys.core.modes import RANKING
from recsys.explain.record import NEGLIGIBLE_FRACTION, Explanation, GroupAttribution, Unedited, Verdict
from recsys.models.registry import format_model_name
from recsys.reporting.text.labels import SOURCE_NAMES

_VERDICT_SENTENCES: dict[Verdict, str] = {
    "supported": "Supported: the sentences that the model looked at most also matter to its score.",
    "no better than random": (
        "No better than random: the sentences that the model looked at most matter no more than others, "
        "so go by the effects."
    ),
    "text barely matters": "Text barely matters: the highlights are not the reason for this score.",
    "too little text": "Too little text: there are not enough sentences to test the model's attention.",
}
_MAX_QUOTE_COUNT = 3
_MAX_QUOTE_LENGTH = 90


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1].rstrip()}…"


def get_score_name(explanation: Explanation) -> str:
    return "score" if explanation.mode == RANKING else "predicted rating"


def get_source_label(explanation: Explanation, name: str) -> str:
    if name == "text" and not explanation.reads_review:
        return "Text of other reviews"
    return SOURCE_NAMES.get(name, name)


def describe_edits(explanation: Explanation) -> str:
    """Return what the analyst changed, such as "the review edited, 1 sentence taken out", or an empty string."""
    removed_item_ids = {item.item_id for item in explanation.history if item.removed}
    removed_counts = {
        "sentence": sum(
            sentence.removed and sentence.item_id not in removed_item_ids for sentence in explanation.sentences
        ),
        "earlier item": len(removed_item_ids),
    }
    edits = [f"{pluralize(count, noun)} taken out" for noun, count in removed_counts.items() if count]
    if explanation.is_text_edited:
        edits.insert(0, "the review edited" if explanation.actual_review else "a review typed")
    return ", ".join(edits) or ("the review deleted" if explanation.unedited else "")


def _format_prediction(explanation: Explanation) -> str:
    model, title = format_model_name(explanation.model), explanation.title
    if explanation.mode != RANKING:
        return f"{model} predicts {explanation.prediction:.2f} out of {explanation.scale[1]:g} for {title}"
    if explanation.rank is None:
        return f"{model} gives {title} a score of {explanation.prediction:.2f}"
    total = f" of {explanation.ranked:,}" if explanation.ranked else ""
    return f"{model} ranks {title} number {explanation.rank:,}{total}"


def _format_unedited_prediction(explanation: Explanation, unedited: Unedited) -> str:
    if explanation.mode != RANKING:
        return f"it predicts {unedited.prediction:.2f}"
    if explanation.rank is None:
        return f"the score is {unedited.prediction:.2f}"
    return f"it is number {unedited.rank:,}"


def format_headline(explanation: Explanation) -> str:
    """State the prediction, the analyst's edits with the unedited prediction, and the actual rating."""
    text = _format_prediction(explanation)
    if edits := describe_edits(explanation):
        text = f"With the analyst's edits ({edits}), {text}"
        if explanation.unedited:
            text += f". Without them {_format_unedited_prediction(explanation, explanation.unedited)}"
    if explanation.actual is not None:
        text += f"; the user rated it {explanation.actual:g}"
    return f"{text}."


def format_reason(explanation: Explanation) -> str:
    """Name the source, the history item and the sentence with the largest effects, omitting negligible ones."""
    min_effect = NEGLIGIBLE_FRACTION * explanation.large_effect
    has_text_reasons = explanation.reranked is not False
    excluded_names = ["base", "clipping"] if has_text_reasons else ["base", "text"]
    sources = [source for source in explanation.sources if source.name not in excluded_names]
    top_source = max(sources, key=lambda source: abs(source.value), default=None)
    top_item = max(explanation.history, key=lambda item: abs(item.effect or 0), default=None)
    top_sentence = max(explanation.sentences, key=lambda sentence: abs(sentence.effect or 0), default=None)

    reasons = []
    if top_source and abs(top_source.value) >= min_effect:
        subject = "The largest part" if has_text_reasons else "The largest part apart from the text"
        label = get_source_label(explanation, top_source.name).lower()
        reasons.append(f"{subject}: {label} ({top_source.value:+.2f}).")
    if top_item and abs(top_item.effect or 0) >= min_effect:
        title = truncate_text(top_item.title, _MAX_QUOTE_LENGTH)
        qualifier = ", which the user disliked" if top_item.disliked else ""
        reasons.append(f"The earlier item that counts most is {title}{qualifier} ({top_item.effect:+.2f}).")
    if has_text_reasons and top_sentence and abs(top_sentence.effect or 0) >= min_effect:
        quote = truncate_text(top_sentence.text, _MAX_QUOTE_LENGTH)
        reasons.append(f"The sentence that counts most is “{quote}” ({top_sentence.effect:+.2f}).")
    if reasons:
        return " ".join(reasons)
    subject = "Nothing" if has_text_reasons else "Apart from the text, nothing"
    return f"{subject} moves the {get_score_name(explanation)} far from its starting point."


def describe_change(explanation: Explanation) -> str:
    """Return how the analyst's edits change the prediction, or an empty string if there are none."""
    if not (unedited := explanation.unedited):
        return ""
    before, after = f"{unedited.prediction:z.2f}", f"{explanation.prediction:z.2f}"
    name = get_score_name(explanation)
    text = f"leave the {name} at {after}" if before == after else f"move the {name} from {before} to {after}"
    if unedited.rank and unedited.rank != explanation.rank:
        text += f", and move the rank from {unedited.rank:,} to {explanation.rank:,}"
    return f"Your edits {text}."


def format_verdict(explanation: Explanation) -> str:
    faithfulness = explanation.faithfulness
    if faithfulness is None:
        reason = "this model has no attention over sentences" if explanation.sentences else "no text was read"
        return f"Not tested: {reason}."
    if faithfulness.verdict == "too little text":
        return _VERDICT_SENTENCES[faithfulness.verdict]
    top_k = faithfulness.top_k
    removed = "most attended sentence" if top_k == 1 else f"{top_k} most attended sentences"
    return (
        f"{_VERDICT_SENTENCES[faithfulness.verdict]} Removing the {removed} moves the {get_score_name(explanation)} by "
        f"{faithfulness.removed_top:.3f}; removing as many at random moves it by {faithfulness.removed_random:.3f}."
    )


def format_counterfactual(explanation: Explanation) -> str | None:
    counterfactual = explanation.counterfactual
    if counterfactual is None:
        return None
    texts = [explanation.sentences[index].text for index in counterfactual.sentences]
    quotes = [f"“{truncate_text(text, _MAX_QUOTE_LENGTH)}”" for text in texts[:_MAX_QUOTE_COUNT]]
    if len(texts) > _MAX_QUOTE_COUNT:
        quotes.append(f"{len(texts) - _MAX_QUOTE_COUNT} more")
    if explanation.mode == RANKING and explanation.rank and counterfactual.rank:
        change = f"the item falls from number {explanation.rank:,} to number {counterfactual.rank:,}"
    else:
        score_name = get_score_name(explanation)
        change = f"the {score_name} moves from {explanation.prediction:.2f} to {counterfactual.prediction:.2f}"
    if len(texts) == 1:
        return f"Without the sentence {quotes[0]}, {change}."
    minimality = "No smaller set is enough." if counterfactual.smallest else "A smaller set may be enough."
    return f"Without {len(texts)} sentences ({', '.join(quotes[:-1])} and {quotes[-1]}), {change}. {minimality}"


def describe_missing_counterfactual(explanation: Explanation) -> str:
    if explanation.mode != RANKING:
        return "No set of sentences was found whose removal moves the rating by half a star."
    if explanation.rank is None or explanation.rank > TOP_K:
        return "The item is not in this user's top ten, so it cannot drop out."
    return "No set of the item's sentences was found whose removal drops it out of the top ten."


def format_contrast(first_title: str, second_title: str, gap: float, sources: Sequence[GroupAttribution]) -> str:
    """State `gap`, the first item's score minus the second's, and the source that contributes most to it."""
    if abs(gap) < 0.005:
        return f"{first_title} and {second_title} score almost the same."
    top_source = max(sources, key=lambda source: source.value * gap)
    relation = "above" if gap > 0 else "below"
    label = SOURCE_NAMES[top_source.name].lower()
    return f"{first_title} scores {abs(gap):.2f} {relation} {second_title}. The largest part: {label}."
