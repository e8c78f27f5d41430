import gzip
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from recsys import UserError
from recsys.core.io import write_bytes
from recsys.core.paths import get_data_directory, get_runs_directory
from recsys.data.download import BASE_URL_VARIABLE, DATASETS
from recsys.jobs.manager import list_run_jobs
from recsys.ui.views.data import uploads
from recsys.ui.views.data.run_directories import delete_run
from recsys.ui.views.data.uploads import delete_file, save_upload
from tests.ui.app_helpers import click_button, find_widget, get_html
from tests.ui.views.data.helpers import AMBIGUOUS_CSV, get_normalized_html, open_data_page, open_reviews_file


@pytest.fixture
def dataset_server(tmp_path, monkeypatch):
    """A server on 127.0.0.1 that replaces the host of the public data sets."""
    contents = {
        DATASETS["toys"].reviews_path: b'{"reviewerID": "u", "asin": "007", "overall": 5, "reviewText": "Flies."}\n',
        DATASETS["toys"].items_path: b'{"asin": "007", "title": "Kite"}\n',
    }
    for name, content in contents.items():
        write_bytes(tmp_path / "host" / name, gzip.compress(content))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")) as server:
        monkeypatch.setenv(BASE_URL_VARIABLE, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "expected_name"),
    [("../../a.csv.gz", "a.csv.gz"), ("C:\\x\\a.csv.gz", "a.csv.gz"), ("..", "upload"), (".b?.csv", "b_.csv")],
)
def test_save_upload_stays_in_data_directory(name, expected_name):
    assert save_upload(name, b"1") == get_data_directory() / expected_name


def test_save_upload_never_overwrites():
    paths = [save_upload("a.csv.gz", content) for content in (b"1", b"2", b"1")]
    assert [path.name for path in paths] == ["a.csv.gz", "a (2).csv.gz", "a.csv.gz"]
    assert [path.read_bytes() for path in paths] == [b"1", b"2", b"1"]


def test_delete_file_rejects_unlisted_path():
    with pytest.raises(UserError, match="Only a file in the data folder"):
        delete_file(save_upload("a.csv", b"1").parent / ".." / "_data" / "a.csv")


@pytest.mark.integration
def test_delete_button_removes_upload_unless_job_uses_it(monkeypatch):
    app, path = open_reviews_file("odd.csv", AMBIGUOUS_CSV), get_data_directory() / "odd.csv"
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "list_jobs", lambda: [SimpleNamespace(status="running", arguments=[f"--items={path}"])])
        assert "A training is using this file" in get_html(app.button(key="delete-file-reviews").click().run())
    assert path.exists()
    app.button(key="delete-file-reviews").click().run()
    assert (path.exists(), app.selectbox(key="file-reviews").value) == (False, None)


@pytest.mark.parametrize("target", ["run", "upload"])
def test_deletion_removes_cached_vectors(train, sample, tmp_path, monkeypatch, target):
    cache_directory, run_directory = tmp_path / "cache", get_runs_directory() / "cached"
    monkeypatch.setenv("REVIEWLENS_CACHE", str(cache_directory))
    upload_path = save_upload("cached.csv", sample.reviews.head(80).to_csv(index=False).encode())
    train(run_directory, upload_path, models="hnner")
    assert list(cache_directory.rglob("*.safetensors")) != []
    if target == "run":
        delete_run(run_directory)
    else:
        delete_file(upload_path)
    assert list(cache_directory.rglob("*.safetensors")) == []


@pytest.mark.integration
def test_titles_file_stays_selected_when_reviews_change():
    save_upload("titles.csv", b"item_id,title\nx,Kite\n")
    save_upload("second.csv", b"user,item,rating\na,x,4\n")
    app = open_reviews_file("first.csv", "user,item,rating\na,x,5\n")
    app.selectbox(key="file-items").select("titles.csv").run()
    app.selectbox(key="file-reviews").select("second.csv").run()
    assert app.selectbox(key="file-items").value == "titles.csv"


@pytest.mark.integration
def test_downloaded_files_can_be_selected(dataset_server):
    app = open_data_page()
    find_widget(app.selectbox, "Data set").select("toys")
    click_button(app, "Download")
    [job] = list_run_jobs(None)
    while job.status == "running":
        time.sleep(0.05)
    assert "Download of toys: done" in get_html(app.run())
    assert "1 of the 1 items have a title" in get_normalized_html(click_button(app, "Use these files"))
