"""Reviews with no identifiable author. Each gets a distinct user id, so that none is dropped as a repeat."""

import numpy as np
import pandas as pd

ANONYMOUS_PREFIX = "anonymous-"
_GENERATED_ID = rf"{ANONYMOUS_PREFIX}[0-9a-f]{{12}}"
# This many distinct reviews of one item make a value a placeholder. Amazon merges a product's variants, which
# gives real ids up to 11, so an id has a higher threshold, unless it is an outlier.
MIN_NAME_REVIEW_COUNT = 4
MIN_ID_REVIEW_COUNT = 20
OUTLIER_FACTOR = 4

_PLACEHOLDER = (
    r"(?i)\W*(?:anon|an[oó]n[iy]m\w*|guest|unknown|deleted|null|none|nan|n/a|customer"
    r"|(?:an? \w+|amazon|kindle|google|verified|anonymous|deleted|guest|unknown)"
    r"[ _](?:user|customer|buyer|shopper|guest|member|reviewer|travell?er))\W*|\W*-\W*"
)
# A first name with at most an initial, or a masked name. Where several of them recur on one item, they are namesakes.
_SHORT_NAME = r"(?:By )?\p{Lu}\p{Ll}+(?: \p{Lu}\.?)?|.*\*\*.*"
MIN_NAMESAKE_COUNT = 3
_GUEST_IDS = ["0", "-1"]


def is_anonymous(user_ids: pd.Series | pd.Index) -> np.ndarray:
    """Return True for each id that `generate_user_ids` made, shape (N,)."""
    return np.asarray(user_ids.str.fullmatch(_GENERATED_ID), dtype=bool)


def has_many_repeat_users(row_counts: np.ndarray) -> bool:
    """Return whether many users, and not just one placeholder, have several rows. `row_counts` has shape (U,)."""
    return (row_counts > 1).sum() >= max(2, 0.3 * len(row_counts))


def hash_texts(texts: pd.Series) -> pd.Series:
    """Return a 64-bit hash of each text, with 0 for an empty one."""
    return pd.util.hash_pandas_object(texts, index=False, categorize=False).where(texts != "", 0)


def find_placeholders(
    reviews: pd.DataFrame, repeats: pd.DataFrame, *, is_id_column: bool, has_items: bool
) -> list[str]:
    """Return the values of `reviews.user_id` that stand for many people.

    Args:
        reviews: The usable rows.
        repeats: The rows whose user and item occur more than once, with `rating` and `text_hash` columns.
        is_id_column: Whether the user column is named as an id, not as a name.
        has_items: Whether the file has an item column.
    """
    row_counts = reviews.user_id.value_counts()
    repeated_counts = row_counts[row_counts > 1]
    placeholders = set(repeated_counts.index[repeated_counts.index.str.fullmatch(_PLACEHOLDER)])
    # Ids may count from 0, so 0 is a guest only if it behaves like one.
    max_other_count = row_counts.drop(["", *_GUEST_IDS, *placeholders], errors="ignore").head(1).sum()
    guest_counts = repeated_counts[repeated_counts.index.isin(_GUEST_IDS)]
    placeholders.update(guest_counts.index[guest_counts > OUTLIER_FACTOR * max(1, max_other_count)])

    if not repeats.empty:
        placeholders.update(_find_shared_users(repeats, row_counts, is_id_column=is_id_column, has_items=has_items))
    return sorted(placeholders)


def _find_shared_users(
    repeats: pd.DataFrame, row_counts: pd.Series, *, is_id_column: bool, has_items: bool
) -> list[str]:
    """Return the users with too many distinct reviews of one item to be one person. See `find_placeholders`."""
    if has_items:
        distinct_reviews = repeats[repeats.text_hash != 0].drop_duplicates(["user_id", "item_id", "text_hash"])
    else:
        distinct_reviews = repeats.drop_duplicates()
    pair_counts = distinct_reviews.groupby(["user_id", "item_id"]).size()
    max_counts = pair_counts.groupby("user_id").max().sort_values(ascending=False)
    max_counts = max_counts[max_counts > 1]
    if max_counts.empty:
        return []
    user_ids = max_counts.index
    # With no item column, users who commonly write again are reviewing different things, not editing one review.
    if not has_items and has_many_repeat_users(row_counts.to_numpy()):
        return list(user_ids)
    is_id = is_id_column | user_ids.str.contains(r"^\S*\d\S*$")
    second_count = max_counts.iloc[1] if len(max_counts) > 1 else 1
    is_outlier = max_counts >= OUTLIER_FACTOR * second_count
    is_shared = np.where(is_id, (max_counts >= MIN_ID_REVIEW_COUNT) | is_outlier, max_counts >= MIN_NAME_REVIEW_COUNT)
    is_shared |= user_ids.isin(["", *_GUEST_IDS])
    is_short_name = user_ids.str.fullmatch(_SHORT_NAME)
    if not is_id_column and is_short_name.sum() >= MIN_NAMESAKE_COUNT:
        is_shared |= is_short_name
    return list(user_ids[is_shared])


def generate_user_ids(contents: pd.DataFrame) -> pd.Series:
    """Return a distinct id for each row of `contents`. A review keeps its id when the file is reordered or grows."""
    hashes = pd.util.hash_pandas_object(contents, index=False)
    keys = pd.DataFrame({"hash": hashes, "occurrence": hashes.groupby(hashes).cumcount()})
    values = pd.util.hash_pandas_object(keys, index=False).tolist()
    return pd.Series([f"{ANONYMOUS_PREFIX}{value >> 16:012x}" for value in values], contents.index, dtype="str")
