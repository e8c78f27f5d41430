"""Saved cases in a run's `work` directory.

Each case is a separate file, so two open tabs cannot overwrite each other's cases and a damaged file loses only one.
Training never modifies these files.
"""

import uuid
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from recsys.core.errors import WriteError
from recsys.explain.cases.context import CaseContext, build_case_context
from recsys.explain.record import Explanation, Record
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.work import write_work_file


class SavedCase(Record):
    case_id: str
    saved: datetime
    note: str
    explanation: Explanation  # it and `background` are snapshots from the time of saving
    background: CaseContext
    topics_fingerprint: str | None = None  # of the topic model; None in format 1


def _get_cases_directory(run: LoadedRun) -> Path:
    return run.path / "work" / "cases"


def _get_case_path(run: LoadedRun, case_id: str) -> Path:
    return _get_cases_directory(run) / f"{Path(case_id).name}.json"


def _write_case(run: LoadedRun, case: SavedCase) -> SavedCase:
    write_work_file(run, _get_case_path(run, case.case_id), case.model_dump_json().encode())
    return case


def _generate_case_id() -> str:
    return uuid.uuid4().hex[:12]


def save_case(run: LoadedRun, explanation: Explanation, note: str = "") -> SavedCase:
    """Save a case, unless the same explanation is already saved with the same note."""
    for case in list_saved_cases(run):
        if (case.note, case.explanation) == (note, explanation):
            return case
    case = SavedCase(
        case_id=_generate_case_id(),
        saved=datetime.now(UTC),
        note=note,
        explanation=explanation,
        background=build_case_context(run, explanation),
        topics_fingerprint=run.topics_fingerprint,
    )
    return _write_case(run, case)


def change_note(run: LoadedRun, case: SavedCase, note: str) -> SavedCase:
    """Replace the note of `case`. If another tab has changed it since `case` was read, both versions are kept."""
    stored_notes = {stored.case_id: stored.note for stored in list_saved_cases(run)}
    has_conflict = stored_notes.get(case.case_id, note) not in (case.note, note)
    case_id = _generate_case_id() if has_conflict else case.case_id
    return _write_case(run, case.model_copy(update={"note": note, "case_id": case_id}))


def read_cases(run: LoadedRun) -> tuple[list[SavedCase], list[Path]]:
    """Return the saved cases, the oldest first, and the paths of the case files that cannot be read."""
    cases, damaged_paths = [], []
    for path in sorted(_get_cases_directory(run).glob("[!.]*.json")):
        try:
            case = SavedCase.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            continue  # another tab has just deleted it
        except (OSError, ValidationError):
            damaged_paths.append(path)
        else:
            cases.append(case.model_copy(update={"case_id": path.stem}))  # a copied file is a separate case
    return sorted(cases, key=lambda case: case.saved), damaged_paths


def list_saved_cases(run: LoadedRun) -> list[SavedCase]:
    return read_cases(run)[0]


def describe_damaged_cases(paths: list[Path]) -> str:
    """Return a sentence that names the unreadable case files, or an empty string if there are none."""
    if not paths:
        return ""
    names = ", ".join(path.name for path in paths)
    subject = "One saved case is" if len(paths) == 1 else f"{len(paths)} saved cases are"
    return f"{subject} damaged and left out: {names}, in the run's work/cases directory."


def delete_case(run: LoadedRun, case_id: str) -> None:
    path = _get_case_path(run, case_id)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"Cannot delete {path}: {error.strerror}.") from error
