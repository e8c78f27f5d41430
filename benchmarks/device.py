"""Check a GPU against the CPU, and time explaining, encoding and training on it.

    python -m benchmarks.device [explaining] [models] [encoding] [memory] [epoch] [--device cuda]

It needs no network, Streamlit, gensim or tomotopy: the data and topics are the demo's, and the encoder is an
untrained BERT of DistilBERT's size. `encoding` needs sentence-transformers, and `epoch` about 40 GB of memory.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

import recsys
from benchmarks import synthetic
from benchmarks.measurement import measure_seconds, run_timed
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.core.paths import DEMO_DIRECTORY
from recsys.data.dataset import Dataset
from recsys.data.indices import VALID
from recsys.data.splitting import split_reviews
from recsys.models.base import Recommender
from recsys.models.features.ngram_ridge import Lexicon
from recsys.models.inputs import RunContext
from recsys.models.registry import MODELS
from recsys.models.scoring import MAX_VALIDATION_PAIRS, get_scorable_indices
from recsys.runs.config_resolution import resolve_configs
from recsys.text.corpus import Corpus
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import WORD_VECTOR_SIZE, Encoder
from recsys.text.topics.model import TopicModel
from recsys.training.fit import fit_recommender

CPU = torch.device("cpu")
MAX_DEVIATION = 0.01
ENCODED_REVIEW_COUNT = 10_000
PAPER_REVIEW_COUNT = 580_000
PAPER_TOPIC_COUNT = 10
MEMORY_LIMIT_BYTES = 400e6  # for `memory`, in addition to the encoder's weights


@dataclass(frozen=True, kw_only=True)
class BenchmarkSetup:
    """The arguments of every benchmark. Each returns its deviations from the reference results."""

    run: recsys.Run  # the demo, on the device under test
    cpu_run: recsys.Run
    temporary_directory: Path
    encoder_name: str

    @property
    def context(self) -> RunContext:
        return self.run.loaded.context

    def build_encoder(self, device: torch.device) -> Encoder:
        return Encoder(self.encoder_name, find_revision(self.encoder_name), "word", device)

    def fit_model(self, name: str, context: RunContext, **overrides: Any) -> tuple[Recommender, dict[str, Any]]:
        """Fit with the untrained encoder. An override whose key the model's config lacks is ignored."""
        config = resolve_configs([name], "default", self.encoder_name, None, {})[name]
        config = config.apply_overrides({key: value for key, value in overrides.items() if key in config.list_keys()})
        revisions = {self.encoder_name: find_revision(self.encoder_name)}
        return fit_recommender(name, config, replace(context, encoder_revisions=revisions))


def benchmark_explanations(setup: BenchmarkSetup) -> list[float]:
    pairs = setup.run.data.reviews.query("split == 'test'").head(30)
    deviations = []
    for mode in (REVIEW_GIVEN, HISTORY_ONLY, RANKING):
        timings = []
        for user_id, item_id in zip(pairs.user_id, pairs.item_id, strict=True):
            actual, device_seconds = run_timed(setup.run.explain, user_id, item_id, mode=mode)
            expected, cpu_seconds = run_timed(setup.cpu_run.explain, user_id, item_id, mode=mode)
            timings.append([device_seconds, cpu_seconds])
            deviations.append(abs(actual.prediction - expected.prediction))
            for sentence, expected_sentence in zip(actual.sentences, expected.sentences, strict=True):
                assert sentence.effect is not None
                assert expected_sentence.effect is not None
                deviations.append(abs(sentence.effect - expected_sentence.effect))
        device_ms, cpu_ms = 1000 * np.median(timings, axis=0)
        print(f"explain, {mode}: median {device_ms:.0f} ms; on the CPU {cpu_ms:.0f} ms")
    return deviations


def benchmark_models(setup: BenchmarkSetup) -> list[float]:
    """Train each model on the device, save it, and load it on the CPU. Variants run their base model's code."""
    deviations = []
    for name in [name for name, spec in MODELS.items() if spec.base_model is None]:
        model, record = setup.fit_model(name, setup.context, epochs=2)
        model.save_checkpoint(setup.temporary_directory)
        cpu_model = type(model)(model.config, replace(model.context, device=CPU))
        cpu_model.load_checkpoint(setup.temporary_directory)
        mode_deviations = []
        for mode in model.capabilities.modes:
            pairs = model.context.data.get_review_pairs(get_scorable_indices(model.context, VALID, mode))
            inputs = model.build_inputs(pairs, mode)
            mode_deviations.append(np.abs(model.compute_scores(inputs) - cpu_model.compute_scores(inputs)).max())
        deviations.append(np.max(mode_deviations))
        print(f"train {name}, two epochs: {record['seconds']} s; deviation on the CPU {deviations[-1]:.5f}")
    return deviations


