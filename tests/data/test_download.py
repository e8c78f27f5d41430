import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from filelock import FileLock

from recsys.cli.entry_point import main
from recsys.core.errors import UserError
from recsys.data.download import BASE_URL_VARIABLE, DATASETS, download_dataset
from recsys.data.readers.items import read_items
from recsys.data.readers.reviews import read_reviews

REVIEWS = gzip.compress(b'{"reviewerID": "A1", "asin": "007", "overall": 4.0}\n' * 2)
ITEMS = gzip.compress(b"{'asin': '007', 'title': 'Kite'}\n" * 2)
TOYS = DATASETS["toys"]


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        content = self.server.files.get(self.path.removeprefix("/data/"))
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.missing_byte_count))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.files = {TOYS.reviews_path: REVIEWS, TOYS.items_path: ITEMS}
        server.requested_paths = []
        server.missing_byte_count = 0
        monkeypatch.setenv(BASE_URL_VARIABLE, f"http://127.0.0.1:{server.server_port}/data")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir() if path.suffix != ".lock")


def test_download_requests_each_file_once(server, tmp_path, capsys):
    assert main(["download", "toys", "--out", str(tmp_path)]) == 0
    reviews, items = download_dataset("toys", tmp_path)
    assert str(reviews) in capsys.readouterr().out
    assert (read_reviews(reviews).table.item_id[0], read_items(items).title[0]) == ("007", "Kite")
    assert len(server.requested_paths) == 2


@pytest.fixture
def known_checksum(monkeypatch):
    monkeypatch.setitem(DATASETS, "toys", replace(TOYS, reviews_sha256=hashlib.sha256(REVIEWS).hexdigest()))


def test_cached_file_is_rejected_and_kept_when_checksum_differs(known_checksum, tmp_path):
    reviews, _ = download_dataset("toys", tmp_path)
    reviews.write_bytes(b"changed")
    with pytest.raises(UserError, match="its checksum is not the data set's"):
        download_dataset("toys", tmp_path)
    assert reviews.read_bytes() == b"changed"


def test_download_is_discarded_when_checksum_differs(server, known_checksum, tmp_path):
    server.files[TOYS.reviews_path] = ITEMS
    with pytest.raises(UserError, match="not the expected file"):
        download_dataset("toys", tmp_path)
    assert list_file_names(tmp_path) == []


@pytest.mark.parametrize(
    ("content", "missing_byte_count", "cause"),
    [
        (None, 0, "answered 404"),
        (REVIEWS, 50, "broke off"),
        (REVIEWS[:-9], 0, "damaged"),
        (b"<html>We have moved</html>", 0, "not the expected file"),
    ],
    ids=["absent", "interrupted", "cut off on the host", "web page"],
)
def test_download_leaves_no_partial_file_when_it_fails(server, tmp_path, content, missing_byte_count, cause):
    server.files[TOYS.reviews_path], server.missing_byte_count = content, missing_byte_count
    with pytest.raises(UserError, match=f"{cause}.*{BASE_URL_VARIABLE}"):
        download_dataset("toys", tmp_path)
    assert list_file_names(tmp_path) == []


def test_download_removes_partial_file_of_interrupted_download(tmp_path):
    (tmp_path / ".partial-download").mkdir()
    (tmp_path / ".partial-download" / "toys.json.gz").write_bytes(REVIEWS[:20])
    download_dataset("toys", tmp_path)
    assert list_file_names(tmp_path) == ["toys-items.json.gz", "toys.json.gz"]


def test_download_sends_no_request_when_name_is_unknown(server, tmp_path):
    with pytest.raises(UserError, match="Choose from instruments-small"):
        download_dataset("kites", tmp_path)
    assert server.requested_paths == []


def test_download_sends_no_request_when_directory_is_locked(server, tmp_path):
    with FileLock(tmp_path / ".download.lock"), pytest.raises(UserError, match="Another download"):
        download_dataset("toys", tmp_path)
    assert server.requested_paths == []
