"""Run `recsys train` with an empty cache, and print its time and peak memory.

python -m benchmarks.training REVIEWS --out RUN [any other flags of recsys train]
"""

import os
import sys
import tempfile

from benchmarks.measurement import profile_python_command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["REVIEWLENS_CACHE"] = cache_directory
        profile_python_command("-m", "recsys", "train", *sys.argv[1:])
