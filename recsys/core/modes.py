"""The three prediction modes, the text that each one reads, and the types of study."""

from typing import Final, Literal, get_args

Mode = Literal["review-given", "history-only", "ranking"]
Side = Literal["review", "user", "item"]
StudyType = Literal["baselines", "fusion", "ablation", "additions", "hyperparameters"]

REVIEW_GIVEN: Final = "review-given"
HISTORY_ONLY: Final = "history-only"
RANKING: Final = "ranking"
STUDY_TYPES: tuple[StudyType, ...] = get_args(StudyType)

SIDES_BY_MODE: dict[Mode, tuple[Side, ...]] = {
    REVIEW_GIVEN: ("review",),
    HISTORY_ONLY: ("user", "item"),
    RANKING: ("user", "item"),
}
