"""The download menus that the pages share."""

import re
from collections.abc import Callable, Collection
from functools import partial

import streamlit as st

from recsys import export
from recsys.explain.document import Document
from recsys.reporting.builders.run_report import REPORT_FORMATS, build_report_document
from recsys.runs.loaded_run import LoadedRun

MAX_FILE_STEM_LENGTH = 60
COLUMN_WIDTH = 250


def _render_file(build_document: Callable[[], Document], file_format: str) -> bytes:
    return export.render(build_document(), file_format)


def _render_download_buttons(
    build_document: Callable[[], Document], name: str, formats: Collection[str], *, key: str, label_suffix: str = ""
) -> None:
    file_stem = re.sub(r"\W+", "-", name).strip("-").lower()[:MAX_FILE_STEM_LENGTH]
    for file_format in formats:
        st.download_button(
            f"{export.FORMATS[file_format].label} (.{file_format}){label_suffix}",
            partial(_render_file, build_document, file_format),
            file_name=f"{file_stem}.{file_format}",
            mime=export.FORMATS[file_format].mime,
            key=f"{key}-{file_format}",
            on_click="ignore",
            width="stretch",
        )


def render_export_menu(
    build_document: Callable[..., Document],
    name: str,
    *,
    key: str,
    label: str = "Download",
    formats: Collection[str] = export.FORMATS,
    has_users: bool = True,
) -> None:
    """Render a popover with a download button for each format.

    Args:
        build_document: Called on the click, in another thread, so it must not read the session. If `has_users`,
            it must accept `hide_users=True`.
        name: The basis of the file name.
        key: The prefix of the widget keys.
        label: The label of the popover.
        formats: Keys of `export.FORMATS`.
        has_users: If True, each format gets a second button that hides user ids. A toggle would be unsafe: a click
            can reach the server before the toggle's new value does.
    """
    with st.popover(label, icon=":material/download:"), st.container(horizontal=True):
        if has_users:
            with st.container(width=COLUMN_WIDTH):
                st.caption("To share: no user id is in the file")
                _render_download_buttons(
                    partial(build_document, hide_users=True),
                    f"{key} ids hidden",  # not `name`, which can contain a user id
                    formats,
                    key=f"{key}-hidden",
                    label_suffix=", ids hidden",
                )
        with st.container(width=COLUMN_WIDTH):
            if has_users:
                st.caption("With user ids")
            _render_download_buttons(build_document, name, formats, key=key)


def render_report_menu(run: LoadedRun) -> None:
    name = f"report {run.provenance['run']}"
    render_export_menu(
        partial(build_report_document, run), name, key="report", label="Report for a manager", formats=REPORT_FORMATS
    )
