"""Time encoding, the topic search, NARRE and SASRec against the usual libraries, on an existing run's reviews.

    python -m benchmarks.libraries RUN [encoding] [topics] [narre] [sasrec]

Needs `pip install -e ".[benchmarks]"`. Times are wall-clock, so run it on an idle machine.
"""

import argparse
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

import recsys
from benchmarks import peers
from benchmarks.measurement import measure_seconds, run_timed
from recsys.core import metrics
from recsys.core.config import Config
from recsys.core.modes import RANKING
from recsys.inference.held_out import get_held_out_indices, predict_held_out
from recsys.models.registry import get_model_class
from recsys.text.corpus import Corpus
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import Encoder
from recsys.text.topics.model import TopicModel
from recsys.text.topics.selection import TopicsConfig, build_lda_documents, compute_coherence, fit_topics
from recsys.training.fit import fit_recommender

ENCODED_REVIEW_COUNT = 150
TARGET_NDCG = 0.243  # for SASRec on the critics dataset
PEER_EPOCH_COUNT = 10


class TimedFit(NamedTuple):
    ndcg: float
    seconds: float


def print_row(label: str, seconds: float, peer_label: str, peer_seconds: float) -> None:
    print(f"| {label} | {seconds:.2f} | {peer_label} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} |", flush=True)


def build_config(model_name: str, **overrides: Any) -> Config:
    """Return the model's default config with `overrides`, which are values by key."""
    return get_model_class(model_name).config_type.model_validate(overrides)


def benchmark_encoding(run: recsys.Run) -> None:
    from sentence_transformers import SentenceTransformer

    encoder_name, cpu = build_config("hnner").model_dump()["encoder"], torch.device("cpu")
    texts = list(run.data.reviews.text[run.data.has_text].sample(ENCODED_REVIEW_COUNT, random_state=0))

    def segment_and_encode(encoder: Encoder) -> None:
        corpus = Corpus.build(texts, {})
        encoder.encode(list(map(corpus.get_sentence_text, range(len(corpus.keys)))))

    peer = SentenceTransformer(encoder_name, device="cpu")
    peer.encode(texts[:2])  # warm-up
    peer_default_seconds = measure_seconds(peer.encode, texts)
    default_dtype = Encoder(encoder_name, "", "word", cpu).dtype
    for dtype in dict.fromkeys([torch.float32, default_dtype]):
        encoder = Encoder(encoder_name, find_revision(encoder_name), "word", cpu)
        encoder.dtype = dtype
        encoder.encode(texts[:1])  # warm-up
        label, seconds = (
            f"encode {ENCODED_REVIEW_COUNT} reviews in {dtype}",
            measure_seconds(segment_and_encode, encoder),
        )
        print_row(label, seconds, "sentence-transformers with its defaults", peer_default_seconds)
        if dtype != torch.float32:
            peer.to(dtype)
            print_row(label, seconds, f"sentence-transformers in {dtype}", measure_seconds(peer.encode, texts))


def benchmark_topics(run: recsys.Run) -> None:
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    corpus, train_indices, config = run.loaded.context.corpus, run.data.train_indices, TopicsConfig()

    def compute_best_gensim_coherence() -> float:
        review_indices = np.random.default_rng(0).permutation(train_indices)[: config.max_documents]
        documents = build_lda_documents(corpus, review_indices, config.min_word_frequency)
        dictionary = Dictionary(documents)
        bags_of_words, vocabulary = list(map(dictionary.doc2bow, documents)), list(dictionary.values())
        models = []
        for topic_count in range(config.min_topics, config.max_topics + 1):
            lda = LdaModel(bags_of_words, topic_count, dictionary, passes=10, eval_every=None, random_state=0)
            models.append(TopicModel(lda.get_topics().T, np.ones(topic_count) / topic_count, {}, vocabulary))
        return compute_coherence(models, documents).max()

    topics, seconds = run_timed(fit_topics, corpus, train_indices, config, 0)
    peer_coherence, peer_seconds = run_timed(compute_best_gensim_coherence)
    label = f"choose the topic count: c_v {max(topics.coherence.values()):.3f}"
    print_row(label, seconds, f"gensim, 10 passes: c_v {peer_coherence:.3f}", peer_seconds)


