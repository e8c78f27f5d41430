from dataclasses import replace

import numpy as np
import pytest

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.data.dataset import Dataset
from recsys.data.indices import TEST, TRAIN, VALID
from recsys.evaluation.diagnostics.cache import build_review_inputs
from recsys.evaluation.diagnostics.leakage import audit_pair, audit_user_item, build_leakage_diagnostic, find_violations
from recsys.inference.held_out import get_held_out_indices
from recsys.reporting.text.leakage import CHECK_TEXTS, format_audit_summary
from tests.evaluation.helpers import TEXT_MODEL_MODES


@pytest.fixture(scope="module")
def target_index(demo):
    return get_held_out_indices(demo.loaded.context, REVIEW_GIVEN)[0]


@pytest.fixture(scope="module")
def leaked_indices(demo, target_index):
    """For each check, a review whose text violates it as an input for `target_index` in `data_with_copy`."""
    reviews = demo.data.reviews.query("text != ''").drop(target_index)
    first_indices = {split: reviews.index[reviews.split == split][0] for split in ("train", "valid", "test")}
    return {
        "own": target_index,
        "copy": first_indices["train"],
        "test": first_indices["test"],
        "validation": first_indices["valid"],
    }


@pytest.fixture(scope="module")
def data_with_copy(demo, target_index, leaked_indices):
    reviews = demo.data.reviews.copy()
    reviews.loc[leaked_indices["copy"], ["user_id", "text"]] = reviews.loc[target_index, ["user_id", "text"]]
    return Dataset(reviews, None, {})


def build_inputs_with_sentence(run, mode, target_index, leaked_index):
    """Return HNNER's inputs for `target_index`, in which the first sentence of review `leaked_index` is planted."""
    inputs = build_review_inputs(run.loaded.get_model("hnner"), mode, np.array([target_index]))
    sentence_indices = inputs.sentence_indices.copy()
    sentence_indices[0, -1, 0] = inputs.corpus.get_review_sentences(np.array([leaked_index]))[0]
    return replace(inputs, sentence_indices=sentence_indices)


@pytest.mark.parametrize(("model_name", "mode"), [*TEXT_MODEL_MODES, ("bias", HISTORY_ONLY), ("ease", RANKING)])
def test_audit_finds_no_violation_in_real_inputs(demo, model_name, mode):
    table = build_leakage_diagnostic(demo.loaded, model_name, mode).compute()
    assert len(table) == len(get_held_out_indices(demo.loaded.context, mode))
    assert {len(review_indices) for review_indices in find_violations(table).values()} == {0}
    assert table.reviews.any() == (model_name != "bias")


@pytest.mark.parametrize("check", ["own", "copy", "test", "validation"])
def test_audit_detects_planted_sentence_in_history(demo, data_with_copy, target_index, leaked_indices, check):
    inputs = build_inputs_with_sentence(demo, HISTORY_ONLY, target_index, leaked_indices[check])
    audit = audit_pair(data_with_copy, inputs)
    assert audit.failed_checks == (check,)
    assert audit.input_reviews.failed_checks.iloc[0] == [check]
    assert format_audit_summary(audit) == f"A leak, so do not trust this score: {CHECK_TEXTS[check].violation}."


def test_audit_detects_sentence_of_another_review_when_review_is_given(demo, target_index, leaked_indices):
    inputs = build_inputs_with_sentence(demo, REVIEW_GIVEN, target_index, leaked_indices["test"])
    assert audit_pair(demo.data, inputs).failed_checks == ("other",)


def test_audit_detects_training_copy_of_given_review(demo, data_with_copy, target_index):
    inputs = build_review_inputs(demo.loaded.get_model("hnner"), REVIEW_GIVEN, np.array([target_index]))
    assert audit_pair(demo.data, inputs).failed_checks == ()
    assert audit_pair(data_with_copy, inputs).failed_checks == ("learned",)


@pytest.mark.parametrize(
    ("target_partition", "leaked_partition", "expected"),
    [(TRAIN, TRAIN, {"order"}), (VALID, VALID, {"own", "order"}), (VALID, TEST, {"test", "order"})],
)
def test_audit_detects_sequence_that_reaches_the_target(demo, target_partition, leaked_partition, expected):
    data = demo.data
    review_indices = data.reviews_by_user[np.argmax(data.user_train_counts)]  # latest first
    target_index = review_indices[data.partitions[review_indices] == target_partition][:2][-1]
    leaked_index = review_indices[data.partitions[review_indices] == leaked_partition][0]
    inputs = build_review_inputs(demo.loaded.get_model("dlur"), RANKING, np.array([target_index]))
    assert audit_pair(data, inputs).failed_checks == ()
    history_indices = inputs.history_indices.copy()
    history_indices[0, 0] = leaked_index
    assert set(audit_pair(data, replace(inputs, history_indices=history_indices)).failed_checks) == expected


def test_audit_is_none_when_pair_has_no_review_to_read(demo):
    assert audit_user_item(demo.loaded, "hnner", REVIEW_GIVEN, "unknown user", demo.data.item_ids[0]) is None
