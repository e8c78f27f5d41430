"""The time and memory of each stage of training, on synthetic reviews shaped like the papers'.

    python -m benchmarks.scale 6000 60000 600000 --out DIR [--words 40] [flags of recsys train, such as --set]

600,000 reviews have 64,000 users and 210,000 items, both long-tailed, and other sizes keep those ratios. The encoder
is a tiny untrained BERT. Each size trains into DIR/COUNT in a fresh process, and resumes there.
Memory excludes mapped files, which the system can drop at any time. Linux only.
"""

import argparse
import os
import pkgutil
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import synthetic
from benchmarks.measurement import run_in_fresh_process

# Functions that are timed separately from the rest of their stage, each named where it is called.
SECTION_BY_FUNCTION = {
    "recsys.models.hnner.state_store.encode_cached": "encoding",
    "recsys.models.hnner.state_store.fit_lexicon": "lexicon",
    "recsys.models.dlur.model.fit_word_vectors": "word vectors",
    "recsys.training.trainer.run_step": "training steps",
    "recsys.training.fit.predict_held_out": "held-out predictions",
}
NO_SECTION = ""


def write_inputs(reviews_path: Path, encoder_directory: Path, review_count: int, mean_word_count: int) -> None:
    if not reviews_path.exists():
        synthetic.generate_reviews(review_count, mean_word_count).to_csv(reviews_path, index=False)
    if not encoder_directory.exists():
        tokens = [".", *synthetic.SYLLABLE_TOKENS, *synthetic.build_vocabulary()[: synthetic.ENCODER_WORD_COUNT]]
        synthetic.save_untrained_encoder(
            encoder_directory, tokens, num_hidden_layers=2, hidden_size=32, intermediate_size=32, num_attention_heads=2
        )


def _read_clocks() -> np.ndarray:
    """Return the CPU seconds, with those of finished child processes, and the wall-clock seconds."""
    return np.array([sum(os.times()[:4]), time.perf_counter()])


def _print_row(label: str, seconds: np.ndarray, peak_gb: float) -> None:
    cpu_seconds, wall_seconds = seconds
    print(f"{label:44}{cpu_seconds:9.1f}{wall_seconds:9.1f}{peak_gb:9.2f}", flush=True)


class StageProfiler:
    """Attributes time and memory to the current stage, or to a section of it, and prints each stage as it ends."""

    def __init__(self, stage: str) -> None:
        self._stage = stage
        self._section = NO_SECTION
        self._start_clocks = self._section_start_clocks = _read_clocks()
        self._seconds_by_section: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._peak_gb_by_section: dict[str, float] = defaultdict(float)
        self._overall_peak_gb = 0.0
        threading.Thread(target=self._poll_memory, daemon=True).start()

    def _sample_memory(self) -> None:
        kilobytes = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        gigabytes = int(kilobytes) * 1024 / 1e9
        self._peak_gb_by_section[self._section] = max(self._peak_gb_by_section[self._section], gigabytes)

    def _poll_memory(self) -> None:
        while True:
            self._sample_memory()
            time.sleep(0.05)

    def _switch_section(self, section: str) -> None:
        clocks = _read_clocks()
        self._seconds_by_section[self._section] += clocks - self._section_start_clocks
        self._section_start_clocks, self._section = clocks, section

    def instrument_function(self, section: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_in_section(*arguments: Any, **options: Any) -> Any:
            self._switch_section(section)
            result = function(*arguments, **options)
            self._sample_memory()
            self._switch_section(NO_SECTION)
            return result

        return call_in_section

    def start_stage(self, stage: str) -> None:
        """Print the rows of the current stage, and start measuring `stage`."""
        self._sample_memory()
        self._switch_section(NO_SECTION)
        has_sections = len(self._seconds_by_section) > 1
        for section, seconds in self._seconds_by_section.items():
            label = f"{self._stage}: {section or 'the rest'}" if has_sections else self._stage
            _print_row(label, seconds, self._peak_gb_by_section[section])
            self._overall_peak_gb = max(self._overall_peak_gb, self._peak_gb_by_section[section])
        self._stage = stage
        self._seconds_by_section.clear()
        self._peak_gb_by_section.clear()

    def print_total(self) -> None:
        """End the last stage, and print the sum of all stages."""
        self.start_stage("")
        _print_row("All", self._section_start_clocks - self._start_clocks, self._overall_peak_gb)


def profile_training(reviews_path: Path, encoder_directory: Path, run_directory: Path, flags: list[str]) -> None:
    import torch._dynamo  # noqa: F401  # these load on first use, and would be attributed to a stage
    from gensim import models  # noqa: F401
    from transformers import BertModel  # noqa: F401

    from recsys.cli import entry_point

    functions = {name: pkgutil.resolve_name(name) for name in SECTION_BY_FUNCTION}
    os.environ["REVIEWLENS_CACHE"] = f"{run_directory}-cache"
    print(f"\n{reviews_path.name:44}{'CPU s':>9}{'wall s':>9}{'peak GB':>9}")
    profiler = StageProfiler("Reading and splitting the file")
    replacements: dict[str, Callable[..., Any]] = {
        "recsys.training.pipeline.report_step": profiler.start_stage,
        "recsys.training.pipeline.prune_stages": lambda *_: profiler.start_stage("Opening the run"),
    }
    for name, section in SECTION_BY_FUNCTION.items():
        replacements[name] = profiler.instrument_function(section, functions[name])
    with ExitStack() as patches:
        for name, replacement in replacements.items():
            patches.enter_context(patch(name, replacement))
        entry_point.main(
            ["train", str(reviews_path), f"--out={run_directory}", f"--encoder={encoder_directory}", *flags]
        )
    profiler.print_total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("review_counts", type=int, nargs="+", metavar="REVIEWS_COUNT")
    parser.add_argument("--out", dest="output_directory", metavar="DIR", type=Path, required=True)
    parser.add_argument("--words", type=int, default=40, help="the mean word count of a review")
    arguments, train_flags = parser.parse_known_args()
    output_directory, mean_word_count = arguments.output_directory, arguments.words
    output_directory.mkdir(parents=True, exist_ok=True)
    encoder_directory = output_directory / "encoder"
    for review_count in arguments.review_counts:
        reviews_path = output_directory / f"{review_count}-reviews-of-{mean_word_count}-words.csv"
        run_directory = output_directory / str(review_count)
        run_in_fresh_process(write_inputs, reviews_path, encoder_directory, review_count, mean_word_count)
        run_in_fresh_process(profile_training, reviews_path, encoder_directory, run_directory, train_flags)


if __name__ == "__main__":
    main()
