"""The options of a training, and the button that starts its job."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from recsys.core.config import PRESETS
from recsys.core.errors import UserError
from recsys.core.io import hash_file
from recsys.data.defaults import MULTILINGUAL_ENCODER
from recsys.data.preparation import validate_scale
from recsys.data.splitting import SPLIT_STRATEGIES
from recsys.jobs.manager import is_run_busy, start_job
from recsys.models.registry import MODELS, format_model_name
from recsys.reporting.text.labels import SPLIT_NAMES
from recsys.runs.config_resolution import resolve_configs, select_default_models
from recsys.runs.manifest import MANIFEST_FILE, read_manifest
from recsys.ui.components.controls import CONTROLS, PRESET_LABELS
from recsys.ui.components.html import render_callout
from recsys.ui.views.data.cost_estimate import render_cost_estimate
from recsys.ui.views.data.file_selector import select_file
from recsys.ui.views.data.file_summary import FileSummary, InputFiles
from recsys.ui.views.data.run_directories import resolve_run_directory, suggest_run_name
from recsys.ui.views.data.uploads import FILE_HASH_FUNCS, list_local_encoders, validate_encoders

SCALE_LABELS = ("Lowest possible rating", "Highest possible rating")

_get_file_hash = st.cache_resource(
    max_entries=8, hash_funcs=FILE_HASH_FUNCS, show_spinner="Comparing the file with the run’s…"
)(hash_file)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The values of the form. None leaves an option at its default."""

    models: list[str]
    split_strategy: str | None
    preset: str
    sample_size: int | None
    encoder: str | None
    config_path: Path | None
    scale: tuple[float, float] | None


def _is_multilingual(summary: FileSummary) -> bool:
    return summary.profile["encoder"] == MULTILINGUAL_ENCODER


def _select_models(summary: FileSummary) -> list[str]:
    may_have_more_items = summary.is_partial and "item_id" in summary.profile["columns"]
    has_one_item = summary.profile["items"] == 1 and not may_have_more_items
    return st.multiselect(
        CONTROLS["models"].label,
        list(MODELS),
        select_default_models(has_one_item=has_one_item),
        format_func=lambda name: f"{format_model_name(name)}: {MODELS[name].summary}",
        select_all=False,
        key="rating-models" if has_one_item else "models",
        persist_state="session",
    )


def _select_split_strategy(summary: FileSummary) -> str | None:
    profile = summary.profile
    return st.selectbox(
        CONTROLS["split"].label,
        [name for name in SPLIT_STRATEGIES if name != "column" or "split" in profile["columns"]],
        index=None,
        format_func=SPLIT_NAMES.__getitem__,
        placeholder="Automatic" if summary.is_partial else f"Automatic: {SPLIT_NAMES[profile['split']].lower()}",
        help="These reviews are held out: no model learns from them. The papers call this the split.",
        key="split",
        persist_state="session",
    )


def _select_sample_size(reviews_path: Path, summary: FileSummary) -> int | None:
    return st.number_input(
        CONTROLS["sample"].label,
        min_value=1,
        value=None,
        step=100,
        placeholder="All" if summary.is_partial else f"All {summary.profile['users']:,}",
        help="For a quick first look, train on this many users, drawn at random, with all their reviews.",
        key=f"sample-{reviews_path}",
        persist_state="session",
    )


def _select_encoder(summary: FileSummary) -> str | None:
    """Return a Hugging Face name or the directory of a local encoder."""
    local_encoders = list_local_encoders()
    name = st.selectbox(
        "Encoder",
        [MULTILINGUAL_ENCODER, *local_encoders],
        index=None,
        placeholder=f"Automatic: {'multilingual' if _is_multilingual(summary) else 'the preset’s'}",
        accept_new_options=True,
        help="The language model that reads the text. Type any Hugging Face name, or put a model's folder in "
        "the data folder. A file that is mostly not English gets a multilingual one.",
        key="encoder",
        persist_state="session",
    )
    return str(local_encoders.get(name, name.strip())) if name else None


def _select_scale(reviews_path: Path, summary: FileSummary) -> tuple[float, float] | None:
    """Return None unless the analyst has changed a bound of the inferred scale."""
    inferred_min, inferred_max = summary.profile["scale"]
    min_rating, max_rating = (
        column.number_input(
            label,
            value=None,
            step=1.0,
            format="%g",
            placeholder=f"Automatic: {default:g}",
            help="The rating scale decides which ratings count as complaints.",
            key=f"{label}-{reviews_path}",
            persist_state="session",
        )
        for column, label, default in zip(st.columns(2), SCALE_LABELS, (inferred_min, inferred_max), strict=True)
    )
    if min_rating is None and max_rating is None:
        return None
    scale = inferred_min if min_rating is None else min_rating, inferred_max if max_rating is None else max_rating
    validate_scale(scale, summary.profile["lowest_rating"], summary.profile["highest_rating"])
    return scale


