"""Every timing of docs/benchmarks/performance.md that starts from a trained run, with each benchmark's peak memory.

    python -m benchmarks SMALL_RUN LARGE_RUN...

Needs `pip install -e ".[benchmarks,test]"`, Chromium, and Linux or macOS. Only `latency` runs on the runs after the
first. `benchmarks.scale` makes a large run.
"""

import argparse

from benchmarks.measurement import profile_python_command

FLAGS_BY_BENCHMARK = {"latency": [], "viewers": ["--no-browser"], "gradients": [], "libraries": []}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("runs", nargs="+")
    for run_index, run_directory in enumerate(parser.parse_args().runs):
        for name in list(FLAGS_BY_BENCHMARK) if run_index == 0 else ["latency"]:
            print(f"\n## {name}, on {run_directory}\n", flush=True)
            profile_python_command("-m", f"benchmarks.{name}", run_directory, *FLAGS_BY_BENCHMARK[name])


if __name__ == "__main__":
    main()
