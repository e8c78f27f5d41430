"""The state of one browser tab. Apart from it, `st.session_state` holds only the keys of widgets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import streamlit as st

from recsys.core.errors import Message, UserError
from recsys.core.paths import APP_DIRECTORY
from recsys.explain.draft import Draft
from recsys.runs.discovery import find_runs
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.manifest import read_manifest
from recsys.ui.cache import get_example_pair, load_cached_run
from recsys.ui.preload import PRELOADER
from recsys.ui.queries import get_latest_item_id

SESSION_KEY = "session"

# Each is a URL parameter. A view holds "by" and "draft" only until `links.resolve_link` has decoded them.
ViewField = Literal["run", "user", "by", "item", "model", "mode", "draft"]
View = dict[ViewField, str]


@dataclass(kw_only=True)
class LinkState:
    """What `links` needs to keep the view and the URL in step."""

    page_name: str | None = None  # of the previous script run
    recent_views: list[View] = field(default_factory=list)  # as they stood in the URL, oldest first
    encoded_fields: dict[str, View] = field(default_factory=dict)  # the last "by" and "draft", by run name
    unopened_draft_ids: list[str] = field(default_factory=list)  # from the link, of runs not yet opened in this session


@dataclass(frozen=True, kw_only=True)
class EditState:
    """The removals in the explanation on screen."""

    subject: tuple[str | None, ...]  # user, item, model, mode and review text
    removed_flags: list[bool]  # one for each sentence, then one for each history item


@dataclass(kw_only=True)
class Session:
    """All state of a browser tab that is not a widget's value. It persists across pages."""

    view: View = field(default_factory=dict)  # the selected run, pair, model and mode
    drafts: dict[str, Draft] = field(default_factory=dict)  # by run name
    link_state: LinkState = field(default_factory=LinkState)
    open_tabs: dict[str, str] = field(default_factory=dict)  # tab name, by widget key
    requested_tabs: dict[str, str] = field(default_factory=dict)  # the same, to open at the next render
    are_pictures_enabled: bool = False

    # Explain
    is_editor_open: bool = False
    last_edit_state: EditState | None = None

    # Topics
    selected_topics: dict[Path, int] = field(default_factory=dict)  # topic number from 1, by run directory

    # Compare
    is_study_form_open: dict[str, bool] = field(default_factory=dict)  # by key; an expander resets when not rendered

    # Diagnose
    selected_slice_names: dict[str, str] = field(default_factory=dict)  # by run, model and mode

    # Data
    upload_counts: dict[str, int] = field(default_factory=dict)  # by file role
    file_errors: dict[str, Message] = field(default_factory=dict)  # of the last upload or deletion, by file role
    run_to_delete: Path | None = None  # awaits confirmation
    titles_form_run: Path | None = None  # the run whose form is open


def get_session() -> Session:
    if SESSION_KEY not in st.session_state:
        st.session_state[SESSION_KEY] = Session()
    return st.session_state[SESSION_KEY]


def get_view() -> View:
    return get_session().view


def get_draft() -> Draft:
    """Return the draft of the selected run."""
    return get_session().drafts.setdefault(get_view()["run"], Draft())


def get_page_path(name: str) -> Path:
    return APP_DIRECTORY / "pages" / f"{name}.py"


def open_page(
    name: str, *, user: str | None = None, item: str | None = None, model: str | None = None, mode: str | None = None
) -> None:
    """Set the given fields of the view and switch to the page `name`."""
    updates: dict[ViewField, str | None] = {"user": user, "item": item, "model": model, "mode": mode}
    get_view().update({view_field: value for view_field, value in updates.items() if value is not None})
    st.switch_page(get_page_path(name))


def select_run(run_name: str) -> None:
    """Select a run. A change resets the rest of the view, which refers to the previous run."""
    if get_view().get("run") != run_name:
        get_session().view = {"run": run_name}


def get_current_run() -> LoadedRun:
    """Return the selected run. All viewers share one instance until a training job changes its manifest."""
    PRELOADER.wait_for_import()
    run_name = get_view()["run"]
    if not (path := find_runs().get(run_name)):
        raise UserError(f"The run {run_name} has been deleted. Choose another.")
    return load_cached_run(path, read_manifest(path).model_dump_json())


def resolve_pair(run: LoadedRun) -> tuple[str, str]:
    """Return the view's user id and item id, and fill in a missing one.

    The default is the run's example pair. For any other user, the default item is their latest.
    """
    view = get_view()
    example_user_id, default_item_id = get_example_pair(run)
    user_id = view.setdefault("user", example_user_id)
    if user_id != example_user_id:
        default_item_id = get_latest_item_id(run, user_id) or default_item_id
    return user_id, view.setdefault("item", default_item_id)
