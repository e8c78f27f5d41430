"""Run the pending trials of a study plan, and store their results in the run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import psutil
import torch

from recsys.core.errors import UserError
from recsys.core.progress import create_progress_bar, format_duration, log_message, report_finished, report_step
from recsys.parallel.dask import Cluster, SerializedDirectory, write_files
from recsys.parallel.executor import iterate_completed
from recsys.runs.config_resolution import TOPICS_STAGE
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.manifest import MANIFEST_FILE
from recsys.runs.stages import lock_run, write_stage
from recsys.runs.study_store import Variant, get_weights_directory, prune_trials, write_study, write_trial
from recsys.studies.planning import PendingTrial, StudyPlan
from recsys.studies.workers import TrialOutput, fit_in_subprocess, fit_on_dask_worker
from recsys.text.encoder.encodings import pack_local_encoder
from recsys.text.encoder.files import fetch_directory

# The approximate peak memory of one trial.
TRIAL_BASE_BYTES = 1.5e9
TRIAL_BYTES_PER_WORD = 100


def get_default_job_count(run: LoadedRun) -> int:
    """Return the number of concurrent trials: one for each core, as far as memory allows, or 1 on a GPU."""
    if run.context.device.type != "cpu":
        return 1
    trial_bytes = TRIAL_BASE_BYTES + TRIAL_BYTES_PER_WORD * len(run.context.corpus.words)
    max_job_count = int(psutil.virtual_memory().available / trial_bytes)
    return max(1, min(torch.get_num_threads(), max_job_count))


def describe_plan(plan: StudyPlan, job_count: int) -> str:
    pending_count = len(plan.pending_trials)
    if not pending_count:
        return f"All {plan.finished_count} fits are finished."
    finished_clause = f", beside {plan.finished_count} finished" if plan.finished_count else ""
    duration = format_duration(plan.estimated_seconds / min(job_count, pending_count))
    return f"{pending_count} fits to make{finished_clause}: roughly {duration}, {job_count} at a time."


def _get_encoder_revisions(plan: StudyPlan) -> dict[str, str]:
    """Return the revision of each encoder that a pending trial may load, by name."""
    variants = (variant for variant, _ in plan.pending_trials if variant.uses_text)
    return {variant.encoder_name: variant.revision for variant in variants if variant.revision}


def _download_encoders(plan: StudyPlan) -> None:
    """Download them in this process, since a trial's process shows no progress."""
    for name, revision in _get_encoder_revisions(plan).items():
        with suppress(UserError):  # its trials fail with the same error, and the other trials continue
            fetch_directory(name, revision)


def _build_remote_function(run: LoadedRun, plan: StudyPlan) -> Callable[[PendingTrial], TrialOutput]:
    """Bind the files that a Dask worker needs: the run's data, text and topics, and any local encoders."""
    file_paths = [run.path / MANIFEST_FILE]
    for stage in ("data", "items", "text", TOPICS_STAGE):
        file_paths += run.get_stage_directory(stage).iterdir()
    encoders = {name: pack_local_encoder(name, revision) for name, revision in _get_encoder_revisions(plan).items()}
    return partial(fit_on_dask_worker, SerializedDirectory(run.path, file_paths), encoders)


def _save_trial_output(run: LoadedRun, variant: Variant, output: TrialOutput) -> None:
    trial, weight_files = output
    if weight_files:
        with write_stage(get_weights_directory(run.path, variant, trial.seed)) as directory:
            write_files(directory, weight_files)
    write_trial(run.path, variant, trial)
    if message := trial.error_message:
        log_message(replace(message, text=f"{variant.label}, seed {trial.seed}, failed. {message.text}"))
    report_finished(variant.label)


def run_studies(run: LoadedRun, plan: StudyPlan, jobs: int | None = None, *, cluster: Cluster | None = None) -> None:
    """Fit the pending trials of `plan`. A trial that fails is stored as failed, and is pending in the next plan.

    Args:
        run: The run that the plan was made for. It is locked meanwhile.
        plan: The result of `plan_studies`.
        jobs: The number of concurrent trials; by default the cluster's thread count, or `get_default_job_count`.
        cluster: Where the trials are fitted; None for this machine.
    """
    if jobs is None:
        jobs = cluster.thread_count if cluster else get_default_job_count(run)
    if jobs < 1:
        raise UserError(f"jobs must be at least 1, got {jobs}.")
    if cluster:
        fit_trial = _build_remote_function(run, plan)
    else:
        fit_trial = partial(fit_in_subprocess, run.path, run.context.device, jobs)

    with lock_run(run.path), nullcontext(cluster) if cluster else ThreadPoolExecutor(jobs) as executor:
        log_message(describe_plan(plan, jobs))
        for study in plan.studies:
            write_study(run.path, study)
        prune_trials(run.path)
        report_step(f"Fitting the variants of: {', '.join(study.kind for study in plan.studies)}")
        if not cluster:
            _download_encoders(plan)
        with create_progress_bar("study", len(plan.pending_trials), "fit") as bar:
            for (variant, _), output in iterate_completed(executor, fit_trial, plan.pending_trials, jobs):
                _save_trial_output(run, variant, output)
                bar.update()
