"""Encoders named on the hub, against a server on 127.0.0.1 that imitates it."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load, save

import recsys
from recsys import UserError
from recsys.jobs.manager import start_job
from recsys.runs import study_store
from recsys.runs.study_store import read_trials
from recsys.text.encoder import hub

MODEL_NAME, COMMIT, WEIGHTS_FILE = "acme/tiny", "a" * 40, "model.safetensors"
TRAIN_OPTIONS = ["--models=hnner", f"--encoder={MODEL_NAME}", "--device=cpu", "--set=hnner.epochs=1"]
TRAIN_OPTIONS += ["--set=topics.fewest=4", "--set=topics.most=4", "--set=topics.iterations=5"]


class HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_headers(self):
        self.server.requests.append((self.command, self.path))
        name, _, revision_and_filename = self.path[1:].partition("/resolve/")
        commit, files = self.server.repositories.get(name, (COMMIT, {}))
        content = files.get(revision_and_filename.partition("/")[2])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", len(content or b""))
        if content is None:  # with no commit, as from a mirror, so that the client cannot cache the absence
            self.send_header("X-Error-Code", "EntryNotFound")
        else:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        return content or b""

    def do_HEAD(self):
        if self.server.fault == "silent" and "/resolve/" in self.path:
            self.server.released.wait(60)
        with suppress(ConnectionError):
            self.send_headers()

    def do_GET(self):
        content = self.send_headers()
        fault = self.server.fault if self.path.endswith(WEIGHTS_FILE) else None
        midpoint = len(content) // 2
        with suppress(ConnectionError):
            if fault == "stall":
                time.sleep(0.6)  # a job publishes its progress every half second
            self.wfile.write(content[:midpoint])
            if fault == "stall":
                self.server.stalled.set()
                self.server.released.wait(120)
            if fault != "disconnect":
                self.wfile.write(content[midpoint:])


@pytest.fixture
def mock_hub(encoder, tmp_path, monkeypatch):
    """The hub client of this process and of its children has an empty cache, and this server as its endpoint."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.files = {path.name: path.read_bytes() for path in encoder.iterdir()}
    server.repositories, server.requests, server.fault = {MODEL_NAME: (COMMIT, server.files)}, [], None
    server.stalled, server.released = threading.Event(), threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint, hub_cache = f"http://127.0.0.1:{server.server_port}", str(tmp_path / "hf" / "hub")
    for variable in [variable for variable in os.environ if variable.startswith("HF_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", hub_cache)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def train_arguments(sample, tmp_path):
    sample.reviews.head(300).to_csv(tmp_path / "reviews.csv", index=False)
    return ["train", str(tmp_path / "reviews.csv"), f"--out={tmp_path / 'run'}", *TRAIN_OPTIONS]


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run_command(*arguments):
    return subprocess.run([sys.executable, "-m", "recsys", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("first_revision", [None, COMMIT], ids=["by name", "by commit"])
def test_encoder_sends_no_request_when_cached(mock_hub, encode_text, encoder, first_revision):
    expected = encode_text(MODEL_NAME, first_revision)
    assert ("GET", f"/{MODEL_NAME}/resolve/{COMMIT}/{WEIGHTS_FILE}") in mock_hub.requests
    mock_hub.requests.clear()
    assert np.array_equal(encode_text(MODEL_NAME), expected)
    assert mock_hub.requests == []
    assert np.array_equal(encode_text(encoder), expected)


def test_download_fetches_every_shard_and_nothing_else(mock_hub, encode_text, encoder, tmp_path):
    from transformers import BertModel

    BertModel.from_pretrained(encoder).save_pretrained(tmp_path / "sharded", max_shard_size="50KB")
    del mock_hub.files[WEIGHTS_FILE]
    mock_hub.files |= {path.name: path.read_bytes() for path in (tmp_path / "sharded").iterdir()}
    expected = set(mock_hub.files)
    mock_hub.files |= {"pytorch_model.bin": b"unused", "modeling.py": b"unused"}
    assert np.array_equal(encode_text(MODEL_NAME), encode_text(encoder))
    assert {Path(path).name for method, path in mock_hub.requests if method == "GET" and MODEL_NAME in path} == expected


def test_download_times_out_when_server_is_silent(mock_hub, encode_text, monkeypatch):
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.05)
    mock_hub.fault = "silent"
    with pytest.raises(UserError, match=r"'acme/tiny' could not be loaded or downloaded \(.*timed out") as error:
        encode_text(MODEL_NAME, COMMIT)
    assert (error.value.remedy.action, error.value.remedy.option) == ("set_option", "encoder")


def test_other_encoder_loads_when_download_stalls(mock_hub, encode_text, encoder):
    mock_hub.fault = "stall"
    with ThreadPoolExecutor(2) as pool:
        download = pool.submit(encode_text, MODEL_NAME)
        try:
            assert mock_hub.stalled.wait(60)
            expected = pool.submit(encode_text, encoder).result(timeout=30)
            assert not download.done()
        finally:
            mock_hub.released.set()
        assert np.array_equal(download.result(), expected)


@pytest.mark.slow
def test_download_times_out_when_transfer_stalls(mock_hub, encode_text, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)
    mock_hub.fault = "stall"
    with pytest.raises(UserError, match=r"could not be loaded or downloaded \(.*timed out"):
        encode_text(MODEL_NAME)


@pytest.mark.slow
def test_train_command_resumes_with_progress_when_download_was_interrupted(mock_hub, train_arguments, tmp_path):
    mock_hub.fault = "disconnect"
    failed = run_command(*train_arguments)
    assert failed.returncode == 2
    assert "Traceback" not in failed.stderr
    assert failed.stderr.splitlines()[-1].startswith("recsys: The encoder 'acme/tiny' could not be loaded or down")
    assert "try again" in failed.stderr.splitlines()[-1]

    mock_hub.fault = None
    resumed = run_command(*train_arguments)
    assert resumed.returncode == 0
    assert "Downloading the encoder acme/tiny" in resumed.stderr
    assert "downloading model.safetensors: 100%" in resumed.stderr
    run = recsys.load(tmp_path / "run")
    assert run.manifest.encoders == {MODEL_NAME: COMMIT}

    mock_hub.requests.clear()
    shutil.rmtree(tmp_path / "cache")
    assert run_command(*train_arguments, "--seed=1", "--overwrite").returncode == 0
    user_id, item_id = run.data.reviews.iloc[0][["user_id", "item_id"]]
    options = ["--user", user_id, "--item", item_id, "--text=A new one.", "--out", tmp_path / "out.json"]
    assert run_command("explain", run.path, *options).returncode == 0
    assert mock_hub.requests == []


@pytest.mark.slow
def test_job_reports_download_progress(mock_hub, train_arguments, tmp_path):
    padding = np.zeros(int(2.5 * constants.DOWNLOAD_CHUNK_SIZE), "u1")  # the client counts whole chunks
    mock_hub.files[WEIGHTS_FILE] = save(load(mock_hub.files[WEIGHTS_FILE]) | {"padding": padding})
    mock_hub.fault = "stall"
    job = start_job(train_arguments, run=tmp_path / "run", title="Training")

    try:
        wait_until(lambda: job.status != "running" or (mock_hub.stalled.is_set() and job.progress[0].fraction))
        assert [bar.label for bar in job.progress] == ["downloading model.safetensors"]
        assert job.progress[0].fraction == pytest.approx(0.4, abs=0.02)
        assert job.log_messages[-1] == "Downloading the encoder acme/tiny from Hugging Face."
        mock_hub.released.set()
        wait_until(lambda: job.status != "running")
        assert job.status == "done"
    finally:
        job.cancel()
        job.delete_record()


@pytest.mark.slow
def test_study_downloads_and_fits_second_encoder(mock_hub, train_arguments, tmp_path):
    weights = {
        name: -array if "word_emb" in name else array for name, array in load(mock_hub.files[WEIGHTS_FILE]).items()
    }
    mock_hub.repositories["acme/other"] = "b" * 40, mock_hub.files | {WEIGHTS_FILE: save(weights)}
    assert run_command(*train_arguments).returncode == 0
    mock_hub.requests.clear()
    # The command, without the sweeps of the other settings.
    script = "import sys, recsys.cli, recsys.studies.planning as planning\n"
    script += "planning.SWEEPS = {'hnner': {}}\nsys.exit(recsys.cli.main(sys.argv[1:]))"
    arguments = ["study", tmp_path / "run", "hyperparameters", "--seeds=1", "--encoders", "acme/other", "acme/absent"]
    study = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)

    assert "downloading model.safetensors: 100%" in study.stderr
    downloads = [path for method, path in mock_hub.requests if method == "GET" and path.endswith(WEIGHTS_FILE)]
    assert downloads == [f"/acme/other/resolve/{'b' * 40}/{WEIGHTS_FILE}"]
    assert [path for _, path in mock_hub.requests if MODEL_NAME in path] == []
    run = recsys.load(tmp_path / "run")
    variants = study_store.read_study(run.path, run.manifest, "hyperparameters").variants
    assert [variant.revision for variant in variants] == [COMMIT, "b" * 40, ""]
    default_trial, other_trial, absent_trial = (read_trials(run.path, variant)[0] for variant in variants)
    paired = other_trial.predictions.merge(default_trial.predictions, on=["row", "mode"])
    assert len(paired) == len(other_trial.predictions) > 0
    assert not np.allclose(paired.value_x, paired.value_y, atol=1e-4)
    assert "The encoder 'acme/absent' could not be loaded or downloaded" in str(absent_trial.error)
