import json

from recsys.explain import draft as drafts


def test_read_draft_returns_draft_when_run_is_read_only(run_copy):
    (run_copy.path / "work").write_text("")  # a file at the path of the directory fails for root too
    draft = drafts.Draft(texts={"review": "Typed"})
    assert drafts.read_draft(run_copy.loaded, drafts.write_draft(run_copy.loaded, draft)) == draft


def test_write_draft_prunes_oldest_drafts(run_copy, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_DRAFT_COUNT", 5)
    draft_ids = [drafts.write_draft(run_copy.loaded, drafts.Draft(texts={"note": str(index)})) for index in range(20)]
    paths = list((run_copy.path / "work" / "drafts").iterdir())
    assert len(paths) == 5
    assert json.loads((paths[0].parent / f"{draft_ids[-1]}.json").read_text())["texts"] == {"note": "19"}


def test_write_draft_returns_none_when_draft_is_empty(run):
    assert drafts.write_draft(run.loaded, drafts.Draft(removed_items={"user": []})) is None
