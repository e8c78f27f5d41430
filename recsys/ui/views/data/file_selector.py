"""The widgets that select, upload and delete a file on the Data page."""

from pathlib import Path

import streamlit as st

from recsys.core.errors import UserError
from recsys.core.paths import get_data_directory
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout
from recsys.ui.session import get_session
from recsys.ui.views.data.uploads import (
    SAMPLE_NAMES,
    FileRole,
    delete_file,
    list_dependent_jobs,
    list_files,
    save_upload,
)

ITEM_FILE_HELP = "One row an item, with its id and its title."


def _get_widget_key(role: FileRole) -> str:
    return f"file-{role}"


def set_selected_file(role: FileRole, path: Path | None) -> None:
    """Select a file in the data directory. Call it before `select_file` for that `role`."""
    st.session_state[_get_widget_key(role)] = path.relative_to(get_data_directory()).as_posix() if path else None
    _handle_selection(role)


def _handle_selection(role: FileRole) -> None:
    """Select the sample's items together with its reviews. Any other selected item file stays selected."""
    get_session().file_errors.pop(role, None)
    items_key = _get_widget_key("items")
    if role == "reviews" and st.session_state.get(items_key) in (None, SAMPLE_NAMES["items"]):
        is_sample = st.session_state[_get_widget_key("reviews")] == SAMPLE_NAMES["reviews"]
        st.session_state[items_key] = SAMPLE_NAMES["items"] if is_sample else None


def _handle_upload(role: FileRole, uploader_key: str) -> None:
    if upload := st.session_state[uploader_key]:
        session = get_session()
        session.upload_counts[role] += 1  # a new, empty widget lets the server free the bytes
        try:
            set_selected_file(role, save_upload(upload.name, upload.getvalue(), role))
        except UserError as error:
            session.file_errors[role] = error.message


def _handle_deletion(role: FileRole, path: Path) -> None:
    file_errors = get_session().file_errors
    try:
        delete_file(path)
        file_errors.pop(role, None)
    except UserError as error:
        file_errors[role] = error.message


def _render_delete_popover(role: FileRole, path: Path) -> None:
    with st.popover("Delete this file", icon=":material/delete:", type="tertiary", key=f"ask-file-{role}"):
        warning = " A training that has not finished needs it." if list_dependent_jobs(path) else ""
        st.text(
            f"Delete {path.name} for good?{warning} Runs keep their own copy of what they were trained on.", width=320
        )
        st.button(
            "Yes, delete it", type="primary", key=f"delete-file-{role}", on_click=_handle_deletion, args=(role, path)
        )


def select_file(role: FileRole, label: str, help_text: str) -> Path | None:
    """Render a select box of the files for `role` above an uploader, and return the selected path."""
    session, paths, selectbox_key = get_session(), list_files(role), _get_widget_key(role)
    if st.session_state.get(selectbox_key) not in paths:
        st.session_state[selectbox_key] = None
    name = st.selectbox(
        label,
        list(paths),
        index=None,
        key=selectbox_key,
        placeholder="Choose a file, or upload one",
        help=help_text,
        on_change=_handle_selection,
        args=(role,),
        persist_state="session",
    )
    uploader_key = f"upload-{role}-{session.upload_counts.setdefault(role, 0)}"
    st.file_uploader(
        f"Upload {role}",
        key=uploader_key,
        on_change=_handle_upload,
        args=(role, uploader_key),
        label_visibility="collapsed",
    )
    path = paths[name] if name else None
    if path and path.is_relative_to(get_data_directory()):
        _render_delete_popover(role, path)
    if message := session.file_errors.get(role):
        render_callout(format_page_message(message), "warning")
    return path