def _compute_max_cosine_distance(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    vectors, expected_vectors = (torch.from_numpy(np.concatenate(arrays)).float() for arrays in (actual, expected))
    return 1 - float(torch.cosine_similarity(vectors, expected_vectors).min())


def benchmark_encoding(setup: BenchmarkSetup) -> list[float]:
    from sentence_transformers import SentenceTransformer

    reviews = list(synthetic.generate_reviews(ENCODED_REVIEW_COUNT, mean_word_count=90).text)
    corpus = Corpus.build(reviews, {})
    sentences = list(map(corpus.get_sentence_text, range(len(corpus.sentence_keys))))
    encoder = setup.build_encoder(setup.context.device)
    peer = SentenceTransformer(setup.encoder_name, device=str(setup.context.device))

    def print_throughput(label: str, encode: Callable[..., Any], texts: list[str], **options: Any) -> None:
        encode(texts, **options)  # warm-up; each call copies its result to the host, and so waits for the device
        seconds = np.median([measure_seconds(encode, texts, **options) for _ in range(3)])
        print(f"encode, {label}: {len(reviews) / seconds:,.0f} reviews/s")

    print_throughput("ReviewLens", encoder.encode, sentences)
    print_throughput("sentence-transformers with its defaults", peer.encode, reviews)
    print_throughput("the same, on sentences", peer.encode, sentences)
    peer.to(encoder.dtype)
    print_throughput(
        f"the same, on reviews in {encoder.dtype} and batches of 256", peer.encode, reviews, batch_size=256
    )
    sample = sentences[:200]
    return [_compute_max_cosine_distance(encoder.encode(sample), setup.build_encoder(CPU).encode(sample))]


@contextmanager
def _report_out_of_memory_count(label: str) -> Iterator[None]:
    initial_count = torch.cuda.memory_stats()["num_ooms"]
    yield
    print(f"{label} ran out of memory {torch.cuda.memory_stats()['num_ooms'] - initial_count} times, and finished")


def benchmark_memory_limit(setup: BenchmarkSetup) -> list[float]:
    """Limit this process's GPU memory, so that real out-of-memory errors occur."""
    encoder, sentences = setup.build_encoder(setup.context.device), ["The lid leaks a lot. " * 9] * 800
    expected = encoder.encode(sentences)
    torch.cuda.empty_cache()
    _, total_bytes = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + MEMORY_LIMIT_BYTES) / total_bytes)
    with _report_out_of_memory_count("encoding"):
        actual = encoder.encode(sentences)
    with _report_out_of_memory_count("training"):
        setup.fit_model("dlur", setup.context, epochs=1, text_batch_size=2400)
    torch.cuda.set_per_process_memory_fraction(1.0)
    return [_compute_max_cosine_distance(actual, expected)]


def benchmark_epoch(setup: BenchmarkSetup) -> list[float]:
    """Time HNNER's passes over as many training reviews as the paper has. Precomputed inputs are random noise."""
    device, rng = setup.context.device, np.random.default_rng(0)
    reviews = synthetic.generate_reviews(PAPER_REVIEW_COUNT + MAX_VALIDATION_PAIRS, mean_word_count=40)
    reviews["split"] = np.where(rng.permutation(len(reviews)) < PAPER_REVIEW_COUNT, "train", "valid")
    data = Dataset(split_reviews(reviews, "column", 0), None, {})
    corpus = Corpus.fit(data.reviews.text.array, data.train_indices)
    topics = TopicModel(np.empty(0), np.ones(PAPER_TOPIC_COUNT), {}, [])
    context = replace(setup.context, data=data, corpus=corpus, topics=topics, seed=0)
    vectors = torch.randn(len(corpus.word_ids), WORD_VECTOR_SIZE, dtype=torch.half, device=device).cpu().numpy()
    lexicon = Lexicon(np.empty(0, int), np.empty(0, np.float32))
    word_weights = rng.normal(0, 0.05, len(corpus.word_ids)).astype(np.float32)

    def sample_distributions(_corpus: Corpus, documents: np.ndarray) -> np.ndarray:
        return rng.dirichlet(np.ones(PAPER_TOPIC_COUNT), len(documents))

    with (
        patch("recsys.models.hnner.state_store.encode_cached", return_value=vectors),
        patch("recsys.models.hnner.state_store.fit_lexicon", return_value=(lexicon, word_weights)),
        patch.object(TopicModel, "infer_distributions", staticmethod(sample_distributions)),
    ):
        _, record = setup.fit_model("hnner", context, epochs=8, patience=8)
    for mode in (REVIEW_GIVEN, HISTORY_ONLY):
        second_pass = [point for point in record["curves"] if point["task"] == mode and point["passes"] > 1]
        seconds = sum(point["seconds"] for point in second_pass)
        print(f"HNNER, {mode}: {seconds:.1f} s for a pass over {len(data.train_indices):,} reviews")
    return []


BENCHMARKS = {
    "explaining": benchmark_explanations,
    "models": benchmark_models,
    "encoding": benchmark_encoding,
    "memory": benchmark_memory_limit,
    "epoch": benchmark_epoch,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", help="default: all")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    run = recsys.load(DEMO_DIRECTORY, device=arguments.device)
    device = run.loaded.context.device
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device, "with torch", torch.__version__)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["REVIEWLENS_CACHE"] = directory
        demo_words = list(run.loaded.context.corpus.vocabulary)[1:]
        synthetic_words = synthetic.build_vocabulary()[: synthetic.ENCODER_WORD_COUNT]
        tokens = [".", ",", "'", *synthetic.SYLLABLE_TOKENS, *demo_words, *synthetic_words]
        encoder_directory = Path(directory) / "encoder"
        synthetic.save_untrained_encoder(encoder_directory, tokens, num_hidden_layers=6)
        setup = BenchmarkSetup(
            run=run,
            cpu_run=recsys.load(DEMO_DIRECTORY, device="cpu"),
            temporary_directory=Path(directory),
            encoder_name=str(encoder_directory),
        )
        deviations = {name: np.max([0, *BENCHMARKS[name](setup)]) for name in arguments.benchmarks or BENCHMARKS}
    print("largest deviations:", ", ".join(f"{name} {deviation:.5f}" for name, deviation in deviations.items()))
    if not all(deviation <= MAX_DEVIATION for deviation in deviations.values()):  # NaN fails too
        raise SystemExit(f"The device deviates from the CPU by more than {MAX_DEVIATION}.")


if __name__ == "__main__":
    main()
