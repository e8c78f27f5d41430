"""Timing, and fresh processes whose peak memory is that of one workload."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_timed(function: Callable[..., Result], /, *arguments: Any, **options: Any) -> tuple[Result, float]:
    """Call `function`, and return its result and the wall-clock seconds."""
    start_time = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start_time


def measure_seconds(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> float:
    """Call `function`, and return the wall-clock seconds."""
    return run_timed(function, *arguments, **options)[1]


def run_in_fresh_process(function: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def profile_python_command(*arguments: str) -> None:
    """Run Python with `arguments`, and print its time and the peak memory of its largest process. Exit if it fails."""
    start_time = time.perf_counter()
    process_id = os.posix_spawn(sys.executable, [sys.executable, *arguments], os.environ)
    _, wait_status, usage = os.wait4(process_id, 0)
    if wait_status:
        sys.exit(os.waitstatus_to_exitcode(wait_status))
    wall_seconds, cpu_seconds = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    peak_gb = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{wall_seconds:.0f} s, {cpu_seconds:.0f} s of CPU, peak memory {peak_gb:.1f} GB", flush=True)
