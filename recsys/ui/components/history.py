"""A user's history, in which a click removes or restores an item."""

from collections.abc import Sequence
from functools import partial

from recsys.explain.recommendations import ReviewedItem
from recsys.explain.record import HistoryItem
from recsys.ui.components.html import render_clickable
from recsys.ui.session import get_draft


def render_history(
    user_id: str, items: Sequence[HistoryItem | ReviewedItem], large_effect: float | None = None
) -> None:
    """Render `items`. If `large_effect` is given, each shows its effect, colored relative to that value."""
    draft = get_draft()
    render_clickable(
        "history",
        key="history",
        on_click=partial(draft.toggle_item, user_id),
        items=items,
        removed_item_ids=draft.get_removed_items(user_id),
        large_effect=large_effect,
    )
