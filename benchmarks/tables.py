"""Write the tables of docs/benchmarks/accuracy.md: the studies, the peers and the `best` preset, on both datasets.

    python -m benchmarks.tables DATA OUT [--no-fitting]

DATA holds {instruments,critics}-{random,last}.csv.gz. The runs go to OUT, and the command resumes there.
Needs `pip install -e ".[benchmarks]"`.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import recsys
from benchmarks.best import fit_best_trials
from benchmarks.peers import iterate_peer_predictions
from recsys.core.modes import RANKING, SIDES_BY_MODE, Mode, StudyType
from recsys.core.paths import APP_DIRECTORY
from recsys.data.indices import TEST
from recsys.models.registry import format_model_name
from recsys.runs.study_store import Trial
from recsys.studies.comparison import (
    REFERENCE,
    build_study_table,
    compare_variants,
    get_full_model_name,
    get_mode_metrics,
)
from recsys.studies.planning import TaskFilter
from recsys.studies.results import VariantResult, load_study_results

PAGE_PATH = APP_DIRECTORY / "docs" / "benchmarks" / "accuracy.md"
DATASETS = ("instruments", "critics")
SPLIT_AND_MODELS_BY_TASK: dict[TaskFilter, tuple[str, str]] = {
    "rating": ("random", "bias,hnner"),
    "ranking": ("last", "popularity,dlur"),
}
SEED_COUNT_BY_STUDY: dict[StudyType, int] = {"baselines": 5, "fusion": 5, "ablation": 5, "additions": 3}
MARKER_BY_FINDING = {"better": " ▲", "worse": " ▼"}


def _build_result(label: str, model_name: str, mode: Mode, trials: list[Trial], *, uses_text: bool) -> VariantResult:
    return VariantResult(
        label=label, model=model_name, mode=mode, uses_text=uses_text, config={}, trials=trials, errors=[]
    )


def _compare_with_full_model(run: recsys.Run, mode: Mode, results: list[VariantResult]) -> pd.DataFrame:
    """Compare `results` with the ablation study's HNNER or DLUR, on the test partition."""
    reference_name = get_full_model_name(mode)
    study_results = load_study_results(run.loaded, "ablation")
    references = [result for result in study_results if (result.label, result.mode) == (reference_name, mode)]
    return compare_variants(run.loaded, [*references, *results], reference_name, get_mode_metrics(mode)[0], TEST)


def compare_peers(run: recsys.Run, task: TaskFilter) -> pd.DataFrame:
    results_by_mode: dict[Mode, list[VariantResult]] = defaultdict(list)
    for name, mode, predictions in iterate_peer_predictions(run, task):
        trial = Trial(0, predictions.assign(mode=mode), {"curves": [], **predictions.attrs})
        results_by_mode[mode].append(_build_result(name, name, mode, [trial], uses_text=False))
    return pd.concat(_compare_with_full_model(run, mode, results) for mode, results in results_by_mode.items())


def compare_best_preset(run: recsys.Run, task: TaskFilter) -> pd.DataFrame:
    trials, tables = fit_best_trials(run, task), []
    for mode in trials[0].predictions["mode"].unique():
        model_name = get_full_model_name(mode)
        result = _build_result(f"{model_name}, best", model_name, mode, trials, uses_text=True)
        tables.append(_compare_with_full_model(run, mode, [result]))
    return pd.concat(tables)


def iterate_section_tables(
    run: recsys.Run, task: TaskFilter, *, fit_studies: bool
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name of each section of the page that applies to `task`, with its comparison table."""
    for study_type, seed_count in SEED_COUNT_BY_STUDY.items():
        if (study_type, task) == ("fusion", "ranking"):
            continue
        if fit_studies:
            yield study_type, run.study(study_type, seeds=seed_count, only=task)
        else:
            yield study_type, build_study_table(run.loaded, study_type)
    yield "peers", compare_peers(run, task)
    yield "best", compare_best_preset(run, task)


def format_cells(row: pd.Series) -> list[str]:
    """Return the primary metric, the secondary metric, and the difference from the reference."""
    if not row.seeds:
        return [row.finding, "", ""]
    primary_metric, secondary_metric = get_mode_metrics(row["mode"])[:2]
    primary_cell, difference_cell = f"{row[primary_metric]:.3f}", ""
    if pd.notna(standard_deviation := row[f"{primary_metric}_sd"]):
        primary_cell += f" ± {standard_deviation:.3f}"
    if row.finding != REFERENCE:
        marker = MARKER_BY_FINDING.get(row.finding, "")
        difference_cell = f"{row.difference:+.3f} ({row.low:+.3f}, {row.high:+.3f}){marker}"
    return [primary_cell, f"{row[secondary_metric]:.3f}", difference_cell]


def format_markdown_tables(table_by_dataset: dict[str, pd.DataFrame]) -> str:
    """Return a Markdown table for each mode, with the datasets side by side."""
    blocks = []
    for mode in SIDES_BY_MODE:
        tables = [table[table["mode"] == mode].set_index("variant") for table in table_by_dataset.values()]
        if tables[0].empty:
            continue
        primary_label, secondary_label = ("NDCG@10", "HR@10") if mode == RANKING else ("RMSE", "MAE")
        header: list[str] = [mode]
        for dataset in table_by_dataset:
            header += [f"{dataset}: {primary_label}", secondary_label, "gap"]
        rows = [header, ["---"] * len(header)]
        for variant in tables[0].index:
            cells = [cell for table in tables for cell in format_cells(table.loc[variant])]
            rows.append([format_model_name(variant), *cells])
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    parser.add_argument("output_directory", metavar="OUT", type=Path)
    parser.add_argument("--no-fitting", action="store_true", help="write the tables from the stored trials")
    arguments = parser.parse_args()
    tables_by_section: dict[str, dict[str, list[pd.DataFrame]]] = defaultdict(lambda: defaultdict(list))
    for dataset in DATASETS:
        for task, (split_strategy, models) in SPLIT_AND_MODELS_BY_TASK.items():
            run_name = f"{dataset}-{split_strategy}"
            run_directory = arguments.output_directory / run_name
            if not arguments.no_fitting:
                reviews_path = arguments.data_directory / f"{run_name}.csv.gz"
                recsys.train(reviews_path, run_directory, split="column", models=models)
            run = recsys.load(run_directory)
            for section, table in iterate_section_tables(run, task, fit_studies=not arguments.no_fitting):
                tables_by_section[section][dataset].append(table)

    page = PAGE_PATH.read_text(encoding="utf-8")
    for section, tables_by_dataset in tables_by_section.items():
        text = format_markdown_tables({dataset: pd.concat(tables) for dataset, tables in tables_by_dataset.items()})
        page = re.sub(f"(?s)(?<=<!-- {section} -->\n).*?(?=<!-- end -->)", f"\n{text}\n\n", page, count=1)
    PAGE_PATH.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
