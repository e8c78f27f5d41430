"""The Document of one record of a run. Every export of a single record starts here, so all anonymize alike."""

from typing import Any

from recsys.explain.anonymization import anonymize
from recsys.explain.cases.case_study import build_case_studies
from recsys.explain.cases.store import SavedCase
from recsys.explain.document import Document
from recsys.explain.items.schema import ItemAnalysis
from recsys.explain.record import Explanation, Provenance
from recsys.reporting.builders.explanation import build_explanation_document
from recsys.reporting.builders.item_findings import build_item_analysis_document
from recsys.reporting.text.cases import list_case_remarks
from recsys.runs.loaded_run import LoadedRun


def get_provenance(run: LoadedRun, *, hide_users: bool) -> dict[str, Any]:
    """Return the run's provenance. It is anonymized for `hide_users`, as a run's name can contain a user id."""
    provenance = Provenance(**run.provenance)
    return dict(anonymize(provenance, run.data.reviews) if hide_users else provenance)


def build_document(
    run: LoadedRun, record: Explanation | ItemAnalysis | SavedCase, *, hide_users: bool = False
) -> Document:
    """Lay out `record` for export, without user ids and review ids if `hide_users` is set."""
    if isinstance(record, SavedCase):
        [study] = build_case_studies(run, [record], hide_users=hide_users)
        notices = [*list_case_remarks(study), *study.explanation.notices]
        return build_explanation_document(study.explanation.model_copy(update={"notices": notices}), note=study.note)
    if hide_users:
        record = anonymize(record, run.data.reviews)
    if isinstance(record, ItemAnalysis):
        return build_item_analysis_document(record)
    return build_explanation_document(record)
