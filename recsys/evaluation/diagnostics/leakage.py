"""The leakage audit. It checks the inputs that a model receives, independently of the rules that select them."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from recsys.core.modes import RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.data.dataset import Dataset
from recsys.data.indices import TEST, TRAIN, VALID
from recsys.evaluation.diagnostics.cache import CachedDiagnostic, build_review_inputs
from recsys.inference.held_out import get_held_out_indices
from recsys.models.inputs import ModelInputs
from recsys.runs.loaded_run import LoadedRun

# These are column names of the stored tables. `_check_input_reviews` defines each check.
Check = Literal["other", "learned", "own", "copy", "test", "validation", "order"]
CHECKS: tuple[Check, ...] = get_args(Check)
SEQUENCE_ROLE = "sequence"
AUDIT_BATCH_SIZE = 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class PairAudit:
    """The audit of one pair.

    Attributes:
        checks: Those that apply in `mode`.
        review_count: The number of distinct input reviews.
        later_review_count: How many of them were written after the target review.
        target_partition: The partition name of the target review, or None if the user has not reviewed the item.
        target_date: None if there is no target review or it has no date.
        is_dated: False if the order of the file substitutes for time.
        input_reviews: A row for each input review and `role`, violations first, with `sentences`, `later`, `title`,
            `user_id`, `rating`, `split`, `date` and `failed_checks`.
    """

    mode: Mode
    checks: tuple[Check, ...]
    failed_checks: tuple[Check, ...]
    review_count: int
    later_review_count: int
    target_partition: str | None
    target_date: pd.Timestamp | None
    is_dated: bool
    input_reviews: pd.DataFrame


def _list_input_reviews(inputs: ModelInputs) -> pd.DataFrame:
    """Return a row for each `pair`, `role` and review index (`row`), with the number of `sentences` read."""
    sentence_mask, history_mask = inputs.sentence_indices >= 0, inputs.history_indices >= 0
    batch_indices, side_indices, _ = np.nonzero(sentence_mask)
    text_reviews = {
        "pair": batch_indices,
        "role": np.array(SIDES_BY_MODE[inputs.mode])[side_indices],
        "row": inputs.corpus.sentence_review_indices[inputs.sentence_indices[sentence_mask]],
        "sentences": 1,
    }
    sequence_reviews = {
        "pair": np.nonzero(history_mask)[0],
        "role": SEQUENCE_ROLE,
        "row": inputs.history_indices[history_mask],
        "sentences": 0,
    }
    reviews = pd.concat([pd.DataFrame(text_reviews), pd.DataFrame(sequence_reviews)])
    return reviews.groupby(["pair", "role", "row"], as_index=False, sort=False).sentences.sum()


def _check_input_reviews(data: Dataset, inputs: ModelInputs) -> pd.DataFrame:
    """Return the input reviews with `later`, and a column for each applicable check that is True on a violation."""
    reviews = _list_input_reviews(inputs)
    review_indices, roles = reviews.row.to_numpy(), reviews.role.to_numpy()
    target_indices = inputs.pairs.target_indices[reviews.pair]
    has_target, is_target = target_indices >= 0, review_indices == target_indices
    partitions, target_partitions = data.partitions[review_indices], data.partitions[target_indices]
    target_groups = data.duplicate_groups[target_indices]
    times = data.reviews.timestamp.to_numpy(dtype=float, na_value=np.nan) if data.is_dated else data.time_order
    reviews["later"] = has_target & (times[review_indices] > times[target_indices])
    if inputs.mode == REVIEW_GIVEN:
        has_training_copy = np.isin(target_groups, data.duplicate_groups[data.train_indices])
        return reviews.assign(other=~is_target, learned=(target_partitions != TRAIN) & has_training_copy)

    # A pair without a target tests nothing, so every known review is legitimate history for it.
    is_other, is_in_sequence = has_target & ~is_target, roles == SEQUENCE_ROLE
    reviews["own"] = is_target
    reviews["copy"] = is_other & (data.duplicate_groups[review_indices] == target_groups)
    reviews["test"] = is_other & (partitions == TEST)
    reviews["validation"] = is_other & (partitions == VALID) & ~(is_in_sequence & (target_partitions == TEST))
    if inputs.mode == RANKING or is_in_sequence.any():
        must_precede_target = is_in_sequence | (roles == "user") if inputs.mode == RANKING else is_in_sequence
        precedes_target = data.time_order[review_indices] < data.time_order[target_indices]
        reviews["order"] = has_target & must_precede_target & ~precedes_target
    return reviews


def audit_inputs(data: Dataset, inputs: ModelInputs) -> pd.DataFrame:
    """Audit a batch of B pairs.

    Returns:
        For each pair, the number of input `reviews`, of those `later` than the target, and of those that violate each
        applicable check, and the target's review index `row`.
    """
    flags = _check_input_reviews(data, inputs).drop(columns=["role", "sentences"])
    counts = flags.groupby(["pair", "row"]).any().assign(reviews=True).groupby("pair").sum()
    counts = counts.reindex(range(len(inputs)), fill_value=0)
    return counts.assign(row=inputs.pairs.target_indices).reset_index(drop=True)


def find_violations(audit_table: pd.DataFrame) -> dict[Check, np.ndarray]:
    """Return the target review indices that fail each applicable check, given a table of `audit_inputs`."""
    return {check: audit_table.row[audit_table[check] > 0].to_numpy() for check in CHECKS if check in audit_table}


def _build_input_review_table(data: Dataset, inputs: ModelInputs, checks: tuple[Check, ...]) -> pd.DataFrame:
    flags = _check_input_reviews(data, inputs)
    reviews = data.reviews.iloc[flags.row].reset_index(drop=True)
    table = flags[["role", "sentences", "later"]].assign(
        title=data.titles[data.item_indices[flags.row]],
        user_id=reviews.user_id,
        rating=reviews.rating,
        split=reviews.split,
        date=pd.to_datetime(reviews.timestamp, unit="s").dt.date,
        failed_checks=[[check for check in checks if row[check]] for row in flags.to_dict("records")],
    )
    return table.iloc[np.argsort(~flags[list(checks)].any(axis=1).to_numpy(), kind="stable")]


def audit_pair(data: Dataset, inputs: ModelInputs) -> PairAudit:
    """Audit `inputs`, which hold one pair."""
    counts = audit_inputs(data, inputs).iloc[0]
    checks = tuple(check for check in CHECKS if check in counts)
    target_partition, target_date = None, None
    if counts.row >= 0:
        target = data.reviews.iloc[int(counts.row)]
        target_partition = target.split
        target_date = None if pd.isna(target.timestamp) else pd.to_datetime(target.timestamp, unit="s")
    return PairAudit(
        mode=inputs.mode,
        checks=checks,
        failed_checks=tuple(check for check in checks if counts[check]),
        review_count=int(counts.reviews),
        later_review_count=int(counts.later),
        target_partition=target_partition,
        target_date=target_date,
        is_dated=data.is_dated,
        input_reviews=_build_input_review_table(data, inputs, checks),
    )


def audit_user_item(run: LoadedRun, model_name: str, mode: Mode, user_id: str, item_id: str) -> PairAudit | None:
    """Audit the inputs of a model for one pair. Return None if `mode` needs a review text that the pair lacks."""
    pairs = run.data.find_pairs([user_id], [item_id])
    target_index = pairs.target_indices[0]
    if mode == REVIEW_GIVEN and (target_index < 0 or not run.context.corpus.sentence_counts[target_index]):
        return None
    return audit_pair(run.data, run.get_model(model_name).build_inputs(pairs, mode))


def build_leakage_diagnostic(run: LoadedRun, model_name: str, mode: Mode) -> CachedDiagnostic:
    """Audit every held-out pair of `mode`."""
    model = run.get_model(model_name)
    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-audit",
        select_indices=lambda: get_held_out_indices(run.context, mode),
        measure_batch=lambda batch: audit_inputs(run.data, build_review_inputs(model, mode, batch)),
        batch_size=AUDIT_BATCH_SIZE,
    )
