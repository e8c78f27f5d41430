"""The worker runs in this process here. test_manager.py starts real ones."""

import pytest

from recsys import UserError
from recsys.cli import entry_point
from recsys.core import progress
from recsys.core.errors import Message, Remedy
from recsys.jobs.files import LOG_FILE, allocate_outcome_file
from recsys.jobs.manager import Job
from recsys.jobs.worker import run_job

MESSAGE = Message("Cause.", Remedy("set_option", "split", "random"))


@pytest.fixture
def job(tmp_path):
    """A job with no process."""
    allocate_outcome_file(tmp_path)
    return Job(tmp_path, [], None, "", 0, 0, 0)


@pytest.fixture
def run_as_command(job, monkeypatch):
    """A function that runs a callable as the command of `job`."""

    def run_callable(function):
        monkeypatch.setattr(entry_point, "run_command", lambda arguments: function())
        run_job(job.directory, [])

    return run_callable


def raise_error(error):
    raise error


def test_job_is_done_when_command_exits_with_zero(job):
    run_job(job.directory, ["--version"])
    assert (job.status, job.message) == ("done", "")


def test_job_fails_with_parser_message_when_arguments_are_invalid(job):
    run_job(job.directory, ["train"])
    assert (job.status, job.message) == ("failed", "the following arguments are required: reviews, --out")


@pytest.mark.parametrize(
    ("remedy", "can_resume"),
    [
        (None, True),
        (Remedy("set_option", "split", "random"), True),
        (Remedy("set_option", "overwrite", True), False),
        (Remedy("set_option", "out", alternative=Remedy("retrain", "overwrite", True)), False),
    ],
)
def test_job_keeps_remedy_of_user_error(job, run_as_command, remedy, can_resume):
    run_as_command(lambda: raise_error(UserError("Cause.", remedy=remedy)))
    assert (job.status, job.message, job.can_resume) == ("failed", Message("Cause.", remedy), can_resume)


def test_job_logs_traceback_of_unexpected_error(job, run_as_command):
    run_as_command(lambda: raise_error(KeyError("oops")))
    assert job.status == "failed"
    assert "KeyError('oops')" in job.message
    assert "Traceback" in (job.directory / LOG_FILE).read_text()


def test_job_stores_messages_and_log_before_command_ends(job, run_as_command):
    def log_and_check():
        progress.log_message("Plain.")
        progress.log_message(MESSAGE)
        assert job.log_messages == ["Plain.", MESSAGE]
        assert (job.directory / LOG_FILE).read_text().startswith("Plain.\nCause.")

    run_as_command(log_and_check)
    assert (job.status, job.message) == ("done", "")


def test_job_reports_nested_bars(job, run_as_command, monkeypatch):
    monkeypatch.setattr(progress, "BAR_EVENT_INTERVAL", -1)
    states = []

    def open_bars():
        with progress.create_progress_bar("outer", 4, "fit") as outer:
            outer.update()
            with progress.create_progress_bar("inner", 2, "step"):
                states.append(job.progress)
            states.append(job.progress)

    run_as_command(open_bars)
    assert [[(bar.label, bar.fraction) for bar in bars] for bars in states] == [
        [("outer", 0.25), ("inner", 0)],
        [("outer", 0.25)],
    ]
    assert states[-1][0].seconds_left is not None


def test_job_finishes_when_progress_and_log_cannot_be_written(job, run_as_command):
    for name in ("bars.json", "events.jsonl", LOG_FILE):
        (job.directory / name).mkdir()

    def report_progress():
        with progress.create_progress_bar("bar", 1, "fit") as bar:
            bar.update()
        progress.log_message("lost")

    run_as_command(report_progress)
    assert (job.status, job.log_messages) == ("done", [])
