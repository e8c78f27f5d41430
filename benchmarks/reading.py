"""The time and memory of reading a large file, and how quickly a file that exceeds a limit is rejected.

    python -m benchmarks.reading [--reviews 600000]

The files are synthetic: Amazon's fields, with reviews of 90 words. Each is read in a fresh process. Linux and macOS.
"""

import argparse
import gzip
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measurement import run_in_fresh_process
from recsys.core.errors import UserError
from recsys.data.readers.reviews import read_reviews
from recsys.data.readers.streams import MAX_FILE_BYTES, MAX_LINE_LENGTH, MB

WORDS_PER_SENTENCE = 10
SENTENCES_PER_REVIEW = 9
BATCH_SIZE = 20_000


def generate_batches(review_count: int) -> Iterator[pd.DataFrame]:
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlu"), length)) for length in rng.integers(2, 9, 5000)]
    words += ["it’s", "&amp;", '"good",', "<br />"]
    words_by_sentence = rng.choice(words, (20_000, WORDS_PER_SENTENCE)).tolist()
    sentences = np.array([" ".join(sentence) + "." for sentence in words_by_sentence], dtype=object)
    for start in range(0, review_count, BATCH_SIZE):
        row_count = min(BATCH_SIZE, review_count - start)
        yield pd.DataFrame(
            {
                "reviewerID": [f"A{index:012}" for index in rng.integers(review_count // 8 + 1, size=row_count)],
                "asin": [f"{index:010}" for index in rng.integers(review_count // 10 + 1, size=row_count)],
                "overall": rng.integers(1, 6, row_count).astype(float),
                "summary": "A headline",
                "reviewText": [" ".join(review) for review in rng.choice(sentences, (row_count, SENTENCES_PER_REVIEW))],
                "unixReviewTime": rng.integers(10**9, 15 * 10**8, row_count),
            }
        )


def write_files(directory: Path, review_count: int) -> None:
    with (
        (directory / "reviews.csv").open("wb") as csv_file,
        gzip.open(directory / "reviews.json.gz", "wb", compresslevel=1) as json_file,
    ):
        for batch_index, batch in enumerate(generate_batches(review_count)):
            batch.to_csv(csv_file, header=batch_index == 0, index=False)
            json_file.write(batch.to_json(orient="records", lines=True).encode())
    line = json.dumps({"user": 1, "item": 1, "rating": 5}).encode() + b"\n"
    with (directory / "too-large.json").open("wb") as sparse_file:
        sparse_file.truncate(MAX_FILE_BYTES + 1)
    (directory / "unpacks-to-10-GB.json.gz").write_bytes(gzip.compress(line * (10 * MB // len(line))) * 1024)
    (directory / "too-long-a-line.json").write_bytes(2 * line + b"x" * 2 * MAX_LINE_LENGTH)
    (directory / "too-deep.json").write_bytes(2 * line + b'{"a":' * 1_000_000)


def profile_reading(path: Path) -> None:
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    try:
        outcome = f"{read_reviews(path).rows_read:,} rows"
    except UserError:
        outcome = "refused"
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{path.name} ({path.stat().st_size / MB:,.0f} MB): {outcome} in {wall_seconds:.1f} s "
        f"({cpu_seconds:.1f} s of CPU), peak {peak_bytes / 1e9:.2f} GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=600_000)
    review_count = parser.parse_args().reviews
    with tempfile.TemporaryDirectory() as directory:
        # Not in this process, whose peak memory its children would inherit.
        run_in_fresh_process(write_files, Path(directory), review_count)
        for path in sorted(Path(directory).iterdir()):
            run_in_fresh_process(profile_reading, path)


if __name__ == "__main__":
    main()
