from datetime import UTC, datetime

import pytest

from recsys.explain.cases.case_study import CaseStudy
from recsys.explain.cases.context import CaseContext
from recsys.reporting.text.cases import list_case_remarks
from tests.explain.factories import build_explanation

SAVED = datetime(2026, 3, 4, tzinfo=UTC)
OUTDATED_REMARK = "It is from an earlier training (data c0dec0de, split last, seed 0)."


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"saved": SAVED}, ["Saved on 2026-03-04."]),
        ({"saved": SAVED, "outdated": True}, ["Saved on 2026-03-04.", OUTDATED_REMARK]),
    ],
)
def test_case_remarks_state_save_date_and_outdated_training(fields, expected):
    context = CaseContext(earlier=[], topic_words=[])
    study = CaseStudy(number=1, explanation=build_explanation(), background=context, **fields)
    assert list_case_remarks(study) == expected
