"""Select the variants that a study fits on a run, and estimate how long their trials take."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from recsys.core.config import ENCODER_KEY, Config
from recsys.core.errors import Remedy, UserError
from recsys.core.io import compute_fingerprint
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, STUDY_TYPES, Mode, StudyType
from recsys.data.indices import VALID
from recsys.inference.held_out import describe_missing_held_out, get_held_out_partition
from recsys.models.registry import DEFAULT_RANKING_MODEL, DEFAULT_RATING_MODEL, MODELS
from recsys.runs.config_resolution import TOPICS_STAGE, build_model_config, find_config_values, get_base_model_name
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import Study, Variant, read_study, read_trials
from recsys.text.encoder.files import find_revision
from recsys.training.cost_estimate import FIT_SECONDS_ROW_COUNT

TaskFilter = Literal["rating", "ranking"]
PendingTrial = tuple[Variant, int]  # with its seed

MODES_BY_TASK: dict[TaskFilter | None, tuple[Mode, ...]] = {
    None: (REVIEW_GIVEN, HISTORY_ONLY, RANKING),
    "rating": (REVIEW_GIVEN, HISTORY_ONLY),
    "ranking": (RANKING,),
}
PAPER_MODELS = (DEFAULT_RATING_MODEL, DEFAULT_RANKING_MODEL)
MAX_SEED_COUNT = 100
DEFAULT_STUDY_ENCODERS = ("sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased")
SWEEPS: dict[str, dict[str, tuple[Any, ...]]] = {  # by model name and config key
    DEFAULT_RATING_MODEL: {  # HNNER's Tables 7 to 10
        "batch_size": (64, 128, 256, 512, 1024),
        "dropout": (0.1, 0.2, 0.3, 0.4, 0.5),
        "learning_rate": (1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3),
        "heads": (2, 4, 6, 8, 10, 12),
    },
    DEFAULT_RANKING_MODEL: {"embedding_size": (32, 64, 128, 256), "dropout": (0.1, 0.3, 0.5, 0.7)},
}
ENCODED_WORDS_PER_SECOND = 2700  # on one core
TRIAL_OVERHEAD_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class StudyPlan:
    studies: tuple[Study, ...]
    pending_trials: tuple[PendingTrial, ...]  # in seed order, so that every variant gets a first result early
    finished_count: int
    estimated_seconds: float  # for the pending trials, on one core
    has_unsaved_studies: bool = False  # every trial may exist while a study's file does not list it yet


def _build_config(run: LoadedRun, name: str, overrides: Mapping[str, Any]) -> Config:
    values = find_config_values(run.manifest, name) or MODELS[name].overrides
    return build_model_config(name, {**values, **overrides})


def _resolve_revision(run: LoadedRun, encoder_name: str) -> str | None:
    if not encoder_name:
        return None
    if encoder_name in run.manifest.encoders:
        return run.manifest.encoders[encoder_name]
    try:
        return find_revision(encoder_name) if run.data.has_text.any() else ""
    except UserError:
        return ""  # its trials fail with this error, and the other trials continue


def _build_variant(
    run: LoadedRun, name: str, requested_modes: Sequence[Mode], overrides: Mapping[str, Any]
) -> Variant | None:
    """Return None if the model has nothing to measure on this run. `overrides` holds a sweep's one setting."""
    spec, config = MODELS[name], _build_config(run, name, overrides)
    base_name = get_base_model_name(name)
    if spec.study_type == "additions" and config == _build_config(run, base_name, {}):
        return None  # the run's config already disables this addition

    encoder_name = config.encoder_name or ""
    revision = _resolve_revision(run, encoder_name)
    context = replace(run.context, encoder_revisions={encoder_name: revision or ""})
    capabilities = spec.model_class(config, context).capabilities
    modes = tuple(mode for mode in capabilities.modes if mode in requested_modes)
    if overrides:
        modes = modes[:1]  # a sweep covers only the paper's task
    is_text_baseline = capabilities.uses_text and base_name not in PAPER_MODELS
    if not modes or (is_text_baseline and not len(run.context.corpus.sentence_keys)):
        return None

    values = config.model_dump(mode="json")
    fingerprint = compute_fingerprint(run.manifest.stages[TOPICS_STAGE], values, modes, revision, bool(overrides))
    return Variant(
        model=name,
        config=values,
        modes=modes,
        uses_text=capabilities.uses_text,
        key=f"{name}-{fingerprint}",
        setting=next(iter(overrides), None),
        revision=revision,
    )


