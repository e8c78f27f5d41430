"""Checks that the edits requested for an explanation had an effect."""

from collections.abc import Collection

from recsys.core.errors import UserError
from recsys.core.modes import RANKING
from recsys.explain.record import Explanation


def validate_history_edits(explanation: Explanation, item_ids: Collection[str]) -> None:
    """Raise UserError if the model did not read one of `item_ids`, the value of `without_history`."""
    if item_ids and explanation.mode != RANKING:
        raise UserError(
            f"without_history applies only to a ranking, and {explanation.model} gives a {explanation.mode} rating "
            'here. Pass mode="ranking" with a model that ranks, or use without_sentences.'
        )
    history_item_ids = {item.item_id for item in explanation.history}
    if unread_item_ids := [item_id for item_id in item_ids if item_id not in history_item_ids]:
        raise UserError(
            f"without_history names item {unread_item_ids[0]}, which is not in the history that {explanation.model} "
            f"reads for this pair ({len(history_item_ids)} items). Choose from those in `Explanation.history`."
        )
