import pytest

from recsys import UserError, export
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.cases import store
from recsys.explain.cases.case_study import build_case_studies
from recsys.explain.cases.store import list_saved_cases
from recsys.reporting.builders.records import build_document
from recsys.runs.stages import delete_run
from recsys.runs.topic_names import load_topic_names


@pytest.fixture(scope="module")
def explanation(run):
    return run.explain(*select_example_pair(run.loaded))


def get_notes(run):
    return sorted(case.note for case in list_saved_cases(run.loaded))


def test_report_skips_and_names_damaged_case_file(run_copy, explanation, tmp_path):
    store.save_case(run_copy.loaded, explanation, "Intact")
    damaged_id = store.save_case(run_copy.loaded, explanation, "Truncated").case_id
    path = run_copy.path / "work" / "cases" / f"{damaged_id}.json"
    path.write_bytes(path.read_bytes()[:100])
    assert get_notes(run_copy) == ["Intact"]
    run_copy.report(tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Intact" in report
    assert f"One saved case is damaged and left out: {path.name}" in report


def test_topic_name_keeps_valid_prefix_when_file_is_truncated(run_copy):
    run_copy.rename_topic(1, "Café")
    run_copy.rename_topic(2, "Lids")
    [path] = (run_copy.path / "work").rglob("1.txt")
    path.write_bytes(path.read_bytes()[:-1])
    assert load_topic_names(run_copy.loaded)[:2] == ["Caf", "Lids"]


def test_save_case_returns_existing_case_when_explanation_and_note_are_equal(run_copy, explanation):
    case = store.save_case(run_copy.loaded, explanation, "First")
    assert store.save_case(run_copy.loaded, explanation, "First") == case


def test_change_note_replaces_note_and_keeps_explanation(run_copy, explanation):
    store.change_note(run_copy.loaded, store.save_case(run_copy.loaded, explanation, "First"), "Second")
    assert [(case.note, case.explanation) for case in list_saved_cases(run_copy.loaded)] == [("Second", explanation)]


def test_delete_case_removes_its_file(run_copy, explanation):
    case = store.change_note(run_copy.loaded, store.save_case(run_copy.loaded, explanation, "First"), "Second")
    store.delete_case(run_copy.loaded, case.case_id)
    assert list((run_copy.path / "work").rglob("*.json")) == []


def test_change_note_never_merges_two_cases(run_copy, explanation):
    first = store.save_case(run_copy.loaded, explanation, "First")
    store.save_case(run_copy.loaded, explanation, "Second")
    store.change_note(run_copy.loaded, first, "Second")
    assert get_notes(run_copy) == ["Second", "Second"]


def test_change_note_keeps_both_versions_when_two_tabs_edit(run_copy, explanation):
    case = store.save_case(run_copy.loaded, explanation, "First")
    store.change_note(run_copy.loaded, case, "From one tab")
    store.change_note(run_copy.loaded, case, "From another tab")
    assert get_notes(run_copy) == ["From another tab", "From one tab"]


def test_save_case_raises_when_run_is_deleted(run_copy, explanation):
    delete_run(run_copy.path)
    with pytest.raises(UserError, match="has been deleted"):
        run_copy.save_case(explanation)
    assert not run_copy.path.exists()


@pytest.mark.parametrize("format", ["html", "csv", "json"])
def test_saved_case_export_contains_note(run_copy, explanation, format):
    case = store.save_case(run_copy.loaded, explanation, "Ask the supplier")
    assert b"Ask the supplier" in export.render(build_document(run_copy.loaded, case), format)


def test_renamed_topic_has_one_name_in_saved_and_live_cases(run_copy, explanation):
    case = store.save_case(run_copy.loaded, explanation)
    for topic in range(1, run_copy.loaded.context.topics.topic_count + 1):
        run_copy.rename_topic(topic, f"New {topic}")
    for study in build_case_studies(run_copy.loaded, [case, (explanation.user_id, explanation.item_id)]):
        records = [*study.explanation.topics, *study.background.topic_words]
        assert {record.name == f"New {record.topic}" for record in records} == {True}
