"""The view in the URL. A proxy logs URLs, so they hold no user id and no typed text.

`by` is the id of the user's earliest review, a hash of its content. `draft` is the id of the stored draft,
and `other-drafts` lists those of the other runs, so that a reload after a change of run loses none.
`user`, a raw id, is read but never written.
"""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from recsys.explain.draft import Draft, read_draft, write_draft
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.html import render_callout
from recsys.ui.queries import find_review_author, get_earliest_review_id
from recsys.ui.session import View, ViewField, get_draft, get_session, get_view

# The parameters by which two URLs are compared.
COMPARED_FIELDS: tuple[ViewField, ...] = ("run", "user", "by", "item", "model", "mode")
WRITTEN_PARAMETERS = ("run", "by", "item", "model", "mode", "tab", "draft", "other-drafts")
UNKNOWN_USER = "unknown"
MAX_RECENT_VIEW_COUNT = 4


def encode_user(run: LoadedRun, user_id: str) -> str:
    """Return the value of the `by` parameter for `user_id`."""
    return get_earliest_review_id(run, user_id) or UNKNOWN_USER


def decode_user(run: LoadedRun, review_id: str) -> str:
    """Invert `encode_user`. An unknown `review_id` is returned unchanged, and pages treat it as an unknown user."""
    return find_review_author(run, review_id) or review_id


def _extract_view(parameters: Mapping[str, str]) -> View:
    return {name: parameters[name] for name in COMPARED_FIELDS if name in parameters}


def _record_recent_view(view: View) -> None:
    state = get_session().link_state
    other_views = [recent_view for recent_view in state.recent_views if recent_view != view]
    state.recent_views = [*other_views, view][-MAX_RECENT_VIEW_COUNT:]


def read_url(page_name: str) -> None:
    """Take the view from a link or the back button, but not from a click that carries this page's outdated URL."""
    session, parameters = get_session(), st.query_params.to_dict()
    state, url_view = session.link_state, _extract_view(parameters)
    if state.page_name is None:  # a new session
        state.unopened_draft_ids = [parameters.get("draft", ""), *parameters.get("other-drafts", "").split(".")]
    if state.page_name != page_name:
        state.page_name = page_name
        state.recent_views = state.recent_views[-1:]
    if url_view and url_view not in state.recent_views:
        session.view = url_view.copy()
        if "draft" in parameters:
            session.view["draft"] = parameters["draft"]
        _record_recent_view(url_view)


def _restore_draft(run: LoadedRun, link_draft_id: str) -> Draft:
    """Return the link's draft for `run`, or else the one that the link carried for it as another run."""
    other_ids = get_session().link_state.unopened_draft_ids
    for draft_id in filter(None, [link_draft_id, *other_ids]):
        if draft := read_draft(run, draft_id):
            other_ids[:] = [other_id for other_id in other_ids if other_id != draft_id]
            return draft
    if link_draft_id:
        render_callout("The edits and selections of this link are no longer stored, so it opens without them.")
    return Draft()


def resolve_link(run: LoadedRun) -> None:
    """Decode the link's user, and load the run's draft unless this session already has a newer one."""
    session, view = get_session(), get_view()
    if "by" in view:
        view.setdefault("user", decode_user(run, view.pop("by")))
    link_draft_id = view.pop("draft", "")
    if view["run"] not in session.drafts:
        session.drafts[view["run"]] = _restore_draft(run, link_draft_id)


def write_url(run: LoadedRun | None) -> None:
    """Write the view to the URL. If `run` is None, as on the Data page, `by` and `draft` keep their last values."""
    view, state = get_view(), get_session().link_state
    if run:
        state.encoded_fields[view["run"]] = {
            "by": encode_user(run, view["user"]) if "user" in view else "",
            "draft": write_draft(run, get_draft()) or "",
        }
    values: dict[Any, str | None] = {**state.encoded_fields.get(view["run"], {}), **view}
    other_ids = [fields["draft"] for run_name, fields in state.encoded_fields.items() if run_name != view["run"]]
    other_ids += state.unopened_draft_ids
    values["other-drafts"] = ".".join(draft_id for draft_id in other_ids if draft_id not in ("", values.get("draft")))
    values["tab"] = st.query_params.get("tab")
    parameters = {name: value for name in WRITTEN_PARAMETERS if (value := values.get(name))}
    if parameters != st.query_params.to_dict():
        st.query_params.from_dict(parameters)
    _record_recent_view(_extract_view(parameters))
