"""The analyst's unsaved work in one run: typed reviews, removals, selections and notes.

A draft is stored under the hash of its content, so a link that holds the hash reopens it and reveals nothing of it.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from recsys.core.errors import WriteError
from recsys.core.io import compute_fingerprint
from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.explain.explainer import ExplanationRequest
from recsys.explain.record import Explanation
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.work import write_work_file

MAX_DRAFT_COUNT = 5000  # per run; above it the oldest fifth is deleted

_IN_MEMORY_DRAFTS: dict[Path, bytes] = {}  # the drafts of read-only runs last until the process ends


def get_text_key(field: str, *ids: str) -> str:
    """Return the key in `Draft.texts` of the text `field` that belongs to `ids`."""
    return f"{field}-{compute_fingerprint(*ids)}"


def get_review_key(request: ExplanationRequest) -> str:
    return get_text_key("review", request.user_id, request.item_id)


def _get_sentences_key(run: LoadedRun, request: ExplanationRequest) -> str:
    """Return the key in `Draft.removed_sentences`. Sentence indices are valid for one text and one trained model."""
    stages = [run.manifest.stages.get(name) for name in ("text", request.model or "")]
    return compute_fingerprint(request.user_id, request.item_id, request.model, request.mode, request.text, stages)


def _toggle_membership(values: list, value: object) -> None:
    if value in values:
        values.remove(value)
    else:
        values.append(value)


class Draft(BaseModel):
    texts: dict[str, str] = {}  # typed reviews and notes, by `get_text_key`
    removed_sentences: dict[str, list[int]] = {}  # by `_get_sentences_key`
    removed_items: dict[str, list[str]] = {}  # by user id; Explain and Recommend share them
    compared_items: dict[str, list[str]] = {}  # by user id
    selection: list[ExplanationRequest | str] = []  # for the case tables: a request, or a saved case's id

    def get_removed_items(self, user_id: str) -> tuple[str, ...]:
        return tuple(sorted(self.removed_items.get(user_id, ())))

    def apply_edits(self, run: LoadedRun, request: ExplanationRequest) -> ExplanationRequest:
        """Return the unedited `request` with the edits that apply in its mode."""
        if request.mode == REVIEW_GIVEN:
            request = replace(request, text=self.texts.get(get_review_key(request)))
        return replace(
            request,
            without_sentences=tuple(sorted(self.removed_sentences.get(_get_sentences_key(run, request), ()))),
            without_history=self.get_removed_items(request.user_id) if request.mode == RANKING else (),
        )

    def toggle_item(self, user_id: str, item_id: str) -> None:
        _toggle_membership(self.removed_items.setdefault(user_id, []), item_id)

    def restore_items(self, user_id: str) -> None:
        self.removed_items.pop(user_id, None)

    def remove_sentences(self, run: LoadedRun, request: ExplanationRequest, indices: list[int]) -> None:
        key = _get_sentences_key(run, request)
        self.removed_sentences[key] = sorted({*self.removed_sentences.get(key, ()), *indices})

    def toggle_sentence(
        self, run: LoadedRun, request: ExplanationRequest, explanation: Explanation, index: int
    ) -> None:
        """Remove or restore a sentence. Restoring one that was removed with its history item restores the item."""
        sentence = explanation.sentences[index]
        indices = self.removed_sentences.setdefault(_get_sentences_key(run, request), [])
        if request.mode == RANKING and sentence.item_id in self.get_removed_items(request.user_id):
            self.toggle_item(request.user_id, sentence.item_id)
            if index not in indices:
                return
        _toggle_membership(indices, index)

    def undo_edits(self, run: LoadedRun, request: ExplanationRequest) -> None:
        """Undo the edits of `request`, and none that belong to another mode."""
        for variant in (request, replace(request, text=None)):
            self.removed_sentences.pop(_get_sentences_key(run, variant), None)
        if request.mode == REVIEW_GIVEN:
            self.texts.pop(get_review_key(request), None)
        if request.mode == RANKING:
            self.restore_items(request.user_id)


def _get_draft_path(run: LoadedRun, draft_id: str) -> Path:
    return run.path / "work" / "drafts" / f"{Path(draft_id).name}.json"


def _prune_drafts(directory: Path) -> None:
    if len(paths := list(directory.iterdir())) > MAX_DRAFT_COUNT:
        with suppress(OSError):  # another viewer is pruning too
            for path in sorted(paths, key=lambda path: path.stat().st_mtime)[: MAX_DRAFT_COUNT // 5]:
                path.unlink()


def write_draft(run: LoadedRun, draft: Draft) -> str | None:
    """Store `draft` and return its id, or None if it is empty."""
    fields = draft.model_dump(mode="json")
    for name in ("removed_sentences", "removed_items"):
        fields[name] = {key: values for key, values in fields[name].items() if values}
    if not any(fields.values()):
        return None
    draft_id = compute_fingerprint(run.manifest.data_sha256, fields)  # salted, so that its content cannot be guessed
    path, content = _get_draft_path(run, draft_id), json.dumps(fields).encode()
    if path not in _IN_MEMORY_DRAFTS and not path.exists():
        try:
            write_work_file(run, path, content)
        except WriteError:
            _IN_MEMORY_DRAFTS[path] = content
        else:
            _prune_drafts(path.parent)
    return draft_id


def read_draft(run: LoadedRun, draft_id: str) -> Draft | None:
    """Return the stored draft, or None if it is missing or damaged."""
    path = _get_draft_path(run, draft_id)
    with suppress(OSError, ValueError):
        return Draft.model_validate(json.loads(_IN_MEMORY_DRAFTS.get(path) or path.read_bytes()))
    return None