def _select_training_options(reviews_path: Path, summary: FileSummary) -> TrainingOptions:
    models = _select_models(summary)
    split_column, preset_column, sample_column = st.columns(3)
    with split_column:
        split_strategy = _select_split_strategy(summary)
    preset = preset_column.selectbox(
        CONTROLS["preset"].label, PRESETS, format_func=PRESET_LABELS.__getitem__, key="preset", persist_state="session"
    )
    with sample_column:
        sample_size = _select_sample_size(reviews_path, summary)
    with st.expander(CONTROLS["encoder"].label):
        encoder_column, config_column = st.columns(2)
        with encoder_column:
            encoder = _select_encoder(summary)
        with config_column:
            config_path = select_file("settings", "Settings file", "A TOML file with settings under each model's name.")
        scale = _select_scale(reviews_path, summary)
    return TrainingOptions(
        models=models,
        split_strategy=split_strategy,
        preset=preset,
        sample_size=sample_size,
        encoder=encoder,
        config_path=config_path,
        scale=scale,
    )


def _render_directory_status(output_directory: Path, reviews_path: Path) -> bool:
    """Render the state of an existing run, and return whether training on `reviews_path` can start there."""
    if is_run_busy(output_directory):
        st.caption("This run is being worked on. Follow it under Runs, or choose another name.")
        return False
    if not (output_directory / MANIFEST_FILE).exists():
        return True
    manifest = read_manifest(output_directory)
    if manifest.data_sha256 != _get_file_hash(reviews_path):
        render_callout(
            f"The run {output_directory.name} was trained on {manifest.source}, and the chosen file has other "
            "contents. Choose another name, or delete that run under Runs.",
            "warning",
        )
        return False
    st.caption("This run exists, from the same file. With the same choices, new models and titles are added to it.")
    return True


def _format_columns(columns: Mapping[str, str]) -> str:
    return ",".join(f"{field}={column}" for field, column in columns.items())


def _build_job_arguments(
    files: InputFiles, options: TrainingOptions, zero_meaning: str | None, output_directory: Path
) -> list[str]:
    """Return the command line of the training job, without the program name."""
    read_options = files.read_options
    values = {
        "out": output_directory,
        "items": files.items_path,
        "columns": _format_columns(read_options.columns),
        "item-columns": _format_columns(files.item_columns),
        "sheet": read_options.sheet,
        "header-row": read_options.header_row,
        "scale": "{},{}".format(*options.scale) if options.scale else None,
        "zero": zero_meaning,
        "models": ",".join(options.models),
        "split": options.split_strategy,
        "preset": options.preset,
        "sample": options.sample_size,
        "encoder": options.encoder,
        "config": options.config_path,
    }
    flags = [f"--{flag}={value}" for flag, value in values.items() if value not in (None, "")]
    if read_options.day_first is not None:
        flags.append("--day-first" if read_options.day_first else "--month-first")
    return ["train", str(files.reviews_path), *flags]


def render_training_form(files: InputFiles, summary: FileSummary) -> bool:
    """Render the form, and return whether this script run has started a job."""
    reviews_path = files.reviews_path
    options = _select_training_options(reviews_path, summary)
    if not options.models:
        raise UserError("Choose at least one model.")
    configs = resolve_configs(
        options.models, options.preset, options.encoder, options.config_path, {}, multilingual=_is_multilingual(summary)
    )
    validate_encoders(configs)
    render_cost_estimate(summary, files.read_options.estimated_row_count, options.sample_size, configs)

    name_key = f"name-{reviews_path}"
    st.session_state.setdefault(name_key, suggest_run_name(reviews_path))
    row = st.container(horizontal=True, vertical_alignment="bottom")
    name = row.text_input(CONTROLS["out"].label, key=name_key, width=320, persist_state="session")
    output_directory = resolve_run_directory(name.strip())
    can_start = _render_directory_status(output_directory, reviews_path)
    is_clicked = row.button("Start training", type="primary", disabled=not can_start)
    # A click can arrive together with the new name, before the browser has disabled the button.
    if not (is_clicked and can_start):
        return False
    arguments = _build_job_arguments(files, options, summary.zero_meaning, output_directory)
    start_job(arguments, run=output_directory, title=f"Training on {reviews_path.name}")
    return True
