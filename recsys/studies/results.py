"""The trials of one model variant in one mode: their predictions, learning curves and cost."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from recsys.core.errors import Message
from recsys.core.modes import SIDES_BY_MODE, STUDY_TYPES, Mode, StudyType
from recsys.models.registry import MODELS
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import Trial, read_study, read_trials

COST_COLUMNS = ("seconds_per_pass", "seconds", "parameters", "peak_bytes")

EpochRecord = dict[str, Any]  # `task`, `epoch`, `passes`, `seconds` and the validation metrics


def _get_pass_count(epoch: EpochRecord) -> float:
    """Return the passes over the training rows that a task had made. An epoch can cover only a sample of the rows."""
    return epoch.get("passes") or epoch["epoch"]


@dataclass(frozen=True, eq=False, kw_only=True)
class VariantResult:
    """One variant in one mode, from a study or from the run itself.

    Attributes:
        label: The model's name, followed in a hyperparameter sweep by the setting and its value.
        config: The config by key.
        trials: The successful trials, one for each seed.
        errors: The message of each failed trial.
        setting: The config key that a hyperparameter sweep varies.
        study_types: The studies that list this variant.
    """

    label: str
    model: str
    mode: Mode
    uses_text: bool
    config: dict[str, Any]
    trials: list[Trial]
    errors: list[Message]
    setting: str | None = None
    study_types: frozenset[StudyType] = frozenset()

    @property
    def test_family(self) -> str:
        """The family for Holm's correction: the model's study type in the registry, whichever table lists it."""
        return MODELS[self.model].study_type if self.model in MODELS and not self.setting else ""

    def build_prediction_table(self) -> pd.DataFrame:
        """Return a column of predictions for each seed, indexed by the review indices that every seed predicted."""
        columns = {}
        for trial in self.trials:
            predictions = trial.predictions[trial.predictions["mode"] == self.mode]
            columns[trial.seed] = pd.Series(predictions.value.to_numpy(float), predictions.row)
        return pd.DataFrame(columns).dropna()

    def _list_epochs(self, trial: Trial) -> list[EpochRecord]:
        """Return the epochs of the task named after this mode or, if there is none, of the tasks named after none."""
        epochs = trial.record["curves"]
        mode_epochs = [epoch for epoch in epochs if epoch["task"] == self.mode]
        return mode_epochs or [epoch for epoch in epochs if epoch["task"] not in SIDES_BY_MODE]

    def build_learning_curve(self, metric: str) -> pd.DataFrame:
        """Return the first seed's `passes`, `task` and validation `value`. Passes accumulate over successive tasks."""
        points, task_offset, total_passes = [], 0.0, 0.0
        for epoch in self._list_epochs(self.trials[0]) if self.trials else []:
            if epoch["epoch"] == 1:
                task_offset = total_passes
            total_passes = task_offset + _get_pass_count(epoch)
            points.append((total_passes, epoch["task"], epoch.get(metric)))
        return pd.DataFrame(points, columns=["passes", "task", "value"]).dropna()

    def _compute_trial_cost(self, trial: Trial) -> dict[str, float | None]:
        epochs_by_task: dict[str, list[EpochRecord]] = {}
        for epoch in self._list_epochs(trial):
            epochs_by_task.setdefault(epoch["task"], []).append(epoch)
        seconds_per_pass = [
            sum(epoch["seconds"] for epoch in epochs) / _get_pass_count(epochs[-1])
            for epochs in epochs_by_task.values()
        ]
        other_epochs = [epoch for epoch in trial.record["curves"] if epoch["task"] not in epochs_by_task]
        return {
            "seconds_per_pass": sum(seconds_per_pass) if seconds_per_pass else None,
            "seconds": max(0, trial.record["seconds"] - sum(epoch["seconds"] for epoch in other_epochs)),
            "parameters": trial.record.get("parameters"),
            "peak_bytes": trial.record.get("peak_bytes"),
        }

    def compute_cost(self) -> dict[str, float]:
        """Return the COST_COLUMNS, whose times exclude the epochs of other modes.

        Each is a median over the seeds, because the first trial may also encode the text.
        """
        costs = [self._compute_trial_cost(trial) for trial in self.trials]
        return pd.DataFrame(costs, columns=COST_COLUMNS, dtype=float).median().to_dict()


def load_study_results(run: LoadedRun, study_type: StudyType) -> list[VariantResult]:
    """Return the results of one study, including variants without a trial yet. Empty if the study was never run."""
    study = read_study(run.path, run.manifest, study_type)
    results, has_text = [], bool(run.data.has_text.any())
    for variant in study.variants if study else ():
        trials = read_trials(run.path, variant)
        results += [
            VariantResult(
                label=variant.label,
                model=variant.model,
                mode=mode,
                uses_text=variant.uses_text and has_text,
                config=variant.config,
                trials=[trial for trial in trials if not trial.error],
                errors=[trial.error_message for trial in trials if trial.error_message],
                setting=variant.setting,
                study_types=frozenset([study_type]),
            )
            for mode in variant.modes
        ]
    swept_modes = {result.mode for result in results if result.setting}
    return [result for result in results if not swept_modes or result.mode in swept_modes]


def _load_run_results(run: LoadedRun) -> list[VariantResult]:
    """Return the results of the models that the run trained, each with one trial."""
    results, has_text = [], bool(run.data.has_text.any())
    for name in run.model_names:
        trial = Trial(run.manifest.seed, run.load_held_out(name), run.load_training_record(name))
        capabilities = run.get_capabilities(name)
        results += [
            VariantResult(
                label=name,
                model=name,
                mode=mode,
                uses_text=capabilities.uses_text and has_text,
                config=run.manifest.configs[name],
                trials=[trial],
                errors=[],
            )
            for mode in capabilities.modes
        ]
    return results


def collect_variant_results(run: LoadedRun, study_type: StudyType) -> list[VariantResult]:
    """Return one result for each variant and mode that is evaluated on the same partition as `study_type`.

    The run and every study of that partition are merged, so a model has the same trials in each table that lists it.
    """
    if study_type == "hyperparameters":
        return load_study_results(run, study_type)
    merged = {(result.label, result.mode): result for result in _load_run_results(run)}
    for other_type in STUDY_TYPES:
        if other_type == "hyperparameters":
            continue
        for result in load_study_results(run, other_type):
            previous = merged.get((result.label, result.mode), result)
            merged[result.label, result.mode] = replace(
                result,
                trials=max(result.trials, previous.trials, key=len),
                study_types=result.study_types | previous.study_types,
            )
    return list(merged.values())
