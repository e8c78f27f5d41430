"""Widgets that select a user, an item, a mode, a model or a measure. Select boxes show options as literal text."""

from collections.abc import Mapping, Sequence

import pandas as pd
import streamlit as st

from recsys.core.modes import SIDES_BY_MODE, Mode
from recsys.models.registry import format_model_name
from recsys.reporting.builders.comparison import get_model_summary
from recsys.reporting.shading import Measure
from recsys.reporting.text.labels import ATTENTION_MEANING, EFFECT_MEANING, MODE_MEANINGS, MODE_NAMES, MODE_QUESTIONS
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components import option_labels
from recsys.ui.components.controls import CONTROLS
from recsys.ui.components.html import render_callout
from recsys.ui.queries import has_items, has_review
from recsys.ui.session import ViewField, get_view, resolve_pair

MAX_OPTION_COUNT = 3000  # a longer list would freeze the browser tab, so it is searched on the server
MAX_MATCH_COUNT = 200
MODEL_SELECTBOX_WIDTH = 220
MEASURES: list[Measure] = ["attention", "effect"]


def _get_widget_key(field: ViewField) -> str:
    return f"pick-{field}"


def _update_view(field: ViewField, value: str, reset_fields: Sequence[ViewField]) -> None:
    view = get_view()
    view[field] = value
    for reset_field in reset_fields:
        view.pop(reset_field, None)


def _store_selection(field: ViewField, reset_fields: Sequence[ViewField] = ()) -> None:
    _update_view(field, st.session_state[_get_widget_key(field)], reset_fields)


def render_view_selectbox(
    label: str, field: ViewField, options: Mapping[str, str], *, reset_fields: Sequence[ViewField] = ()
) -> str:
    """Render a select box that is bound to one field of the view, and return the field's value.

    Args:
        label: The widget's label.
        field: The field to read and write.
        options: Distinct labels, by value.
        reset_fields: Fields to remove from the view when the selection changes.
    """
    st.session_state[_get_widget_key(field)] = get_view()[field]
    st.selectbox(
        label,
        list(options),
        format_func=lambda value: options.get(value, value),
        key=_get_widget_key(field),
        on_change=_store_selection,
        args=(field, reset_fields),
        filter_mode="contains",
    )
    return get_view()[field]


def _search_labels(labels: pd.Series, query: str) -> pd.Series:
    """Return the labels that contain `query`, after the one whose id equals it."""
    is_match = labels.str.contains(query, case=False, regex=False) | (labels.index == query)
    return labels[is_match].sort_index(key=lambda ids: ids != query, kind="stable").head(MAX_MATCH_COUNT)


def _render_searchable_selectbox(
    label: str,
    field: ViewField,
    labels: pd.Series,
    *,
    pinned_options: Mapping[str, str] | None = None,
    reset_fields: Sequence[ViewField] = (),
) -> str:
    """Render `pinned_options` and then `labels`, with a search box above if there are too many to list."""
    search_key = f"search-{field}"

    def select_first_match() -> None:
        query = st.session_state[search_key].strip()
        if query and len(matches := _search_labels(labels, query)):
            _update_view(field, matches.index[0], reset_fields)

    visible_labels = labels
    if len(labels) > MAX_OPTION_COUNT:
        query = st.text_input(f"Search {len(labels):,} {label.lower()}s", key=search_key, on_change=select_first_match)
        visible_labels = _search_labels(labels, query.strip())
        if visible_labels.empty:
            st.caption("Nothing matches.")
    options = dict(pinned_options or {})
    for value, text in visible_labels.items():
        options.setdefault(value, text)
    selected_id = get_view()[field]
    if selected_id not in options:
        options = {selected_id: labels.get(selected_id, f"{selected_id} (unknown)"), **options}
    return render_view_selectbox(label, field, options, reset_fields=reset_fields)


def select_user(run: LoadedRun, *, keep_item: bool = False) -> str:
    resolve_pair(run)
    label = "User" if run.data.has_histories else "Review"
    labels = option_labels.build_user_labels(run)
    return _render_searchable_selectbox(label, "user", labels, reset_fields=() if keep_item else ("item",))


def select_item(run: LoadedRun) -> str:
    resolve_pair(run)
    return _render_searchable_selectbox("Item", "item", option_labels.build_rated_item_labels(run))


