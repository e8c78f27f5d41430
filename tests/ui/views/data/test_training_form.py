import pytest

from recsys import UserError
from recsys.cli.parser import build_parser, parse_columns
from recsys.core.io import hash_file
from recsys.core.paths import APP_DIRECTORY, SAMPLE_DIRECTORY, get_data_directory, get_runs_directory
from recsys.jobs.manager import list_jobs, list_run_jobs
from recsys.runs.manifest import read_manifest, write_manifest
from recsys.ui.views.data import profile, training_form
from recsys.ui.views.data.run_directories import delete_run
from recsys.ui.views.data.uploads import SAMPLE_NAMES, save_upload
from tests.ui.app_helpers import click_button, find_widget, get_html, get_metrics
from tests.ui.views.data.helpers import get_normalized_html, open_reviews_file, open_runs_tab

pytestmark = pytest.mark.integration


@pytest.fixture
def submit_form(monkeypatch):
    """Click the start button, and return the flags of the job that it would start, as strings by name."""
    command_lines = []
    monkeypatch.setattr(training_form, "start_job", lambda arguments, **_: command_lines.append(arguments))

    def submit(app):
        click_button(app, "Start training")
        [arguments] = command_lines
        build_parser().parse_args(arguments)  # exits if the command line is invalid
        flags = [argument.removeprefix("--").partition("=") for argument in arguments[2:]]
        return {name: value for name, _, value in flags}

    return submit


def test_form_starts_job_that_can_be_cancelled_and_resumed():
    app = open_reviews_file(SAMPLE_NAMES["reviews"])
    assert "for 4,040 reviews" in get_normalized_html(app)
    find_widget(app.number_input, "Sample of users").set_value(20)
    app.multiselect(key="models").set_value(["bias", "ease"])
    app.selectbox(key="split").select("random").run()
    assert "for 4,040 reviews" not in get_normalized_html(app)
    click_button(app, "Start training")
    run_directory = get_runs_directory() / "reviews"
    [job] = list_run_jobs(run_directory)
    expected_flags = {
        "--sample=20",
        "--models=bias,ease",
        "--split=random",
        f"--items={SAMPLE_DIRECTORY / 'items.csv'}",
    }
    assert expected_flags <= set(job.arguments)
    assert app.button(key="delete-reviews").disabled
    with pytest.raises(UserError, match="Cancel it first"):
        delete_run(run_directory)

    job.cancel()
    assert "It was cancelled" in get_html(open_runs_tab(app))
    find_widget(app.button, "Resume").click()
    open_runs_tab(app)
    [resumed_job] = list_run_jobs(run_directory)
    assert (resumed_job.status, resumed_job.arguments) == ("running", job.arguments)


def test_zero_meaning_is_required_and_passed_to_job(submit_form):
    rows = "".join(f"u{index},i{index % 7},{index % 6}\n" for index in range(60))
    app = open_reviews_file("zero.csv", f"user,item,rating\n{rows}")
    assert not app.metric
    app.radio[0].set_value("unrated").run()
    assert get_metrics(app)["Reviews"] == "50"
    assert "With only 50 reviews" in get_html(app)
    assert submit_form(app)["zero"] == "unrated"


def test_read_options_are_passed_to_job(submit_form):
    save_upload("titles.csv", b"id,Links,Rechts\na,Salt Road,Ida Writer\nb,Cold Pier,Tom Novelist\n")
    app = open_reviews_file("odd.csv", 'Reviews\nitem,"Stars, given",Stars,date\na,4,1,01/02/2024\nb,5,1,01/03/2024\n')
    find_widget(app.number_input, "Header row").set_value(2).run()
    find_widget(app.selectbox, "Rating").select("Stars, given").run()
    assert "under “Date order”" in get_html(app)
    find_widget(app.selectbox, "Date order").select(True).run()
    app.selectbox(key="file-items").select("titles.csv").run()
    assert "under “Columns of the item file”" in get_html(app)
    find_widget(app.selectbox, "Title").select("Links").run()
    assert "2 of the 2 items have a title" in get_normalized_html(app)
    find_widget(app.number_input, "Highest possible rating").set_value(10).run()
    flags = submit_form(app)
    assert (flags["header-row"], flags["day-first"], flags["item-columns"]) == ("2", "", "title=Links")
    assert [float(bound) for bound in flags["scale"].split(",")] == [1, 10]
    assert parse_columns(flags["columns"])["rating"] == "Stars, given"


def test_selected_sheet_is_passed_to_job(submit_form):
    save_upload("shops.xlsx", (APP_DIRECTORY / "tests" / "fixtures" / "inputs" / "sheet-per-shop.xlsx").read_bytes())
    app = open_reviews_file("shops.xlsx")
    assert get_metrics(app)["Reviews"] == "4"
    find_widget(app.selectbox, "Sheet").select("South shop").run()
    assert get_metrics(app)["Reviews"] == "2"
    flags = submit_form(app)
    assert (flags["sheet"], flags["models"], flags.get("columns")) == ("South shop", "bias,hnner", None)


def test_large_file_is_sampled_without_being_read_entirely(submit_form, monkeypatch):
    monkeypatch.setattr("recsys.data.readers.table.BATCH_ROW_COUNT", 500)
    monkeypatch.setattr(profile, "MAX_EAGER_ROW_COUNT", 1000)
    rows = "".join(f"u{index // 3},i{index % 7},4,It works well for what it costs.\n" for index in range(6000))
    app = open_reviews_file("large.csv", f'user,item,rating,text\n{rows}"a damaged end, which is never reached')
    assert get_metrics(app)["Reviews"] == "500"
    assert "No review has a date" not in get_html(app)
    find_widget(app.number_input, "Sample of users").set_value(50).run()
    assert "stray quote" in get_html(find_widget(app.toggle, "Read the whole file here").set_value(True).run())
    find_widget(app.toggle, "Read the whole file here").set_value(False).run()
    assert submit_form(app)["sample"] == "50"


def test_form_starts_no_job_when_run_name_is_a_path():
    app = open_reviews_file(SAMPLE_NAMES["reviews"])
    find_widget(app.text_input, "Name of the run").set_value("../up")
    assert "A run's name is" in get_html(click_button(app, "Start training"))
    assert list_jobs() == []


def test_form_rejects_encoder_outside_data_directory(encoder):
    save_upload("outside.toml", f"hnner.encoder = '{encoder}'".encode(), "settings")
    app = open_reviews_file(SAMPLE_NAMES["reviews"]).selectbox(key="file-settings").select("outside.toml").run()
    assert "An encoder is a Hugging Face name" in get_html(app)
    assert "Start training" not in [button.label for button in app.button]


def test_form_starts_no_job_when_run_has_another_file(listed_run):
    app = open_reviews_file("other.csv", "user,item,rating\na,x,5\nb,y,1\n")
    find_widget(app.text_input, "Name of the run").set_value("mine")
    assert "the chosen file has other contents. Choose another name" in get_html(click_button(app, "Start training"))
    assert list_jobs() == []
    assert find_widget(app.button, "Start training").disabled

    digest = hash_file(get_data_directory() / "other.csv")
    write_manifest(listed_run, read_manifest(listed_run).model_copy(update={"data_sha256": digest}))
    assert not find_widget(app.run().button, "Start training").disabled
