import shutil

import pytest

from recsys.core.paths import RUNS_VARIABLE, get_runs_directory
from recsys.jobs.manager import list_jobs


@pytest.fixture(autouse=True)
def isolated_directories(tmp_path, monkeypatch):
    monkeypatch.setenv(RUNS_VARIABLE, str(tmp_path / "checkpoints"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("recsys.ui.preload.preload_run", lambda run: None)  # these tests only pass through Explain
    yield
    for job in list_jobs():
        job.cancel()


@pytest.fixture
def listed_run(run):
    """The directory of a run that the Data page lists as `mine`."""
    return shutil.copytree(run.path, get_runs_directory() / "mine")
