"""Concurrent viewers, as Streamlit serves them: one thread each, on shared caches."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import recsys
from recsys.core.paths import RUN_VARIABLE
from recsys.explain.explainer import ExplanationRequest, explain_pair
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import Encoder
from recsys.ui import session
from recsys.ui.cache import get_explanation
from recsys.ui.preload import preload_run

VIEWER_COUNT = 10


def build_request(index, user_id, item_id):
    """Alternate between a typed review, a history-only rating and a ranking."""
    options = [("hnner", "review-given", f"Viewer {index} says it leaks."), ("hnner", "history-only"), ("dlur",)]
    return ExplanationRequest(user_id, item_id, *options[index % len(options)])


def test_concurrent_viewers_share_one_run_and_get_correct_predictions(run_copy, monkeypatch):
    monkeypatch.setenv(RUN_VARIABLE, str(run_copy.path))
    monkeypatch.setattr(session, "get_view", lambda: {"run": run_copy.path.name})
    reviews = run_copy.data.reviews.query("split == 'test'").head(VIEWER_COUNT)
    requests = list(map(build_request, range(VIEWER_COUNT), reviews.user_id, reviews.item_id))
    barrier = threading.Barrier(VIEWER_COUNT)

    def serve_request(request):
        barrier.wait()
        run = session.get_current_run()
        preload_run(run)
        return run, run.get_model("hnner"), get_explanation(run, request).prediction

    with ThreadPoolExecutor(VIEWER_COUNT) as executor:
        runs, models, predictions = zip(*executor.map(serve_request, requests), strict=True)
    assert (len(set(runs)), len(set(models))) == (1, 1)
    separate_run = recsys.load(run_copy.path).loaded
    expected_predictions = [explain_pair(separate_run, request).prediction for request in requests]
    assert list(predictions) == pytest.approx(expected_predictions, abs=1e-5)


def test_concurrent_encoders_load_sequentially_and_keep_default_dtype(encoder, monkeypatch):
    read_pretrained, events, default_dtypes = Encoder._read_pretrained, [], set()

    def read_slowly(self):
        events.append("start")
        time.sleep(0.02)
        result = read_pretrained(self)
        events.append("end")
        return result

    monkeypatch.setattr(Encoder, "_read_pretrained", read_slowly)
    monkeypatch.setattr(torch, "set_default_dtype", default_dtypes.add)
    encoders = [Encoder(str(encoder), find_revision(str(encoder)), "word", torch.device("cpu")) for _ in range(2)]
    with ThreadPoolExecutor(2) as executor:
        dtypes = list(executor.map(lambda instance: instance.load_model_copy(torch.bfloat16)[1].dtype, encoders))
    assert events == ["start", "end", "start", "end"]
    assert dtypes == [torch.bfloat16, torch.bfloat16]
    assert default_dtypes <= {torch.float32}