def _list_study_model_names(study_type: StudyType) -> list[str]:
    """Return the study's models, with their base models and no-text counterparts, in registry order."""
    names: set[str | None] = set()
    for name, spec in MODELS.items():
        if spec.study_type == study_type:
            names |= {name, spec.base_model, spec.no_text_counterpart}
    return [name for name in MODELS if name in names]


def _iterate_sweep_points(run: LoadedRun, encoders: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each swept model's name with no override, and then with each single override."""
    for name, sweeps in SWEEPS.items():
        current_values = _build_config(run, name, {}).model_dump()
        if ENCODER_KEY in current_values and run.data.has_text.any():
            sweeps = sweeps | {ENCODER_KEY: tuple(encoders)}
        yield name, {}
        for key, values in sweeps.items():
            yield from ((name, {key: value}) for value in values if value != current_values[key])


def _list_variants(
    run: LoadedRun, study_type: StudyType, modes: Sequence[Mode], encoders: Sequence[str]
) -> tuple[Variant, ...]:
    if study_type == "hyperparameters":
        candidates = list(_iterate_sweep_points(run, encoders))
    else:
        candidates = [(name, {}) for name in _list_study_model_names(study_type)]
    variants = (_build_variant(run, name, modes, overrides) for name, overrides in candidates)
    return tuple(variant for variant in variants if variant)


def _covers_variant(stored: Variant, requested: Variant) -> bool:
    """Return whether `stored` is the same model and config as `requested`, fitted for at least its modes."""
    return (
        (stored.label, stored.revision) == (requested.label, requested.revision)
        and stored.has_config(requested.config)
        and set(requested.modes) <= set(stored.modes)
    )


def _merge_studies(old: Study | None, new: Study) -> Study:
    """Keep the variants of `old` that were fitted for other or more modes. Those that `new` requests come first."""
    if old is None:
        return new
    requested_variants = [
        next((stored for stored in old.variants if _covers_variant(stored, variant)), variant)
        for variant in new.variants
    ]
    covered = {(variant.label, mode) for variant in requested_variants for mode in variant.modes}
    retained_variants = [
        stored for stored in old.variants if not any((stored.label, mode) in covered for mode in stored.modes)
    ]
    variants = (*requested_variants, *retained_variants)
    return new.model_copy(update={"variants": variants, "seeds": max(old.seeds, new.seeds)})


def _estimate_trial_seconds(run: LoadedRun, variant: Variant) -> float:
    """Use its finished trials; else the run's base model, if that has a custom config; else the registry's figure."""
    if durations := [trial.record["seconds"] for trial in read_trials(run.path, variant) if not trial.error]:
        return float(np.median(durations))
    spec, base_name = MODELS[variant.model], get_base_model_name(variant.model)
    base_spec = MODELS[base_name]
    default_config = build_model_config(base_name, base_spec.overrides)
    if base_name in run.model_names and _build_config(run, base_name, {}) != default_config:
        return run.load_training_record(base_name)["seconds"] * spec.fit_seconds / base_spec.fit_seconds
    return spec.fit_seconds * len(run.data.train_indices) / FIT_SECONDS_ROW_COUNT


def _estimate_total_seconds(run: LoadedRun, pending_trials: Sequence[PendingTrial]) -> float:
    variants = {variant.key: variant for variant, _ in pending_trials}
    trial_seconds = {key: _estimate_trial_seconds(run, variant) for key, variant in variants.items()}
    fit_seconds = sum(TRIAL_OVERHEAD_SECONDS + trial_seconds[variant.key] for variant, _ in pending_trials)
    new_encoders = {variant.encoder_name for variant in variants.values()} - {"", *run.manifest.encoders}
    return float(fit_seconds + len(new_encoders) * len(run.context.corpus.word_ids) / ENCODED_WORDS_PER_SECOND)


def _validate_arguments(run: LoadedRun, study_types: Sequence[str], seed_count: int, only: str | None) -> None:
    if unknown_types := [study_type for study_type in study_types if study_type not in STUDY_TYPES]:
        raise UserError(f"There is no study {unknown_types[0]!r}. Choose from {', '.join(STUDY_TYPES)}.")
    if only not in MODES_BY_TASK:
        raise UserError(f"only must be 'rating' or 'ranking', got {only!r}.")
    if not 1 <= seed_count <= MAX_SEED_COUNT:
        raise UserError(f"seeds must be between 1 and {MAX_SEED_COUNT}, got {seed_count}.")
    if not len(run.data.get_partition_indices(get_held_out_partition(run.data))):
        raise UserError(describe_missing_held_out(run.manifest.split))
    if run.data.has_one_item and only == "ranking":
        raise UserError(
            "All reviews are of one item, so there is nothing to rank.", remedy=Remedy("remove_option", "only")
        )
    if "hyperparameters" in study_types and not len(run.data.get_partition_indices(VALID)):
        raise UserError("Settings are judged on validation rows, and this run has none.")


def select_study_encoders(study_types: Collection[str], encoders: Sequence[str] | None) -> Sequence[str]:
    """Return the encoders that the hyperparameters study tries: `encoders`, or else DEFAULT_STUDY_ENCODERS."""
    if encoders and "hyperparameters" not in study_types:
        raise UserError(
            "encoders applies only to the hyperparameters study, which was not requested.",
            remedy=Remedy("remove_option", "encoders"),
        )
    return DEFAULT_STUDY_ENCODERS if encoders is None else encoders


def plan_studies(
    run: LoadedRun,
    study_types: Sequence[str],
    seed_count: int,
    *,
    only: str | None = None,
    encoders: Sequence[str] = DEFAULT_STUDY_ENCODERS,
) -> StudyPlan:
    """List the trials that the studies still need. Nothing is written.

    Args:
        run: The run whose data and configs the variants use.
        study_types: Some of STUDY_TYPES.
        seed_count: The number of trials of each variant, with seeds counting up from the run's.
        only: "rating" or "ranking", to leave out the other task.
        encoders: Those that the hyperparameters study tries.

    Raises:
        UserError: An argument is invalid, or the run has no rows or variants to compare.
    """
    _validate_arguments(run, study_types, seed_count, only)
    modes = MODES_BY_TASK["rating" if run.data.has_one_item else only]  # type: ignore[index]

    studies: list[Study] = []
    requested_variants: dict[str, Variant] = {}
    has_unsaved_studies = False
    for study_type in STUDY_TYPES:
        if study_type not in study_types or not (variants := _list_variants(run, study_type, modes, encoders)):
            continue
        stored_study = read_study(run.path, run.manifest, study_type)
        study = Study(kind=study_type, topics=run.manifest.stages[TOPICS_STAGE], seeds=seed_count, variants=variants)
        study = _merge_studies(stored_study, study)
        studies.append(study)
        requested_variants |= {variant.key: variant for variant in study.variants[: len(variants)]}
        has_unsaved_studies |= study != stored_study
    if not studies:
        raise UserError(f"The {study_types[0]} study has no {only} models.", remedy=Remedy("remove_option", "only"))

    finished_trials = {
        (key, trial.seed)
        for key, variant in requested_variants.items()
        for trial in read_trials(run.path, variant)
        if not trial.error
    }
    seeds = range(run.manifest.seed, run.manifest.seed + seed_count)
    trials = [(variant, seed) for seed in seeds for variant in requested_variants.values()]
    pending_trials = tuple((variant, seed) for variant, seed in trials if (variant.key, seed) not in finished_trials)
    return StudyPlan(
        studies=tuple(studies),
        pending_trials=pending_trials,
        finished_count=len(trials) - len(pending_trials),
        estimated_seconds=_estimate_total_seconds(run, pending_trials),
        has_unsaved_studies=has_unsaved_studies,
    )
