"""Encoding and study fits on a real Dask scheduler with two worker processes, all on 127.0.0.1."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from distributed import Client, LocalCluster, fire_and_forget

import recsys
from recsys import UserError
from recsys.cli.entry_point import main
from recsys.core.paths import get_cache_directory
from recsys.models.hnner.finetuning import WEIGHT_PREFIX, TunedEncoder
from recsys.parallel import dask
from recsys.parallel.dask import RemoteCallable, connect_cluster
from recsys.runs.stages import is_intact
from recsys.runs.study_store import get_weights_directory, read_trials
from recsys.studies.planning import plan_studies
from recsys.studies.runner import run_studies
from recsys.text import cache
from recsys.text.encoder import encodings
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import Encoder
from recsys.text.segmentation import split_words

pytestmark = pytest.mark.integration

CPU = torch.device("cpu")
PRELOAD_SCRIPT = "import recsys.studies.workers; from transformers import AutoModel, AutoTokenizer, BertModel"


def start_scheduler():
    return LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Workers as `dask worker` starts them: daemons under a nanny. They have a separate directory and cache."""
    directory = tmp_path_factory.mktemp("workers")
    with start_scheduler() as cluster, Client(cluster, set_as_default=False) as client:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--nworkers=2", "--nthreads=1"]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard", "--memory-limit=0"]
        variables = {"REVIEWLENS_CACHE": str(directory / "cache"), "CUDA_VISIBLE_DEVICES": ""}
        launcher = psutil.Popen(
            [*command, f"--local-directory={directory}"],
            cwd=directory,
            env=os.environ | variables,
            stderr=subprocess.DEVNULL,
        )
        try:
            client.wait_for_workers(2, timeout=120)
            for worker in client.nthreads():  # both import at once, while this process trains
                fire_and_forget(client.submit(exec, PRELOAD_SCRIPT, {}, workers=[worker], pure=False))
            yield client
        finally:
            for process in [launcher, *launcher.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(encodings, "SHARD_CHARACTERS", 2000)


@pytest.fixture
def texts(sample):
    return [text for text in sample.reviews.text if text][:100]


def encode_texts(model, texts, cluster=None):
    """Return the word vectors, and clear the cache so that the next call encodes again."""
    word_counts = np.array([len(split_words(text)) for text in texts])
    vectors = np.array(encodings.encode_cached(model, texts, word_counts, cache.CacheContext(cluster=cluster)))
    shutil.rmtree(get_cache_directory())
    return vectors


def forbid_local_encoding(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", lambda *_: pytest.fail("The client encoded."))


def test_training_on_cluster_matches_local_model(address, train, run, tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path / "cache"))
    forbid_local_encoding(monkeypatch)
    shutil.copytree(run.path, tmp_path / "run", ignore=shutil.ignore_patterns("hnner-*"))
    cluster_run = train(tmp_path / "run", models="hnner", scheduler=address)
    pd.testing.assert_frame_equal(cluster_run.loaded.load_held_out("hnner"), run.loaded.load_held_out("hnner"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_workers_receive_local_encoder_tuned_weights_and_dtype(
    address, encoder, texts, dtype, empty_cache, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, "local-encoder")  # a relative path, which does not exist on a worker
    model = TunedEncoder(
        "local-encoder",
        find_revision("local-encoder"),
        "word",
        CPU,
        {f"{WEIGHT_PREFIX}embeddings.LayerNorm.bias": np.ones(32, "f2")},
    )
    model.dtype = dtype
    expected = encode_texts(model, texts)
    model.device = torch.device("cuda:7")  # nor does this device
    forbid_local_encoding(monkeypatch)
    with connect_cluster(address) as cluster:
        assert np.array_equal(encode_texts(model, texts, cluster), expected)


def test_study_on_cluster_matches_local_fit_and_returns_weights(address, run_copy, encoder, tmp_path, monkeypatch):
    plan = plan_studies(run_copy.loaded, ["ablation"], 1, only="rating")
    variants = {variant.model: variant for variant, _ in plan.pending_trials}
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, "local-encoder")
    hnner = variants["hnner"].model_copy(update={"config": variants["hnner"].config | {"encoder": "local-encoder"}})
    plan = replace(plan, pending_trials=((hnner, 0), (variants["hnner-e"], 0)))
    with connect_cluster(address) as cluster:
        run_studies(run_copy.loaded, plan, cluster=cluster)

    (trial,) = read_trials(run_copy.path, hnner)
    expected = run_copy.loaded.load_held_out("hnner")
    actual = trial.predictions.merge(expected[["row", "mode"]], how="right")
    assert list(actual.value) == pytest.approx(list(expected.value))

    assert is_intact(get_weights_directory(run_copy.path, variants["hnner-e"], 0))
    review = run_copy.data.reviews.query("split == 'test' and text != ''").iloc[0]
    predictions = read_trials(run_copy.path, variants["hnner-e"])[0].predictions.set_index(["row", "mode"]).value
    explanation = run_copy.explain(review.user_id, review.item_id, model="hnner-e")
    assert explanation.prediction == pytest.approx(predictions[review.name, "review-given"], abs=1e-4)


def test_worker_error_names_worker_and_keeps_remedy(address, tmp_path, empty_cache):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "config.json").write_text("{}")
    model = Encoder(str(tmp_path / "empty"), find_revision(str(tmp_path / "empty")), "word", CPU)
    with connect_cluster(address) as cluster, pytest.raises(UserError, match="worker tcp://127") as error:
        encode_texts(model, ["Text."], cluster)
    assert "could not be loaded" in error.value.message.text
    assert error.value.remedy.option == "encoder"


def test_connect_cluster_rejects_worker_with_other_version(client, address):
    def set_version(version):
        import recsys

        recsys.__version__ = version

    worker = min(client.nthreads())
    client.run(set_version, "0.0.1", workers=[worker])
    try:
        with pytest.raises(UserError, match=f"worker {worker} has ReviewLens 0.0.1"), connect_cluster(address):
            pass
    finally:
        client.run(set_version, recsys.__version__, workers=[worker])


def test_remote_callable_rejects_worker_with_other_version(client):
    with pytest.raises(UserError, match="Install the same version"):
        client.submit(RemoteCallable("0.0.1", pickle.dumps(print)), b"").result()


def test_encoding_is_complete_when_worker_is_killed(client, address, encoder, texts, empty_cache, monkeypatch):
    model = Encoder(str(encoder), find_revision(str(encoder)), "word", CPU)
    expected = encode_texts(model, texts)
    worker_pids, save_file, killed_workers = client.run(os.getpid), cache.save_file, []

    def save_and_kill_worker(*arguments):
        save_file(*arguments)
        busy_workers = [worker for worker, tasks in client.processing().items() if tasks]
        if busy_workers and not killed_workers:
            psutil.Process(worker_pids[busy_workers[0]]).kill()
            killed_workers.append(busy_workers[0])

    monkeypatch.setattr(cache, "save_file", save_and_kill_worker)
    with connect_cluster(address) as cluster:
        assert np.array_equal(encode_texts(model, texts, cluster), expected)
    assert killed_workers


@pytest.fixture
def get_study_error(demo, capsys):
    """A function that runs a study on a scheduler's address, and returns the single line of its error."""

    def run_study(address):
        assert main(["study", str(demo.path), "fusion", "--scheduler", address]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run_study


@pytest.fixture
def closed_address():
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed_socket.getsockname()[1]}"


def test_study_fails_when_scheduler_has_no_workers(get_study_error, monkeypatch):
    monkeypatch.setattr(dask, "WORKER_TIMEOUT", 0)
    with start_scheduler() as scheduler:
        assert "has no workers" in get_study_error(scheduler.scheduler_address)


@pytest.mark.parametrize("scheme", ["", "nonsense://"])
def test_study_fails_when_scheduler_is_unreachable(get_study_error, closed_address, scheme, monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_TIMEOUT", 0.2)
    assert "No Dask scheduler answers" in get_study_error(f"{scheme}{closed_address}")


def test_study_fails_when_dask_is_not_installed(get_study_error, closed_address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in get_study_error(closed_address)
