import json
import shutil
from types import SimpleNamespace

import pytest

import recsys
from recsys import UserError
from recsys.core.errors import Message, Remedy
from recsys.core.paths import DEMO_DIRECTORY, RUN_VARIABLE, RUNS_VARIABLE
from recsys.jobs.manager import list_jobs
from recsys.ui.views.data import run_list
from recsys.ui.views.data.run_directories import delete_run, resolve_run_directory, suggest_run_name
from recsys.ui.views.data.uploads import save_upload
from tests.ui.app_helpers import find_widget, get_html
from tests.ui.state_helpers import get_view
from tests.ui.views.data.helpers import open_data_page, open_runs_tab


@pytest.fixture
def add_fake_job(listed_run, monkeypatch):
    """Make the card of `listed_run` show a job with the given attributes."""

    def add_job(**attributes):
        defaults = {"id": "1", "title": "Training", "step": "", "progress": [], "finished_names": [], "run": listed_run}
        job = SimpleNamespace(cancel=pytest.fail, delete_record=pytest.fail, **defaults | attributes)
        monkeypatch.setattr(run_list, "list_run_jobs", lambda directory: [job] if directory == listed_run else [])

    return add_job


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        *((name, "A run's name is") for name in ("../up", "_data", "")),
        ("Demo", "belongs to the shipped run"),
        *((name, "Windows reserves") for name in ("aux", "CON", "com1.old")),
    ],
)
def test_resolve_run_directory_rejects_invalid_name(name, expected_message):
    with pytest.raises(UserError, match=expected_message):
        resolve_run_directory(name)


def test_suggest_run_name_skips_existing_run(listed_run, tmp_path):
    assert suggest_run_name(tmp_path / "mine.csv.gz") == "mine-2"


def test_delete_run_rejects_demo_and_external_run(run_copy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(RUN_VARIABLE, str(run_copy.path))
        patch.delenv(RUNS_VARIABLE)
        patch.setattr("recsys.runs.stages.delete_run", pytest.fail)
        for run_directory in (DEMO_DIRECTORY, run_copy.path):
            with pytest.raises(UserError, match="not deleted from here"):
                delete_run(run_directory)


def test_delete_button_requires_confirmation(listed_run):
    app = open_data_page(tab="Runs", run="mine")
    assert app.button(key="delete-demo").disabled
    for label in ("Delete", "Keep it", "Delete", "Delete for good"):
        assert recsys.load(listed_run).model_names
        find_widget(app.button, label).click()
        open_runs_tab(app)
    assert not listed_run.exists()
    assert (app.title[0].value, app.query_params["run"]) == ("Data", "demo")
    assert "There is no run named" not in get_html(app)


def test_page_renders_when_selected_run_is_damaged_or_missing(listed_run):
    (listed_run / "manifest.json").write_text("{")
    app = open_data_page(tab="Runs", run="mine")
    assert "is damaged" in get_html(app)
    assert (app.button(key="explore-mine").disabled, app.button(key="delete-mine").disabled) == (True, False)
    shutil.rmtree(listed_run)
    assert "There is no run named mine" in get_html(open_runs_tab(app))
    assert app.title[0].value == "Data"


def test_explore_button_resets_pair_when_run_changes(listed_run):
    app = open_data_page(tab="Runs", run="demo", user="user-0399")
    app.button(key="explore-mine").click()
    open_runs_tab(app)
    assert (app.title[0].value, app.query_params["run"]) == ("Explain", "mine")
    assert get_view(app)["user"] != "user-0399"


def test_run_card_adds_titles_without_training(listed_run, run):
    save_upload("titles.csv", f"item_id,title\n{run.data.item_ids[0]},Kite\nunknown,Yo-yo\n".encode())
    app = open_data_page(tab="Runs", run="mine")
    app.button(key="titles-mine").click()
    open_runs_tab(app).selectbox(key="file-titles").select("titles.csv")
    find_widget(open_runs_tab(app).button, "Add to this run").click()
    assert "Titles added or changed: 1." in get_html(open_runs_tab(app))
    assert recsys.load(listed_run).data.titles.tolist() == ["Kite", *run.data.titles[1:]]
    assert list_jobs() == []


def test_running_job_plots_validation_metric(add_fake_job):
    series = [("hnner", "rmse", [1.2, 0.9]), ("dlur", "ndcg@10", [0.1, 0.3]), ("other", "rmse", [None, None])]
    epoch_records = [
        {"model": model, "task": "rating", "epoch": epoch, "passes": epoch, "loss": 4 / epoch, metric: value}
        for model, metric, values in series
        for epoch, value in enumerate(values, 1)
    ]
    add_fake_job(status="running", curves=epoch_records)
    figures = [json.loads(chart.proto.spec) for chart in open_data_page(tab="Runs").get("plotly_chart")]
    assert [(figure["layout"]["yaxis"]["title"]["text"], figure["data"][0]["y"]) for figure in figures] == [
        ("Validation RMSE", [1.2, 0.9]),
        ("Validation NDCG@10", [0.1, 0.3]),
        ("Training loss", [4, 2]),
    ]


def test_failed_job_shows_remedy_and_no_resume_when_arguments_conflict(add_fake_job):
    message = Message("The run has another split.", Remedy("set_option", "overwrite", True))
    add_fake_job(status="failed", message=message, can_resume=False)
    app = open_data_page(tab="Runs")
    assert "The run has another split. First delete the run" in get_html(app)
    assert {"Resume", "Dismiss"} & {button.label for button in app.button} == {"Dismiss"}