def benchmark_narre(run: recsys.Run) -> None:
    """Measure the time of one additional epoch, so that neither implementation's preprocessing counts."""
    from cornac.data import Dataset, ReviewModality
    from cornac.models import NARRE

    def measure_fit(epoch_count: int) -> float:
        config = build_config("narre", epochs=epoch_count, epoch_rows=10**9, patience=3)
        return measure_seconds(fit_recommender, "narre", config, run.loaded.context)

    settings = build_config("narre").model_dump()
    reviews = run.data.reviews.iloc[run.data.train_indices]
    dataset = Dataset.from_uir(list(zip(reviews.user_id, reviews.item_id, reviews.rating, strict=True)), seed=0)
    modality = ReviewModality(list(zip(reviews.user_id, reviews.item_id, reviews.text, strict=True)), max_vocab=10_000)
    dataset.review_text = modality.build(dataset.uid_map, dataset.iid_map, dataset.dok_matrix)
    peer = NARRE(
        embedding_size=settings["word_size"],
        n_factors=settings["embedding_size"],
        n_filters=settings["filters"],
        max_num_review=settings["side_sentences"] // settings["sentences_per_review"],
        max_text_length=round(settings["sentences_per_review"] * run.loaded.context.corpus.word_counts.mean()),
        batch_size=settings["batch_size"],
        max_iter=1,
        verbose=False,
        seed=0,
    ).fit(dataset)
    peer_seconds = measure_seconds(peer.fit, dataset)
    measure_fit(1)  # fits and caches the word vectors
    one_epoch_seconds, three_epoch_seconds = measure_fit(1), measure_fit(3)
    print_row(
        "an epoch of NARRE", (three_epoch_seconds - one_epoch_seconds) / 2, "Cornac, at equal sizes", peer_seconds
    )


def find_min_epoch_count(fit_epochs: Callable[[int], TimedFit]) -> int:
    """Bisect for the smallest epoch count that reaches TARGET_NDCG, given that PEER_EPOCH_COUNT does."""
    return bisect_left(range(PEER_EPOCH_COUNT), TARGET_NDCG, lo=1, key=lambda count: fit_epochs(count).ndcg)


def benchmark_sasrec(run: recsys.Run) -> None:
    """Measure each implementation's full fit, and its shortest fit that reaches TARGET_NDCG on the test partition."""
    test_indices = get_held_out_indices(run.loaded.context, RANKING)

    @cache
    def fit_reviewlens(epoch_count: int) -> TimedFit:
        config = build_config("sasrec", epochs=epoch_count)
        (model, _), seconds = run_timed(fit_recommender, "sasrec", config, run.loaded.context)
        predictions, _ = predict_held_out(model)
        return TimedFit(metrics.compute_ndcg(predictions.value.to_numpy(), 10), seconds)

    @cache
    def fit_cornac(epoch_count: int) -> TimedFit:
        predict_ranks, seconds = run_timed(lambda: next(peers.fit_sasrec(run, epoch_count)))
        return TimedFit(metrics.compute_ndcg(predict_ranks(test_indices), 10), seconds)

    def compare_fits(label: str, epoch_count: int, peer_epoch_count: int) -> None:
        result, peer_result = fit_reviewlens(epoch_count), fit_cornac(peer_epoch_count)
        peer_label = f"Cornac, {peer_epoch_count} epochs: {peer_result.ndcg:.3f}"
        print_row(f"{label}: NDCG@10 {result.ndcg:.3f}", result.seconds, peer_label, peer_result.seconds)

    fit_reviewlens(1)  # both load their libraries on first use
    fit_cornac(1)
    compare_fits("fit SASRec to its early stop", build_config("sasrec").model_dump()["epochs"], PEER_EPOCH_COUNT)
    if min(fit_reviewlens(PEER_EPOCH_COUNT).ndcg, fit_cornac(PEER_EPOCH_COUNT).ndcg) >= TARGET_NDCG:
        epoch_count = find_min_epoch_count(fit_reviewlens)
        compare_fits(f"fit SASRec for {epoch_count} epochs", epoch_count, find_min_epoch_count(fit_cornac))


BENCHMARKS = {
    "encoding": benchmark_encoding,
    "topics": benchmark_topics,
    "narre": benchmark_narre,
    "sasrec": benchmark_sasrec,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("benchmarks", nargs="*", help=f"default: {', '.join(BENCHMARKS)}")
    arguments = parser.parse_args()
    run = recsys.load(arguments.run, device="cpu")
    print("| ReviewLens | s | peer | s | times faster |\n|---|---|---|---|---|")
    for name in arguments.benchmarks or BENCHMARKS:
        BENCHMARKS[name](run)


if __name__ == "__main__":
    main()
