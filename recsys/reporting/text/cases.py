"""Sentences about saved cases."""

from recsys.explain.cases.case_study import CaseStudy


def list_case_remarks(study: CaseStudy) -> list[str]:
    """Return the sentences that date a saved case and say whether it is outdated. An unsaved case has none."""
    remarks = []
    if study.saved:
        remarks.append(f"Saved on {study.saved:%Y-%m-%d}.")
    if study.outdated:
        provenance = study.explanation.provenance
        remarks.append(
            f"It is from an earlier training (data {provenance.data_sha256[:8]}, split {provenance.split}, "
            f"seed {provenance.seed})."
        )
    return remarks