def select_pair(run: LoadedRun) -> tuple[str, str]:
    """Render a user and an item selector, and return their ids. The user's items are listed first."""
    user_id, item_id = resolve_pair(run)
    if run.data.has_one_item and has_items(run, [item_id]):
        return select_user(run), item_id
    user_column, item_column = st.columns([3, 2] if run.data.has_short_histories else [2, 3])
    with user_column:
        # A new user resets the item to their latest, unless an unreviewed item is being tried on several users.
        select_user(run, keep_item=run.data.has_histories and not has_review(run, user_id, item_id))
    with item_column:
        reviewed_labels = option_labels.build_reviewed_item_labels(run, user_id, MAX_OPTION_COUNT)
        item_labels = option_labels.build_item_labels(run)
        return user_id, _render_searchable_selectbox("Item", "item", item_labels, pinned_options=reviewed_labels)


def _get_study_model_modes(run: LoadedRun) -> dict[str, tuple[Mode, ...]]:
    """Return the modes of each model that only a study has fitted, without loading any."""
    study_models = run.list_study_models()
    return {name: variant.modes for name, (variant, _) in study_models.items() if name not in run.model_names}


def _get_model_modes(run: LoadedRun, model: str) -> Sequence[Mode]:
    if model in run.model_names:
        return run.get_capabilities(model).modes
    return _get_study_model_modes(run).get(model, ())


def select_mode(run: LoadedRun, allowed_modes: Sequence[Mode] = ()) -> Mode:
    """Select one of the modes `allowed_modes`, by default those of the run's models.

    A link that names only a model opens in that model's first mode.
    """
    view = get_view()
    modes = list(allowed_modes) or [mode for mode in SIDES_BY_MODE if run.list_models(mode)]
    if view.get("mode") not in modes:
        model_modes = _get_model_modes(run, view.get("model", ""))
        view["mode"] = next((mode for mode in model_modes if mode in modes), modes[0])
    st.session_state[_get_widget_key("mode")] = view["mode"]
    selected_mode = st.segmented_control(
        "Question",
        modes,
        format_func=MODE_QUESTIONS.__getitem__,
        key=_get_widget_key("mode"),
        on_change=_store_selection,
        args=("mode",),
        required=True,
        help="\n\n".join(f"**{MODE_NAMES[mode]}.** {MODE_MEANINGS[mode]}" for mode in modes),
    )
    return selected_mode or modes[0]


def select_model(run: LoadedRun, mode: Mode, *, include_study_models: bool = False) -> str:
    """Select a model that supports `mode`.

    If the view's model does not support it, the default model is displayed and the view stays unchanged, so that
    visiting a page does not change the selection made on another.
    """
    view, model_names, study_model_modes = get_view(), run.list_models(mode), _get_study_model_modes(run)
    if include_study_models:
        model_names += [name for name, modes in study_model_modes.items() if mode in modes]
    default_name = model_names[0] if model_names else run.resolve_model_name(None, mode)  # raises a UserError
    requested_name = view.setdefault("model", default_name)
    if requested_name not in run.model_names and requested_name not in study_model_modes:
        render_callout(
            f"This run has no model {requested_name}, so this is {format_model_name(default_name)}.", "warning"
        )
        view["model"] = default_name
    selected_name = requested_name if requested_name in model_names else default_name
    st.session_state[_get_widget_key("model")] = selected_name
    return st.selectbox(
        CONTROLS["model"].label,
        model_names,
        format_func=format_model_name,
        key=_get_widget_key("model"),
        on_change=_store_selection,
        args=("model",),
        help=f"**{format_model_name(selected_name)}**: {get_model_summary(selected_name)}.",
        width=MODEL_SELECTBOX_WIDTH,
    )


def select_mode_and_model(run: LoadedRun, *, include_study_models: bool = False) -> tuple[Mode, str]:
    """Render both selectors in a row. If `include_study_models`, the models whose weights a study has stored are included."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        mode = select_mode(run)
        return mode, select_model(run, mode, include_study_models=include_study_models)


def select_measure(key: str, default: Measure) -> Measure:
    measure = st.segmented_control(
        "Colour by",
        MEASURES,
        default=default,
        format_func=str.capitalize,
        required=True,
        key=key,
        persist_state="session",
        help=f"**Attention.** {ATTENTION_MEANING}\n\n**Effect.** {EFFECT_MEANING}",
    )
    return measure or default
