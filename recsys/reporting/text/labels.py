"""Display names and definitions of modes, sides, sources and splits."""

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode, Side

MODE_NAMES: dict[Mode, str] = {REVIEW_GIVEN: "Review given", HISTORY_ONLY: "History only", RANKING: "Ranking"}
MODE_TASK_NAMES: dict[Mode, str] = {
    REVIEW_GIVEN: "Rating, review given",
    HISTORY_ONLY: "Rating, history only",
    RANKING: "Ranking",
}
MODE_MEANINGS: dict[Mode, str] = {
    REVIEW_GIVEN: "The model reads the review and estimates the rating that goes with it.",
    HISTORY_ONLY: "The model predicts the rating from the user's and the item's other reviews.",
    RANKING: "The model scores how likely this user is to choose the item next.",
}
SIDE_NAMES: dict[Side, str] = {
    "review": "This review",
    "user": "What this user wrote",
    "item": "What others wrote about this item",
}
SOURCE_NAMES = {
    "base": "Starting point",
    "ids and factors": "Who the user and the item are",
    "sequence": "The user's recent items",
    "topics": "Topics",
    "text": "Review text",
    "clipping": "Kept within the rating scale",
}
SPLIT_NAMES = {
    "last": "Each user's latest review",
    "random": "A random fifth of the reviews",
    "time": "The newest fifth of the reviews",
    "column": "What the file's split column says",
}
PARTITION_LABELS = {
    "train": "Seen in training",
    "valid": "Held out (validation)",
    "test": "Held out (test)",
    None: "Not reviewed",
}

ATTENTION_MEANING = "What the model looked at. It need not be what mattered."
EFFECT_MEANING = (
    "What mattered: the score minus the score without that part. Effects of sentences, topics and earlier "
    "items are exact and need not add up. Word effects are an estimate."
)
