"""Measure the explanations' quality on a run's held-out pairs, as Diagnose does, without its cache.

    python -m benchmarks.explanations RUN [--pairs 500] [--model NAME]

Each mode is measured with its default model, unless one is named. Nothing is written to the run.
"""

import argparse
import time

import recsys
from recsys.core.modes import SIDES_BY_MODE, Mode
from recsys.evaluation.diagnosis import METRIC_BUILDERS, compute_verdict_fractions, list_explanation_diagnostics
from recsys.evaluation.diagnostics.cache import SAMPLE_PAIR_COUNT
from recsys.reporting.text.diagnosis import format_assessment, format_diagnostic_name, format_diagnostic_value


def print_diagnostics(run: recsys.Run, model_name: str, mode: Mode, pair_count: int) -> None:
    for diagnostic_type, diagnostic in list_explanation_diagnostics(run.loaded, model_name, mode, pair_count).items():
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        table = diagnostic.compute()
        wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
        print(f"{model_name}, {mode}, {diagnostic_type}: {wall_seconds:.1f} s ({cpu_seconds:.1f} s of CPU)")
        for metric in METRIC_BUILDERS[diagnostic_type](run.data, mode, table):
            value, low, high = (format_diagnostic_value(metric, number) for number in metric.estimate)
            print(
                f"  {format_diagnostic_name(metric)}: {value} ({low} to {high}), {metric.pair_count} pairs, "
                f"{format_assessment(metric)}"
            )
        if diagnostic_type == "sentences" and (fractions := compute_verdict_fractions(table)):
            print("  Verdicts:", ", ".join(f"{verdict} {fraction:.0%}" for verdict, fraction in fractions.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--pairs", type=int, default=SAMPLE_PAIR_COUNT)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    run = recsys.load(arguments.run)
    if arguments.model:
        for mode in run.loaded.get_model(arguments.model).capabilities.modes:
            print_diagnostics(run, arguments.model, mode, arguments.pairs)
        return
    for mode in SIDES_BY_MODE:
        if model_names := run.loaded.list_models(mode):
            print_diagnostics(run, model_names[0], mode, arguments.pairs)


if __name__ == "__main__":
    main()
