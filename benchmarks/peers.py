"""Cornac's and scikit-learn's models on an existing run's split. Needs `pip install -e ".[benchmarks]"`.

    python -m benchmarks.peers RUN {rating,ranking}

Hyperparameters are selected on the validation partition. Ranks come from ReviewLens's scoring, so every model is
evaluated alike. The predictions are stored in RUN/peers, where `benchmarks.tables` reads them.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

import recsys
from recsys.core import metrics
from recsys.core.io import write_atomically
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.data.indices import TEST, VALID
from recsys.models.scoring import compute_ranks, get_scorable_indices, mask_seen_items

Predictor = Callable[[np.ndarray], np.ndarray]  # from review indices to ratings or ranks, both of shape (N,)
FitGrid = Callable[[recsys.Run], Iterator[Predictor]]  # yields a predictor for each hyperparameter setting


def fit_ridge(run: recsys.Run) -> Iterator[Predictor]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import OneHotEncoder

    data, train_indices = run.data, run.data.train_indices
    texts, ids = data.reviews.text, data.reviews[["user_id", "item_id"]]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(texts[train_indices])
    id_encoder = OneHotEncoder(handle_unknown="ignore").fit(ids.iloc[train_indices])
    for id_scale in (0.5, 1.0):
        features = sparse.hstack([vectorizer.transform(texts), id_scale * id_encoder.transform(ids)], format="csr")
        for l2_penalty in (1, 2, 4):
            model = Ridge(l2_penalty).fit(features[train_indices], data.ratings[train_indices])
            yield partial(np.take, model.predict(features).clip(*data.scale))


def _build_cornac_dataset(run: recsys.Run, values: np.ndarray) -> Any:
    """Return the training pairs with `values`, shape (train_count,), as a Cornac dataset."""
    from cornac.data import Dataset

    data = run.data
    user_indices, item_indices = data.user_indices[data.train_indices], data.item_indices[data.train_indices]
    return Dataset.from_uir(list(zip(user_indices.tolist(), item_indices.tolist(), values, strict=True)), seed=0)


def _fit_rating_predictor(run: recsys.Run, model: Any, *, uses_item_text: bool = False) -> Predictor:
    from cornac.data import TextModality
    from cornac.data.text import BaseTokenizer

    data = run.data
    dataset = _build_cornac_dataset(run, data.ratings[data.train_indices])
    if uses_item_text:
        documents = data.reviews.text[data.train_indices].groupby(data.item_indices[data.train_indices]).agg(" ".join)
        options = {"tokenizer": BaseTokenizer(stop_words="english"), "max_vocab": 5000, "max_doc_freq": 0.5}
        dataset.item_text = TextModality(list(documents), ids=list(documents.index), **options).build(dataset.iid_map)
    model.fit(dataset)

    def predict_rating(review_index: int) -> float:
        # Cornac treats an index past the last as unknown.
        user_index = dataset.uid_map.get(data.user_indices[review_index], dataset.num_users)
        item_index = dataset.iid_map.get(data.item_indices[review_index], dataset.num_items)
        return model.rate(user_index, item_index)

    return lambda review_indices: np.array(list(map(predict_rating, review_indices)), float).clip(*data.scale)


def fit_mf(run: recsys.Run) -> Iterator[Predictor]:
    from cornac.models import MF

    for iteration_count in (10, 25, 50):
        for l2_penalty in (0.02, 0.1, 0.3):
            yield _fit_rating_predictor(run, MF(k=8, max_iter=iteration_count, lambda_reg=l2_penalty, seed=0))


def fit_hft(run: recsys.Run) -> Iterator[Predictor]:
    from cornac.models import HFT

    for l2_penalty in (1.0, 20.0):
        model = HFT(
            k=8, max_iter=4, grad_iter=10, lambda_text=0.01, l2_reg=l2_penalty, vocab_size=5000, verbose=False, seed=0
        )
        yield _fit_rating_predictor(run, model, uses_item_text=True)


def _build_rank_predictor(
    run: recsys.Run, peer_item_indices: dict[int, int], score_history: Callable[[list[int]], np.ndarray]
) -> Predictor:
    """Return a predictor of the target items' ranks.

    Args:
        run: The data.
        peer_item_indices: The peer's index of each item index that occurs in training.
        score_history: Takes a history of the peer's indices, the oldest first, and scores all of the peer's items.
    """
    data, context = run.data, run.loaded.context

    def predict_ranks(review_indices: np.ndarray) -> np.ndarray:
        scores = np.full((len(review_indices), len(data.item_ids)), -1e9)
        for review_index, item_scores in zip(review_indices, scores, strict=True):
            history_indices = data.visibility.get_history(data.user_indices[review_index], review_index)[::-1]
            history = [
                peer_item_indices[item_index]
                for item_index in data.item_indices[history_indices]
                if item_index in peer_item_indices
            ]
            item_scores[list(peer_item_indices)] = np.ravel(score_history(history))[list(peer_item_indices.values())]
        unseen_scores = mask_seen_items(context, data.get_review_pairs(review_indices), torch.from_numpy(scores))
        return compute_ranks(context, unseen_scores.numpy(), data.item_indices[review_indices])

    return predict_ranks


def _sum_item_weights(weights: np.ndarray, history: list[int]) -> np.ndarray:
    return weights[history].sum(0)


def fit_ease(run: recsys.Run) -> Iterator[Predictor]:
    from cornac.models import EASE

    dataset = _build_cornac_dataset(run, np.ones(len(run.data.train_indices)))
    for l2_penalty in (10, 50, 100, 250, 500):
        weights = np.asarray(EASE(lamb=l2_penalty, posB=False, verbose=False).fit(dataset).B)
        yield _build_rank_predictor(run, dataset.iid_map, partial(_sum_item_weights, weights))


def _fit_sequential_predictor(run: recsys.Run, model: Any) -> Predictor:
    from cornac.data import SequentialDataset

    data = run.data
    order = np.lexsort((data.time_order[data.train_indices], data.user_indices[data.train_indices]))
    events = [
        (int(data.user_indices[index]), int(data.item_indices[index]), int(data.time_order[index]))
        for index in data.train_indices[order]
    ]
    dataset = SequentialDataset.build(events, fmt="SIT", seed=0)
    return _build_rank_predictor(run, dataset.iid_map, partial(model.fit(dataset).score, 0))


def fit_gru4rec(run: recsys.Run) -> Iterator[Predictor]:
    from cornac.models import GRU4Rec

    model = GRU4Rec(layers=[64], batch_size=128, n_sample=256, n_epochs=10, dropout_p_hidden=0.2, logq=1.0, seed=0)
    yield _fit_sequential_predictor(run, model)


def fit_sasrec(run: recsys.Run, epoch_count: int = 10) -> Iterator[Predictor]:
    from cornac.models import SASRec

    sizes = {"embedding_dim": 64, "max_len": 10, "batch_size": 256, "n_sample": 512}
    model = SASRec(**sizes, learning_rate=0.003, n_epochs=epoch_count, dropout=0.3, seed=0)
    yield _fit_sequential_predictor(run, model)


PEERS: dict[str, tuple[Mode, FitGrid]] = {
    "scikit-learn ridge": (REVIEW_GIVEN, fit_ridge),
    "Cornac MF": (HISTORY_ONLY, fit_mf),
    "Cornac HFT": (HISTORY_ONLY, fit_hft),
    "Cornac EASE": (RANKING, fit_ease),
    "Cornac GRU4Rec": (RANKING, fit_gru4rec),
    "Cornac SASRec": (RANKING, fit_sasrec),
}


def _compute_metric(run: recsys.Run, mode: Mode, review_indices: np.ndarray, predictions: np.ndarray) -> float:
    """Return NDCG@10 for ranking, and RMSE otherwise."""
    if mode == RANKING:
        return metrics.compute_ndcg(predictions, 10)
    return metrics.compute_rmse(run.data.ratings[review_indices], predictions)


def _tune_and_predict(run: recsys.Run, mode: Mode, fit_grid: FitGrid) -> pd.DataFrame:
    validation_indices = get_scorable_indices(run.loaded.context, VALID, mode)
    test_indices = get_scorable_indices(run.loaded.context, TEST, mode)

    def compute_validation_metric(predict: Predictor) -> float:
        return _compute_metric(run, mode, validation_indices, predict(validation_indices))

    cpu_start = time.process_time()
    select_best = max if mode == RANKING else min
    best_predictor = select_best(fit_grid(run), key=compute_validation_metric)
    predictions = pd.DataFrame({"row": test_indices, "value": best_predictor(test_indices)})
    predictions.attrs = {"seconds": time.process_time() - cpu_start}
    return predictions


def iterate_peer_predictions(run: recsys.Run, task: str) -> Iterator[tuple[str, Mode, pd.DataFrame]]:
    """Yield the name, the mode and the test predictions of each peer for `task`, fitting those not stored yet.

    The `attrs` of the predictions hold the CPU seconds.
    """
    for name, (mode, fit_grid) in PEERS.items():
        if task != ("ranking" if mode == RANKING else "rating"):
            continue
        path = run.path / "peers" / f"{name}-{run.manifest.stages['data']}.parquet"
        if not path.exists():
            with write_atomically(path) as temporary_path:
                _tune_and_predict(run, mode, fit_grid).to_parquet(temporary_path)
        yield name, mode, pd.read_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("task", choices=["rating", "ranking"])
    arguments = parser.parse_args()
    run = recsys.load(arguments.run)
    for name, mode, predictions in iterate_peer_predictions(run, arguments.task):
        metric_name = "NDCG@10" if mode == RANKING else "RMSE"
        value = _compute_metric(run, mode, predictions.row.to_numpy(), predictions.value.to_numpy())
        print(f"{name}: {metric_name} {value:.4f}, {predictions.attrs['seconds']:.0f} s", flush=True)


if __name__ == "__main__":
    main()
