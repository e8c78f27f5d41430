"""Fit one trial in a separate process, on this machine or on a Dask worker.

The process isolates the trial's peak memory, torch's global seed and any crash from the other trials.
"""

import io
import multiprocessing
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import pandas as pd
import psutil
import torch

from recsys.core.config import ENCODER_KEY
from recsys.core.device import select_device
from recsys.core.errors import Message, UserError, WriteError
from recsys.data.indices import VALID
from recsys.inference.held_out import get_held_out_partition, predict_held_out
from recsys.models.registry import MODELS
from recsys.parallel.dask import SerializedDirectory, read_files
from recsys.runs.config_resolution import build_model_config
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.stages import CHECKSUMS_FILE, write_stage
from recsys.runs.study_store import Trial, Variant, get_weights_directory
from recsys.studies.planning import PAPER_MODELS, PendingTrial
from recsys.text.cache import CacheContext
from recsys.training.fit import fit_recommender

OUT_OF_MEMORY_ERROR = "It ran out of memory."
KILLED_ERROR = "Its process was killed, most likely for lack of memory."
# By default glibc returns the pages of every large tensor to the system, and then faults them in again.
ALLOCATOR_VARIABLES = {"MALLOC_TRIM_THRESHOLD_": str(2**29), "MALLOC_MMAP_THRESHOLD_": str(2**27)}

TrialOutput = tuple[Trial, dict[str, bytes]]  # with the files of its weights, if they are not in the run yet

_ENVIRONMENT_LOCK = threading.Lock()


def _measure_peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes


def _should_save_weights(run: LoadedRun, variant: Variant, seed: int) -> bool:
    """The first seed's weights serve explanations. The paper models' second seed tests their stability."""
    if variant.setting or MODELS[variant.model].study_type == "additions":
        return False
    if variant.model in run.model_names:  # the run itself holds the first seed
        return variant.model in PAPER_MODELS and seed == run.manifest.seed + 1
    return seed == run.manifest.seed


def _list_scored_partitions(run: LoadedRun, variant: Variant) -> list[int]:
    partitions = set() if variant.setting else {get_held_out_partition(run.data)}
    if variant.model in PAPER_MODELS:
        partitions.add(VALID)  # sweeps are compared on it
    return sorted(partitions)


def _fit_trial(run: LoadedRun, variant: Variant, seed: int) -> Trial:
    cache_context = CacheContext(run.path, run.manifest.data_sha256)
    context = replace(run.get_variant_context(variant), seed=seed, cache_context=cache_context)
    config = build_model_config(variant.model, variant.config)
    model, record = fit_recommender(variant.model, config, context, variant.modes)

    tables = []
    for partition in _list_scored_partitions(run, variant):
        table, record["diagnostics"] = predict_held_out(model, partition, variant.modes)  # the last partition's stay
        tables.append(table)
    predictions = pd.concat(tables)
    if nan_count := predictions.value.isna().sum():
        raise UserError(f"It diverged: it predicted NaN for {nan_count:,} of {len(predictions):,} held-out rows.")

    if variant.modes == model.capabilities.modes and _should_save_weights(run, variant, seed):
        with write_stage(get_weights_directory(run.path, variant, seed)) as directory:
            model.save_checkpoint(directory)
    return Trial(seed, predictions, record | {"peak_bytes": _measure_peak_bytes(context.device)})


def fit_variant(run_directory: Path, variant: Variant, seed: int, device: torch.device, thread_count: int) -> Trial:
    """Open the run and fit one trial in this process."""
    torch.set_num_threads(thread_count)
    with redirect_stderr(io.StringIO()):  # the runner shows one progress bar for all trials
        return _fit_trial(LoadedRun(run_directory, device), variant, seed)


def describe_failure(error: Exception) -> Message:
    if isinstance(error, BrokenProcessPool):
        return Message(KILLED_ERROR)
    # torch's CPU allocator raises a plain RuntimeError.
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return Message(OUT_OF_MEMORY_ERROR)
    if isinstance(error, UserError):
        return error.message
    return Message(f"{type(error).__name__}: {error}")


def _start_parent_watchdog() -> None:
    """Exit when the parent does, since an orphaned trial would write to the run without holding its lock."""

    def exit_after_parent() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()


@contextmanager
def _patch_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - previous_values.keys():
            del os.environ[name]
        os.environ.update(previous_values)


def _prepare_process_context(*, override_allocator: bool) -> BaseContext:
    """On Linux, start the fork server with ALLOCATOR_VARIABLES, which glibc reads only when a program starts."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo"])  # imported once, and not for each trial
    with _ENVIRONMENT_LOCK:
        variables = {
            name: value for name, value in ALLOCATOR_VARIABLES.items() if override_allocator or name not in os.environ
        }
        with _patch_environment(variables):
            forkserver.ensure_running()
    return context


def fit_in_subprocess(
    run_directory: Path,
    device: torch.device,
    job_count: int,
    pending_trial: PendingTrial,
    *,
    override_allocator: bool = False,
) -> TrialOutput:
    """Fit a trial in a new process. Any error but a WriteError is returned as a failed trial.

    Args:
        run_directory: The run, into which the process saves any weights.
        device: Where the model is trained.
        job_count: The number of concurrent trials, among which the threads are divided.
        pending_trial: The variant and the seed.
        override_allocator: Whether ALLOCATOR_VARIABLES replace values that the environment already has.
    """
    variant, seed = pending_trial
    thread_count = max(1, torch.get_num_threads() // job_count)
    try:
        context = _prepare_process_context(override_allocator=override_allocator)
        with ProcessPoolExecutor(1, context, initializer=_start_parent_watchdog) as executor:
            trial = executor.submit(fit_variant, run_directory, variant, seed, device, thread_count).result()
    except WriteError:
        raise
    except Exception as error:
        trial = Trial.from_failure(seed, describe_failure(error))
    return trial, {}


def fit_on_dask_worker(
    run_files: SerializedDirectory, local_encoders: dict[str, SerializedDirectory | None], pending_trial: PendingTrial
) -> TrialOutput:
    """Fit a trial on the worker's copy of the run, and return any saved weights with it."""
    from distributed import get_worker

    variant, seed = pending_trial
    if encoder_files := local_encoders.get(variant.encoder_name):
        variant = variant.model_copy(update={"config": variant.config | {ENCODER_KEY: str(encoder_files.path)}})
    # A daemon may not start processes, since they could outlive it. The watchdog prevents that here.
    multiprocessing.current_process().daemon = False
    trial, _ = fit_in_subprocess(
        run_files.path,
        select_device(None),
        get_worker().state.nthreads,
        (variant, seed),
        override_allocator=True,  # Dask sets a low trim threshold
    )
    directory = get_weights_directory(run_files.path, variant, seed)
    weight_files = read_files(directory, (path for path in directory.glob("*") if path.name != CHECKSUMS_FILE))
    shutil.rmtree(directory, ignore_errors=True)
    return trial, weight_files
