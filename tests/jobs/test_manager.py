import os
import subprocess
import sys
import textwrap
import time
from dataclasses import replace

import psutil
import pytest

import recsys
from recsys import UserError
from recsys.core.paths import RUNS_VARIABLE
from recsys.jobs.manager import list_jobs, list_run_jobs, start_job
from recsys.runs.stages import delete_run, lock_run

pytestmark = pytest.mark.integration

STUB_TEMPLATE = """
import subprocess, sys, time
from recsys.cli import entry_point
from recsys.core.progress import log_message

def run_command(arguments):
{body}

entry_point.run_command = run_command
"""


@pytest.fixture(autouse=True)
def private_jobs_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(RUNS_VARIABLE, str(tmp_path / "checkpoints"))
    yield
    for job in list_jobs():
        job.cancel()


@pytest.fixture
def start_stub_job(tmp_path, monkeypatch):
    """A function that starts a job whose process runs the given statements instead of a command."""

    def start_with_statements(*statements):
        body = textwrap.indent("\n".join(statements), "    ")
        (tmp_path / "sitecustomize.py").write_text(STUB_TEMPLATE.format(body=body))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        return start_job([], run=None, title="")

    return start_with_statements


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_final_status(job):
    wait_until(lambda: job.status != "running")
    return job.status


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_training_job_outlives_its_parent_and_keeps_finished_models_when_cancelled(sample, tmp_path):
    sample.reviews.to_csv(tmp_path / "reviews.csv", index=False)
    directory = tmp_path / "run"
    arguments = ["train", str(tmp_path / "reviews.csv"), f"--out={directory}", "--models=bias,dlur"]
    settings = {"topics.most": 3, "dlur.text_epochs": 999, "dlur.epochs": 999, "dlur.patience": 999}
    arguments += [f"--set={name}={value}" for name, value in (settings | {"dlur.side_sentences": 4}).items()]
    script = (
        "from pathlib import Path; from recsys.jobs.manager import start_job; "
        f"start_job({arguments}, run=Path({str(directory)!r}), title='First')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

    (job,) = list_run_jobs(directory)
    wait_until(lambda: job.curves or job.status != "running")
    assert (job.status, job.title, job.finished_names, job.step) == ("running", "First", ["bias"], "Training dlur")
    assert (job.curves[0]["model"], job.curves[0]["epoch"]) == ("dlur", 1)
    assert job.progress[-1].label.startswith("dlur")
    assert "60 users" in " ".join(map(str, job.log_messages))
    assert start_job(arguments, run=directory, title="Second") == job
    with pytest.raises(UserError, match="Another job"):
        delete_run(directory)
    job.cancel()
    assert job.status == "cancelled"
    with lock_run(directory):
        assert recsys.load(directory).model_names == ["bias"]


def test_start_job_replaces_failed_attempt(tmp_path):
    arguments = ["app", str(tmp_path / "café")]
    first = start_job(arguments, run=None, title="")
    assert wait_for_final_status(first) == "failed"
    assert first.message.text.startswith(f"There is no run in {tmp_path / 'café'}.")
    second = start_job(arguments, run=None, title="")
    assert (list_run_jobs(None), list_run_jobs(tmp_path)) == ([second], [])


@pytest.mark.parametrize("is_orphan", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_cancel_kills_descendants(start_stub_job, is_orphan):
    pid = "subprocess.Popen([sys.executable, '-Sc', 'import time; time.sleep(200)'], stdout=subprocess.DEVNULL).pid"
    if is_orphan:  # its parent exits, so it is no longer among the job's children
        pid = f"int(subprocess.check_output([sys.executable, '-Sc', {f'import subprocess, sys; print({pid})'!r}]))"
    job = start_stub_job(f"log_message(str({pid}))", "time.sleep(200)")
    wait_until(lambda: job.log_messages or job.status != "running")
    descendant = psutil.Process(int(job.log_messages[0]))
    job.cancel()
    wait_until(lambda: has_exited(descendant))
    assert job.status == "cancelled"


def test_job_is_reported_killed_even_when_pid_is_reused(start_stub_job):
    job = start_stub_job("time.sleep(200)")
    assert job.status == "running"
    psutil.Process(job.pid).kill()
    assert wait_for_final_status(job) == "killed"
    with subprocess.Popen([sys.executable, "-Sc", "input()"], stdin=subprocess.PIPE) as unrelated_process:
        stale_job = replace(job, pid=unrelated_process.pid, process_created=job.process_created - 1)
        stale_job.cancel()
        assert (stale_job.status, unrelated_process.poll()) == ("killed", None)
        unrelated_process.communicate(b"\n")
