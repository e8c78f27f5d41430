"""The titles and rule descriptions of case groups, and the labels of their predictions."""

from recsys.core.modes import RANKING
from recsys.evaluation.case_selection import MAX_COLD_START_REVIEWS, CaseGroup, CaseRule, Prediction
from recsys.models.registry import format_model_name
from recsys.reporting.text.labels import MODE_NAMES

CASE_GROUP_TITLES: dict[CaseRule, str] = {
    "best": "Best",
    "worst": "Worst",
    "disagreement": "Models disagree",
    "cold_start": "Cold start",
    "item_cold_start": "Cold start",
    "text_shift": "Text changed the answer",
}
_COLD_START_LIMIT = f"at most {MAX_COLD_START_REVIEWS} training reviews, the fewest first"
_RULE_DESCRIPTIONS: dict[CaseRule, str] = {
    "best": "The smallest errors, each with a different actual rating.",
    "worst": "The largest errors.",
    "disagreement": "Two models in the same mode differ by a quarter of a star or more, the widest first.",
    "cold_start": f"The user or the item has {_COLD_START_LIMIT}.",
    "item_cold_start": f"No user has a second review, so only items count: {_COLD_START_LIMIT}.",
    "text_shift": "Reading the review moves one model's rating by half a star or more, the largest move first. "
    "The two modes answer different questions, so neither is the winner.",
}
_RANKING_RULE_DESCRIPTIONS: dict[CaseRule, str] = {
    **_RULE_DESCRIPTIONS,
    "best": "The item that the user went on to review was ranked highest.",
    "worst": "The item that the user went on to review was ranked lowest.",
    "disagreement": "Two models fall on opposite sides of the top ten, the largest ratio of ranks first.",
}
_MISSING_MODEL_DESCRIPTIONS: dict[CaseRule, str] = {
    "disagreement": "No other model of this run answers in this mode.",
    "text_shift": "This run has no model that reads the review.",
}


def describe_case_rule(group: CaseGroup) -> str:
    description = (_RANKING_RULE_DESCRIPTIONS if group.mode == RANKING else _RULE_DESCRIPTIONS)[group.rule]
    if group.is_fallback:
        return f"None do here, so these are in {MODE_NAMES[group.mode].lower()} mode. {description}"
    return description


def describe_empty_group(group: CaseGroup) -> str:
    return _MISSING_MODEL_DESCRIPTIONS[group.rule] if group.lacks_model else "No held-out pair fits this rule."


def format_prediction_label(prediction: Prediction) -> str:
    return f"{format_model_name(prediction.model)}, {MODE_NAMES[prediction.mode].lower()}"


def format_prediction_value(prediction: Prediction) -> str:
    return f"No. {prediction.value:,.0f}" if prediction.mode == RANKING else f"{prediction.value:.2f}"
